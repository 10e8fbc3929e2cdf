"""The binary has no keys for S3, and a signer signs each request. SeaweedFS checks the signatures."""

import json

import pytest
from lakes.proxy import Answer, json_answer, proxy
from lakes.signatures import sign_for_s3
from lakes.stacks import amend_tables, assert_runs
from support.sample import RULES

ENDPOINT = "/v1/aws/s3/sign"
SIGNER = {"s3.signer": "S3V4RestSigner"}
ENABLED = {"s3.remote-signing-enabled": "true"}


def sign(request, move=lambda uri: uri):
    asked = json.loads(request.body)
    uri, headers = move(asked["uri"]), {name: ", ".join(values) for name, values in asked["headers"].items()}
    headers = {name: value for name, value in headers.items() if name.lower() != "host"}
    signed = sign_for_s3(asked["method"], uri, headers, asked["region"])
    return json_answer(200, {"uri": uri, "headers": {name: [value] for name, value in signed.items()}})


def add_signer(lake, answer=sign, path=ENDPOINT):
    """Gives the catalog a signer. Returns the list that will hold what was asked of it, and with which token."""
    asked = []

    def handle(request):
        if request.path != path:
            del request.headers["authorization"]
            return lake.service.forward(request)
        asked.append(json.loads(request.body) | {"token": request.headers["authorization"]})
        return answer(request)

    lake.service.handle = handle
    return asked


@pytest.mark.parametrize("setting", [SIGNER, ENABLED], ids=["pyiceberg's name", "java's name"])
def test_the_catalog_signs_reads_and_writes_for_its_token(keyless, plain, setting):
    asked = add_signer(keyless)
    keyless.config["catalog"] |= setting | {"token": "general"}
    assert_runs(keyless, plain)
    assert {(each["token"], each["region"]) for each in asked} == {("Bearer general", "us-east-1")}
    sent = {(request.method, keyless.storage.url + request.path) for request in keyless.storage.requests}
    assert sent == {(each["method"], each["uri"]) for each in asked}
    assert {"GET", "PUT"} <= {method for method, _ in sent}


def test_a_tables_config_turns_signing_on_with_its_own_endpoint_and_token(keyless, plain):
    asked = add_signer(keyless, path="/signers/lake")
    config = ENABLED | {"s3.signer.uri": f"{keyless.service.url}/", "s3.signer.endpoint": "signers/lake"}
    amend_tables(keyless, lambda location: {"config": config | {"token": location.removeprefix("s3:/")}})
    keyless.config["catalog"]["token"] = "general"
    assert_runs(keyless, plain)
    assert len({each["token"] for each in asked}) > 3
    for each in asked:
        assert each["uri"].startswith(f"{keyless.storage.url}{each['token'].removeprefix('Bearer ')}/")


def test_a_signer_of_its_own_may_send_the_request_elsewhere(keyless, plain):
    storage = keyless.storage
    with proxy() as signer:
        signer.handle = lambda request: sign(request, lambda uri: uri.replace(storage.url, storage.upstream))
        keyless.config["catalog"] |= SIGNER | {"s3.signer.uri": signer.url, "header.X-Realm": "us"}
        assert_runs(keyless, plain)
    assert {(request.path, request.headers["x-realm"]) for request in signer.requests} == {(ENDPOINT, "us")}
    assert not storage.requests


def test_a_signer_that_fails_once_is_asked_again(keyless, plain):
    faults = [Answer(503)]
    add_signer(keyless, lambda request: faults.pop() if faults and b'"PUT"' in request.body else sign(request))
    keyless.config["catalog"] |= SIGNER
    assert_runs(keyless, plain)
    assert not faults


def test_a_signer_that_refuses_is_exit_2(keyless):
    refusal = json_answer(403, {"error": {"message": "Not your table", "type": "ForbiddenException", "code": 403}})
    add_signer(keyless, lambda _: refusal)
    keyless.config["catalog"] |= SIGNER
    keyless.run("dealer-rules").expect(2, "403", "signed")
    assert not keyless.storage.requests and not keyless.exists(RULES)


def test_another_signer_is_refused_by_name(lake):
    lake.config["catalog"]["s3.signer"] = "AcmeSigner"
    lake.run("dealer-rules").expect(2, "s3.signer", "S3V4RestSigner")
