"""Emulators of Azure's and Google's object storage, on loopback."""

import hashlib
import re
import subprocess
import sys
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import formatdate
from pathlib import Path
from typing import Any

from azure.storage.blob import BlobServiceClient
from pyiceberg.io.fsspec import FsspecFileIO, FsspecInputFile
from support.market import Env
from support.process import free_port, listening, serve
from support.tools import tool

from .proxy import Answer, Proxy, Request, proxy
from .stacks import Stack

ACCOUNT, ACCOUNT_KEY = "acme", b64encode(b"the key of the account").decode()
CONTAINER = GCS_BUCKET = "lake"
GCS_TOKEN = "gcs-token"


def fence() -> dict[str, str]:
    """Variables under which a request for a real cloud, or for its metadata address, ends at a closed port."""
    return dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], f"http://127.0.0.1:{free_port()}") | {"NO_PROXY": "127.0.0.1"}


class FencedStack(Stack):
    def start(self, *args: Any, env: Env = None, **options: Any) -> subprocess.Popen:
        return super().start(*args, env=fence() | dict(env or {}), **options)


class WasbIO(FsspecFileIO):
    """PyIceberg cannot open wasb:// itself, so it reads the same blobs as abfs://."""

    def new_input(self, location: str) -> FsspecInputFile:
        return super().new_input(re.sub("^wasb", "abfs", location))


def connection_string(url: str, secret: str = f"AccountKey={ACCOUNT_KEY}") -> str:
    return f"DefaultEndpointsProtocol=http;AccountName={ACCOUNT};{secret};BlobEndpoint={url}/{ACCOUNT};"


@contextmanager
def azurite(folder: Path) -> Iterator[str]:
    """Yields the URL of a blob service with `CONTAINER` in `ACCOUNT`. It checks shared keys and SAS tokens."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    argv = [tool("node", "nodejs"), tool("azurite-blob", "azurite"), "--blobHost", "127.0.0.1", "--blobPort", port]
    argv += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
    accounts = {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"}
    with serve(argv, ready=lambda: listening(port), log=folder / "azurite.log", env=accounts, cwd=folder) as server:
        with BlobServiceClient.from_connection_string(connection_string(url)) as client:
            client.create_container(CONTAINER)
        yield url
        server.kill()


@contextmanager
def gcs(folder: Path) -> Iterator[str]:
    """Yields the URL of gcp-storage-emulator, with `GCS_BUCKET`. PyArrow uses its JSON API."""
    port = free_port()
    argv = [sys.executable, "-m", "gcp_storage_emulator", "start", "--host", "127.0.0.1", "--port", port]
    argv += ["--in-memory", "--default-bucket", GCS_BUCKET]
    with serve(argv, ready=lambda: listening(port), log=folder / "gcs.log", cwd=folder) as server:
        yield f"http://127.0.0.1:{port}"
        server.kill()


@contextmanager
def gcs_xml_api(upstream: str) -> Iterator[Proxy]:
    """Adds what the emulator's XML API lacks: a check of the token, HEAD, ranges from the end, ETags and dates."""

    def handle(request: Request) -> Answer:
        if request.headers["authorization"] != f"Bearer {GCS_TOKEN}":
            return Answer(401, b"<Error><Code>AuthenticationRequired</Code></Error>")
        method, headers = request.method.replace("HEAD", "GET"), {"range": request.headers.get("range", "")}
        content = request.body or server.forward(Request("GET", request.path, {}, b"")).body
        if tail := re.fullmatch(r"bytes=-(\d+)", headers["range"]):
            headers["range"] = f"bytes={max(0, len(content) - int(tail[1]))}-"
        answer = server.forward(Request(method, request.path, headers, request.body))
        answer.headers |= {"etag": f'"{hashlib.md5(content).hexdigest()}"', "last-modified": formatdate(0, usegmt=True)}
        if request.method == "HEAD":
            return Answer(answer.status, b"", answer.headers | {"content-length": str(len(answer.body))})
        return answer

    with proxy(upstream) as server:
        server.handle = handle
        yield server
