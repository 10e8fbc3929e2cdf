"""Signing in to a REST catalog, and every way that S3 keys arrive."""

import ssl

import pytest
import trustme
from lakes.proxy import Answer, form, json_answer, proxy
from lakes.servers import ACCESS_KEY, REGION, SECRET_KEY
from lakes.signatures import forward_signed, signer_of
from lakes.stacks import amend_tables, assert_runs, require_token

ROLE = "arn:aws:iam::123456789012:role/forecourt"
TEMPORARY = {
    "AccessKeyId": "temporary-key",
    "SecretAccessKey": "temporary-secret",
    "SessionToken": "session",
    "Expiration": "2099-01-01T00:00:00Z",
}


class Issuer:
    def __init__(self):
        self.forms, self.current = [], None

    def __call__(self, request):
        if (form(request)["client_id"], form(request)["client_secret"]) != ("nightly", "s3:cr&t"):
            return json_answer(401, {"error": "invalid_client"})
        self.forms.append(form(request))
        self.current = f"token-{len(self.forms)}"
        return json_answer(200, {"access_token": self.current, "token_type": "bearer", "expires_in": 3600})


def test_a_token_and_extra_headers_go_with_every_request(lake, plain):
    require_token(lake, lambda token, request: (token, request.headers["x-realm"]) == ("fixed", "us"))
    lake.config["catalog"] |= {"token": "{{ env.LAKE_TOKEN }}", "header.X-Realm": "us"}
    assert_runs(lake, plain, LAKE_TOKEN="fixed")
    assert 401 not in {request.answer.status for request in lake.service.requests}


def test_a_run_outlasts_its_oauth_token(lake, plain):
    issuer, expired = Issuer(), []

    def valid(token, request):
        if lake.is_commit(request) and not expired:
            expired.append(token)
        return token.startswith("token-") and token not in expired

    require_token(lake, valid, issuer)
    lake.config["catalog"]["credential"] = "nightly:s3:cr&t"
    assert_runs(lake, plain)
    assert expired == ["token-1"]
    assert [(sent["grant_type"], sent["scope"]) for sent in issuer.forms] == [("client_credentials", "catalog")] * 2


def test_oauth_with_a_server_of_its_own(lake, plain):
    issuer, asked = Issuer(), {"scope": "PRINCIPAL_ROLE:ALL", "audience": "lake", "resource": "us"}
    require_token(lake, lambda token, _: token == issuer.current)
    with proxy() as server:
        server.handle = issuer
        lake.config["catalog"] |= {"credential": "nightly:s3:cr&t", "oauth2-server-uri": f"{server.url}/token"} | asked
        assert_runs(lake, plain)
    assert [request.path for request in server.requests] == ["/token"]
    assert asked.items() <= issuer.forms[0].items()


@pytest.mark.parametrize("setting", [{"token": "hunter2"}, {"credential": "nightly:hunter2"}], ids=["token", "oauth"])
def test_a_refused_sign_in_is_exit_2_and_does_not_show_the_secret(lake, setting):
    require_token(lake, lambda *_: False, Issuer())
    lake.config["catalog"] |= setting
    assert "hunter2" not in lake.run("dealer-rules").expect(2, "401").stderr


def test_an_oauth_errors_code_shows_but_not_a_description_that_quotes_the_secret(lake):
    refusal = json_answer(400, {"error": "invalid_scope", "error_description": "No role for nightly:hunter2"})
    require_token(lake, lambda *_: False, lambda _: refusal)
    lake.config["catalog"]["credential"] = "nightly:hunter2"
    assert "hunter2" not in lake.run("dealer-rules").expect(2, "invalid_scope").stderr


@pytest.mark.parametrize("exists", [False, True], ids=["created", "loaded"])
def test_a_tables_own_token_is_used_for_its_commit(lake, plain, exists):
    if exists:
        lake.run("dealer-rules", "--set", "dealer-rules.nobs_min=11").expect(0)

    def valid(token, request):
        if lake.is_commit(request):
            return token == "for-rules"
        return token in ("general", f"for-{request.path.partition('?')[0].rpartition('/')[2]}")

    require_token(lake, valid)
    amend_tables(lake, lambda location: {"config": {"token": f"for-{location.rpartition('/')[2]}"}})
    lake.config["catalog"]["token"] = "general"
    assert_runs(lake, plain)
    assert 401 not in {request.answer.status for request in lake.service.requests}


def test_a_catalog_behind_a_private_certificate_authority(lake, plain, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with proxy(lake.service.upstream, tls) as server:
        lake.config["catalog"]["uri"] = server.url
        lake.run("dealer-rules").expect(2, "certificate", "ssl.cabundle")
        assert not server.requests
        lake.config["catalog"]["ssl"] = {"cabundle": str(tmp_path / "ca.pem")}
        assert_runs(lake, plain)


@pytest.fixture
def temporary(keyless):
    """Storage that takes only `TEMPORARY`. SeaweedFS does not know those keys, so each request is signed again."""

    def handle(request):
        signed = f"Credential={TEMPORARY['AccessKeyId']}/" in request.headers.get("authorization", "")
        if not signed or request.headers["x-amz-security-token"] != TEMPORARY["SessionToken"]:
            return Answer(403)
        return forward_signed(keyless.storage, request)

    keyless.storage.handle = handle
    return keyless


@pytest.fixture
def sts():
    def handle(request):
        action, fields = form(request)["Action"], "".join(f"<{k}>{v}</{k}>" for k, v in TEMPORARY.items())
        result = f"<{action}Result><Credentials>{fields}</Credentials></{action}Result>"
        return Answer(200, f"<{action}Response>{result}</{action}Response>".encode())

    with proxy() as server:
        server.handle = handle
        yield server


def test_keys_from_the_environment(keyless, plain):
    assert_runs(keyless, plain, AWS_ACCESS_KEY_ID=ACCESS_KEY, AWS_SECRET_ACCESS_KEY=SECRET_KEY)


def test_keys_in_the_catalog_win_over_the_environment(lake, plain):
    assert_runs(lake, plain, AWS_ACCESS_KEY_ID="other", AWS_SECRET_ACCESS_KEY="other")


def test_keys_from_a_named_profile(keyless, plain, tmp_path):
    profiles = tmp_path / "credentials"
    profiles.write_text(f"[lake]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n")
    keyless.config["catalog"]["s3.profile-name"] = "lake"
    assert_runs(keyless, plain, AWS_SHARED_CREDENTIALS_FILE=profiles)


def test_a_pods_web_identity(temporary, plain, sts, tmp_path):
    (tmp_path / "token").write_text("service-account")
    identity = {"AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": tmp_path / "token"}
    assert_runs(temporary, plain, AWS_ENDPOINT_URL_STS=sts.url, AWS_REGION=REGION, **identity)
    [sent] = map(form, sts.requests)
    assert (sent["RoleArn"], sent["WebIdentityToken"]) == (ROLE, "service-account")


def test_a_pods_container_endpoint(temporary, plain, tmp_path):
    (tmp_path / "token").write_text("pod")
    with proxy() as agent:
        agent.handle = lambda _: json_answer(200, TEMPORARY | {"Token": TEMPORARY["SessionToken"]})
        env = {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": tmp_path / "token"}
        assert_runs(temporary, plain, AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{agent.url}/v1/credentials", **env)
    assert [request.headers["authorization"] for request in agent.requests] == ["pod"]


def test_a_role_is_assumed(temporary, plain, sts):
    temporary.config["catalog"]["s3.role-arn"] = ROLE
    assert_runs(temporary, plain, AWS_ENDPOINT_URL_STS=sts.url, AWS_ACCESS_KEY_ID="base", AWS_SECRET_ACCESS_KEY="base")
    [request] = sts.requests
    assert form(request)["RoleArn"] == ROLE and "Credential=base/" in request.headers["authorization"]


@pytest.mark.parametrize("field", ["config", "storage-credentials"])
def test_keys_that_the_catalog_hands_out_with_a_table(temporary, plain, field):
    keys = dict(zip(["s3.access-key-id", "s3.secret-access-key", "s3.session-token"], TEMPORARY.values(), strict=False))

    def vend(location):
        vended = [{"prefix": location, "config": keys}]
        vended += [{"prefix": "s3://elsewhere", "config": keys | {"s3.access-key-id": "other"}}]
        return {field: keys if field == "config" else vended}

    amend_tables(temporary, vend)
    assert_runs(temporary, plain)


def test_each_file_gets_the_vended_keys_with_the_longest_prefix(keyless, plain):
    def vend(location):
        prefixes = {"any": "s3://", "data": f"{location}/data/", "table": location, "other": f"{location}/data/other"}
        keys = {name: {"s3.access-key-id": name, "s3.secret-access-key": f"{name}-secret"} for name in prefixes}
        return {"storage-credentials": [{"prefix": prefix, "config": keys[name]} for name, prefix in prefixes.items()]}

    def handle(request):
        expected = "data" if "/data/" in request.path else "table"
        return forward_signed(keyless.storage, request) if signer_of(request) == expected else Answer(403)

    amend_tables(keyless, vend)
    keyless.storage.handle = handle
    assert_runs(keyless, plain)
    used = {(request.method, signer_of(request)) for request in keyless.storage.requests if request.method != "HEAD"}
    assert used == {("GET", "data"), ("GET", "table"), ("PUT", "data"), ("PUT", "table")}


def test_wrong_keys_are_exit_2_and_are_not_shown(lake):
    lake.config["catalog"]["s3.secret-access-key"] = "hunter2"
    assert "hunter2" not in lake.run("dealer-rules").expect(2, "s3://lake/").stderr


def test_no_keys_anywhere_is_exit_2(keyless):
    keyless.run("dealer-rules").expect(2, "credentials")
