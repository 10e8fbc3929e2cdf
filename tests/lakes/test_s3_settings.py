"""Encryption and addressing, as S3 sees them."""

import hashlib
from base64 import b64encode
from urllib.parse import urlsplit

import pytest
from lakes.proxy import Answer
from lakes.servers import BUCKET
from lakes.signatures import forward_signed, signed_headers
from lakes.stacks import amend_tables, assert_runs

ON_SQLITE = pytest.mark.parametrize("lake", ["sqlite"], indirect=True)

SSE = "x-amz-server-side-encryption"
KMS_KEY = "arn:aws:kms:us-east-1:123456789012:key/rules"
KEY, DIGEST = (b64encode(value).decode() for value in (bytes(range(32)), hashlib.md5(bytes(range(32))).digest()))
KMS = {SSE: "aws:kms", f"{SSE}-aws-kms-key-id": KMS_KEY}
CUSTOMER = {f"{SSE}-customer-algorithm": "AES256", f"{SSE}-customer-key": KEY, f"{SSE}-customer-key-md5": DIGEST}
ENCRYPTION = {
    "none": ({"s3.sse.type": "none"}, {}),
    "s3": ({"s3.sse.type": "s3"}, {SSE: "AES256"}),
    "kms": ({"s3.sse.type": "kms", "s3.sse.key": KMS_KEY}, KMS),
    "kms with the default key": ({"s3.sse.type": "kms"}, {SSE: "aws:kms"}),
    "dsse-kms": ({"s3.sse.type": "dsse-kms", "s3.sse.key": KMS_KEY}, KMS | {SSE: "aws:kms:dsse"}),
    "custom": ({"s3.sse.type": "custom", "s3.sse.key": KEY}, CUSTOMER),
    "custom with a digest": ({"s3.sse.type": "custom", "s3.sse.key": KEY, "s3.sse.md5": DIGEST}, CUSTOMER),
    "pyiceberg's AES256": ({"s3.server-side-encryption": "AES256"}, {SSE: "AES256"}),
    "pyiceberg's kms": ({"s3.server-side-encryption": "aws:kms", "s3.sse-kms-key-id": KMS_KEY}, KMS),
}


def assert_encrypts(lake, plain, expected):
    """Returns the kinds of file that were written. The headers stop at the proxy, because SeaweedFS has no KMS."""
    lake.storage.handle = lambda request: forward_signed(lake.storage, request)
    assert_runs(lake, plain)
    for request in lake.storage.requests:
        sent = {name.lower(): value for name, value in request.headers.items() if name.lower().startswith(SSE)}
        # S3 wants a customer's key with every read too, and refuses the other headers there.
        assert sent == (expected if request.method == "PUT" or expected == CUSTOMER else {}), request.path
        assert sent.keys() <= set(signed_headers(request))
    return {request.path.rpartition(".")[2] for request in lake.storage.requests if request.method == "PUT"}


@ON_SQLITE
@pytest.mark.parametrize("settings, expected", ENCRYPTION.values(), ids=ENCRYPTION)
def test_every_file_is_written_with_the_encryption_that_is_set(lake, plain, settings, expected):
    lake.config["catalog"] |= settings
    assert assert_encrypts(lake, plain, expected) == {"parquet", "avro", "json"}


def test_a_rest_catalog_sets_a_tables_encryption(lake, plain):
    amend_tables(lake, lambda _: {"config": {"s3.sse.type": "kms", "s3.sse.key": KMS_KEY}})
    assert assert_encrypts(lake, plain, KMS) == {"parquet", "avro"}


@ON_SQLITE
@pytest.mark.parametrize(
    "settings",
    [{"s3.sse.type": "rot13"}, {"s3.sse.type": "custom"}, {"s3.server-side-encryption": "rot13"}],
    ids=["unknown", "no key", "pyiceberg's unknown"],
)
def test_encryption_that_cannot_be_had_is_exit_2_and_nothing_is_written(lake, settings):
    lake.config["catalog"] |= settings
    lake.run("dealer-rules").expect(2, "s3.s")
    assert "PUT" not in {request.method for request in lake.storage.requests}


@ON_SQLITE
@pytest.mark.parametrize(
    "settings, virtual",
    [
        ({"s3.path-style-access": "false"}, True),
        ({"s3.force-virtual-addressing": "true"}, True),
        ({"s3.path-style-access": "true"}, False),
        ({}, False),
    ],
    ids=["not path style", "forced", "path style", "default"],
)
def test_the_bucket_is_in_the_host_name_or_the_path(lake, plain, settings, virtual):
    """Through `s3.proxy-uri`, so that no name has to resolve."""
    host = f"s3.localhost:{urlsplit(lake.storage.url).port}"

    def handle(request):
        url = urlsplit(request.path)
        if url.netloc != (f"{BUCKET}.{host}" if virtual else host):
            return Answer(403)
        return forward_signed(lake.storage, request, f"/{BUCKET}" * virtual + url.path)

    lake.storage.handle = handle
    lake.config["catalog"] |= settings | {"s3.endpoint": f"http://{host}", "s3.proxy-uri": lake.storage.url}
    assert_runs(lake, plain)
