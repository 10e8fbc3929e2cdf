"""AWS signatures, made and checked by botocore."""

import hashlib
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from .proxy import Answer, Proxy, Request
from .servers import ACCESS_KEY, REGION, SECRET_KEY


def signer_of(request: Request) -> str | None:
    """The id of the key that signed a request."""
    found = re.search(r"Credential=([^/]+)/", request.headers.get("authorization", ""))
    return found and found[1]


def signed_headers(request: Request) -> list[str]:
    found = re.search(r"SignedHeaders=([^,]+)", request.headers.get("authorization", ""))
    return found[1].split(";") if found else []


def is_signed(request: Request, keys: Credentials, service: str, region: str) -> bool:
    """Checks a request as an AWS service other than S3 does."""
    names, digest = signed_headers(request), hashlib.sha256(request.body).hexdigest()
    if not {"host", "x-amz-date"} <= set(names) or request.headers.get("x-amz-content-sha256", digest) != digest:
        return False
    if request.headers["x-amz-security-token"] != keys.token or len(request.headers.get_all("authorization")) > 1:
        return False
    path, _, query = request.path.partition("?")
    headers = {name: request.headers[name] for name in names}
    copy = AWSRequest(request.method, f"http://{headers['host']}{path}", headers, request.body, parse_qsl(query, True))
    copy.context["timestamp"] = headers["x-amz-date"]
    auth = SigV4Auth(keys, service, region)
    signature = auth.signature(auth.string_to_sign(copy, auth.canonical_request(copy)), copy)
    expected = f"AWS4-HMAC-SHA256 Credential={auth.scope(copy)},SignedHeaders={';'.join(names)},Signature={signature}"
    return request.headers["authorization"].replace(", ", ",") == expected


class UnsignedPayload(S3SigV4Auth):
    def payload(self, request: AWSRequest) -> str:
        return "UNSIGNED-PAYLOAD"


def sign_for_s3(method: str, url: str, headers: Mapping[str, str], region: str = REGION) -> dict[str, str]:
    """The headers with which SeaweedFS takes a request, whatever its body."""
    request = AWSRequest(method, url, headers)
    UnsignedPayload(Credentials(ACCESS_KEY, SECRET_KEY), "s3", region).add_auth(request)
    return dict(request.headers.items())


def forward_signed(storage: Proxy, request: Request, path: str | None = None) -> Answer:
    """Passes on a request that SeaweedFS would not take as it is: with its keys, and no header but the range."""
    path, kept = path or request.path, {key: value for key, value in request.headers.items() if key.lower() == "range"}
    headers = sign_for_s3(request.method, storage.upstream + path, kept)
    return storage.forward(Request(request.method, path, headers, request.body))
