"""A REST catalog that wants AWS signatures, as S3 Tables and Glue's endpoint do."""

from urllib.parse import quote

import pytest
from botocore.credentials import Credentials
from lakes.proxy import Request, json_answer
from lakes.servers import TABLE_BUCKET
from lakes.signatures import is_signed
from lakes.stacks import assert_runs
from pyiceberg.catalog import load_catalog

KEYS = Credentials("catalog-key", "hunter2")
CLIENT = {"client.access-key-id": KEYS.access_key, "client.secret-access-key": KEYS.secret_key}
SIGV4 = {"rest.sigv4-enabled": "true", "rest.signing-region": "eu-west-2"}
ARN = "arn:aws:s3tables:eu-west-2:123456789012:bucket/lake"


def require_signature(lake, service="execute-api", keys=KEYS, prefix=TABLE_BUCKET):
    """Like AWS, the catalog tells the client its prefix."""

    def handle(request):
        if not is_signed(request, keys, service, "eu-west-2"):
            return json_answer(403, {"message": "The request signature does not match"})
        if request.path.startswith("/v1/config"):
            return json_answer(200, {"defaults": {}, "overrides": {"prefix": prefix}})
        path = request.path.replace(f"/v1/{prefix}/", f"/v1/{TABLE_BUCKET}/")
        return lake.service.forward(Request(request.method, path, {"content-type": "application/json"}, request.body))

    del lake.config["catalog"]["prefix"]
    lake.service.handle = handle


@pytest.mark.parametrize(
    "service, warehouse, prefix",
    [("s3tables", ARN, quote(ARN, safe="")), ("glue", "123456789012:s3tablescatalog/lake", "catalogs/123456789012")],
    ids=["s3tables", "glue"],
)
def test_every_request_is_signed_as_aws_wants(lake, plain, service, warehouse, prefix):
    require_signature(lake, service, prefix=prefix)
    lake.config["catalog"] |= SIGV4 | CLIENT | {"rest.signing-name": service, "warehouse": warehouse}
    # PyIceberg shows that the stand-in is fair.
    assert load_catalog("aws", **lake.config["catalog"]).load_table(lake.identifier("consolidated/models"))
    assert_runs(lake, plain)
    assert any(map(lake.is_commit, lake.service.requests))
    assert 403 not in {request.answer.status for request in lake.service.requests}


def test_the_service_defaults_to_execute_api_and_the_region_to_the_clients(lake, plain):
    require_signature(lake)
    lake.config["catalog"] |= CLIENT | {"rest.sigv4-enabled": True, "client.region": "eu-west-2"}
    assert_runs(lake, plain)


def test_sigv4_as_an_auth_type(lake, plain):
    require_signature(lake)
    lake.config["catalog"] |= CLIENT | {"auth": {"type": "sigv4"}, "rest.signing-region": "eu-west-2"}
    assert_runs(lake, plain)


def test_temporary_keys_from_the_aws_chain(lake, plain):
    require_signature(lake, keys=Credentials("pod-key", "pod-secret", "session"))
    lake.config["catalog"] |= SIGV4
    assert_runs(
        lake, plain, AWS_ACCESS_KEY_ID="pod-key", AWS_SECRET_ACCESS_KEY="pod-secret", AWS_SESSION_TOKEN="session"
    )


def test_a_bearer_token_makes_way_for_the_signature(lake, plain):
    require_signature(lake)
    lake.config["catalog"] |= SIGV4 | CLIENT | {"token": "fixed"}
    assert_runs(lake, plain)
    assert {request.headers["original-authorization"] for request in lake.service.requests} == {"Bearer fixed"}


def test_a_refused_signature_is_exit_2_and_does_not_show_the_key(lake):
    require_signature(lake, keys=Credentials(KEYS.access_key, "rotated"))
    lake.config["catalog"] |= SIGV4 | CLIENT
    assert "hunter2" not in lake.run("dealer-rules").expect(2, "403").stderr
