"""A secret reaches no output, wherever it was given and whoever repeats it."""

import json

import pytest
from lakes.proxy import Answer, json_answer, proxy
from support.market import forecourt
from support.sample import HISTORY, RULES
from telemetry.collector import collecting

SECRET, SESSION = "hunter2-swordfish", "open-sesame"
KEYS = {"s3.access-key-id": "reader", "s3.secret-access-key": "the-secret-key", "s3.region": "us-east-1"}


@pytest.fixture
def server():
    """Refuses every request, and repeats it in the answer."""
    with proxy() as stand_in:
        stand_in.handle = echo(403)
        yield stand_in


def echo(status):
    def handle(request):
        said = f"rejected {request.path} {' '.join(request.headers.values())} {request.body.decode(errors='replace')}"
        if "x-amz-date" in request.headers:
            return Answer(status, f"<Error><Code>AccessDenied</Code><Message>{said[:900]}</Message></Error>".encode())
        return json_answer(status, {"error": {"message": said, "type": "BadRequestException", "code": status}})

    return handle


def assert_fails_in_confidence(market, command="dealer-rules", **env):
    """Looks at both streams, the pod's files and the spans."""
    written = market.folder / "written"
    written.mkdir(exist_ok=True)
    files = ["--outputs-dir", written, "--termination-log", written / "termination"]
    with collecting() as collector:
        result = market.run(command, *files, env=collector.env | {"FORECOURT_LOG": "debug"} | env)
    assert result.code in (2, 75), result.stderr
    assert (written / "termination").read_text()
    places = {"stdout": result.stdout, "stderr": result.stderr, "telemetry": str(collector.received)}
    places |= {path.name: path.read_text() for path in written.iterdir()}
    assert [name for name, text in places.items() if SECRET in text or SESSION in text] == []


def test_a_password_in_the_s3_endpoint_and_a_session_token_that_the_storage_repeats(market, server):
    # Unlike a denial, this answer is quoted, with the request's address.
    server.handle = echo(400)
    market.config["catalog"]["s3.session-token"] = SESSION
    endpoint = server.url.replace("//", f"//etl:{SECRET}@")
    market.config["catalog"] |= KEYS | {"warehouse": "s3://lake/warehouse", "s3.endpoint": endpoint}
    assert_fails_in_confidence(market)


@pytest.mark.parametrize("scheme", ["s3", "abfss"])
def test_a_password_in_the_warehouse(market, server, scheme):
    market.config["catalog"] |= KEYS | {"warehouse": f"{scheme}://etl:{SECRET}@lake/tables", "s3.endpoint": server.url}
    assert_fails_in_confidence(market)


@pytest.mark.parametrize("command", ["dealer-rules", "validate"])
@pytest.mark.parametrize(
    "sign_in",
    [
        {"token": SECRET},
        {"token": "{{ env.TOKEN }}"},
        {"credential": f"nightly:{SECRET}"},
        {"header.x-api-key": SECRET},
    ],
    ids=["token", "token from the environment", "credential", "header"],
)
def test_a_secret_that_the_catalog_repeats(market, server, sign_in, command):
    server.handle = echo(400)
    market.config["catalog"] = {"type": "rest", "uri": server.url} | sign_in
    assert_fails_in_confidence(market, command, TOKEN=SECRET)
    assert any(SECRET in f"{request.headers}{request.body}" for request in server.requests)


def test_a_token_that_the_catalog_issued_and_then_repeats(market, server):
    issued = json_answer(200, {"access_token": SECRET, "token_type": "bearer", "expires_in": 3600})
    server.handle = lambda request: issued if request.path.endswith("/oauth/tokens") else echo(400)(request)
    market.config["catalog"] = {"type": "rest", "uri": server.url, "credential": "nightly:another-secret"}
    assert_fails_in_confidence(market)
    assert server.requests[-1].headers["authorization"] == f"Bearer {SECRET}"


@pytest.mark.parametrize(
    "catalog",
    [
        {"uri": f"postgresql://127.0.0.1/lake;password={SECRET}"},
        {"uri": f"postgresql://127.0.0.1/lake;user=etl;PASSWORD={SECRET};ssl=true"},
        {"warehouse": f"s3://etl:{SECRET}@lake/warehouse"},
        {"s3.endpoint": f"http://etl:{SECRET}@127.0.0.1"},
        {"s3.proxy-uri": f"http://etl:{SECRET}@127.0.0.1"},
    ],
    ids=["password", "PASSWORD", "warehouse", "endpoint", "proxy"],
)
def test_validate_shows_the_settings_without_it(market, catalog):
    market.config["catalog"] |= catalog
    for as_json in (True, False):
        result = market.run("validate", "--offline", json=as_json)
        assert "stellantis" in result.stdout and SECRET not in result.stdout + result.stderr


@pytest.mark.parametrize(
    "assignment", ["vars.token={}", "vars.db_password={}", "vars={{api_secret: {}}}", "catalog.warehouse=s3://a:{}@b"]
)
def test_submit_keeps_it_out_of_the_job(tmp_path, assignment):
    result = forecourt("submit", "dealer-rules", f"--set={assignment.format(SECRET)}", cwd=tmp_path).expect(2, "secret")
    assert SECRET not in result.stdout + result.stderr


def test_a_stored_days_record_has_none(market):
    market.config["catalog"] |= KEYS | {"s3.secret-access-key": "{{ key }}"}
    market.config["vars"] = {"key": SECRET}
    for step, asset in {"dealer-rules": RULES, "coverage-check": HISTORY}.items():
        market.run(step).expect(0)
        assert SECRET not in json.dumps(market.table(asset).properties)
