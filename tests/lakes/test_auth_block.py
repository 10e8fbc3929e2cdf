"""PyIceberg's `auth` block. Where it signs in, PyIceberg first shows that the same settings work for it."""

from base64 import b64encode

import pytest
from lakes.proxy import form, json_answer, proxy
from lakes.stacks import assert_runs, require_token
from pyiceberg.catalog import load_catalog

BASIC = f"Basic {b64encode(b'nightly:hunter2').decode()}"


def configure(lake, kind, **settings):
    lake.config["catalog"]["auth"] = {"type": kind, kind: settings}
    assert load_catalog("lake", **lake.config["catalog"]).load_table(lake.identifier("consolidated/models"))


@pytest.fixture
def issuer():
    """Takes the client's secret in a header, where RFC 6749 says that every server must."""

    def handle(request):
        if request.headers["authorization"] != BASIC:
            return json_answer(401, {"error": "invalid_client"})
        token = f"token-{len(server.requests)}"
        return json_answer(200, {"access_token": token, "token_type": "bearer", "expires_in": 3600})

    with proxy() as server:
        server.handle = handle
        yield server


def test_noop_sends_nothing(lake, plain):
    require_token(lake, lambda _, request: "authorization" not in request.headers)
    configure(lake, "noop")
    assert_runs(lake, plain)


def test_basic(lake, plain):
    require_token(lake, lambda token, _: token == BASIC)
    configure(lake, "basic", username="nightly", password="hunter2")
    assert_runs(lake, plain)
    lake.config["catalog"]["auth"]["basic"]["username"] = "other"
    assert "hunter2" not in lake.run("dealer-rules").expect(2, "401").stderr


@pytest.mark.parametrize(
    "more", [{}, {"scope": "lake.write", "refresh_margin": 30, "expires_in": 600}], ids=["bare", "full"]
)
def test_oauth2_asks_for_its_token_as_pyiceberg_does(lake, plain, issuer, more):
    require_token(lake, lambda token, _: token == f"token-{len(issuer.requests)}")
    configure(lake, "oauth2", client_id="nightly", client_secret="hunter2", token_url=f"{issuer.url}/token", **more)
    assert_runs(lake, plain)
    *_, theirs, ours = issuer.requests
    assert ours.headers["user-agent"] != theirs.headers["user-agent"]
    assert (ours.path, form(ours)) == ("/token", form(theirs))
    assert form(ours).get("scope") == more.get("scope")


def test_oauth2_renews_a_token_that_is_rejected(lake, plain, issuer):
    require_token(lake, lambda token, request: token == "token-2" or not lake.is_commit(request))
    configure(lake, "oauth2", client_id="nightly", client_secret="hunter2", token_url=issuer.url)
    issuer.requests.clear()
    assert_runs(lake, plain)
    assert [request.answer.status for request in lake.service.requests if lake.is_commit(request)] == [401, 200]


def test_a_refused_client_is_exit_2_with_the_errors_code(lake, issuer):
    settings = {"client_id": "other", "client_secret": "hunter2", "token_url": issuer.url}
    lake.config["catalog"]["auth"] = {"type": "oauth2", "oauth2": settings}
    assert "hunter2" not in lake.run("dealer-rules").expect(2, "invalid_client").stderr


@pytest.mark.parametrize(
    "auth, named",
    [
        ({"type": "google", "google": {"credentials_path": "key.json"}}, "google"),
        ({"type": "entra"}, "entra"),
        ({"type": "custom", "impl": "acme.Manager"}, "custom"),
        ({"type": "basic", "basic": {"username": "nightly"}}, "password"),
    ],
    ids=["google", "entra", "custom", "incomplete"],
)
def test_a_block_that_cannot_work_is_refused_by_name(lake, auth, named):
    lake.config["catalog"]["auth"] = auth
    lake.run("dealer-rules").expect(2, named)
    assert not lake.service.requests
