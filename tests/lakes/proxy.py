"""Loopback HTTP servers that a test scripts: stand-ins for a service, and proxies that watch or disturb one."""

import http.client
import json
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

from support.process import HANG_SECONDS


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    answer: Answer | None = None


def json_answer(status: int, value: Any) -> Answer:
    return Answer(status, json.dumps(value).encode(), {"content-type": "application/json"})


def form(request: Request) -> dict[str, str]:
    return dict(parse_qsl(request.body.decode()))


class Proxy:
    """Answers with `handle(request)`, which is `forward` until a test replaces it. None drops the connection."""

    def __init__(self, url: str, upstream: str):
        self.url, self.upstream = url, upstream
        self.handle: Callable[[Request], Answer | None] = self.forward
        self.requests: list[Request] = []

    def forward(self, request: Request) -> Answer:
        connection = http.client.HTTPConnection(self.upstream.removeprefix("http://"), timeout=HANG_SECONDS)
        # Host passes unchanged, because AWS signatures cover it.
        connection.request(request.method, request.path, request.body, dict(request.headers))
        response = connection.getresponse()
        headers = {k.lower(): v for k, v in response.getheaders() if k.lower() != "transfer-encoding"}
        answer = Answer(response.status, response.read(), headers)
        connection.close()
        if request.method != "HEAD":
            headers.pop("content-length", None)
        return answer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        self.server.proxy.requests.append(request)
        request.answer = answer = self.server.proxy.handle(request)
        self.close_connection = True
        if answer is None:
            return
        headers = {"content-length": str(len(answer.body))} | answer.headers
        self.send_response_only(answer.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)
        # A body shorter than its stated length is a download that broke off.
        self.close_connection = int(headers["content-length"]) > len(answer.body) and self.command != "HEAD"

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()


class Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def proxy(upstream: str = "", tls: ssl.SSLContext | None = None) -> Iterator[Proxy]:
    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.proxy = Proxy(f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", upstream)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.proxy
        finally:
            server.shutdown()
