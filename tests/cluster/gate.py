"""A way to MongoDB that stays shut until a test opens it, which keeps a sync's pod running."""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from .servers import ADDRESS, eventually


@dataclass
class Gate:
    uri: str = ""
    reached: threading.Event = field(default_factory=threading.Event)
    opened: threading.Event = field(default_factory=threading.Event)

    def wait_for_a_sync(self) -> None:
        eventually(self.reached.is_set, "a sync to connect")

    def open(self) -> None:
        self.opened.set()


def copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


@contextmanager
def shut_gate() -> Iterator[Gate]:
    gate = Gate()

    class Hold(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            gate.reached.set()
            gate.opened.wait()
            with socket.create_connection((ADDRESS, 27017)) as mongo:
                threading.Thread(target=copy, args=[mongo, self.request], daemon=True).start()
                copy(self.request, mongo)

    with socketserver.ThreadingTCPServer((ADDRESS, 0), Hold) as server:
        server.daemon_threads = True
        patience = "serverSelectionTimeoutMS=600000&connectTimeoutMS=600000"
        gate.uri = f"mongodb://{ADDRESS}:{server.server_address[1]}/?directConnection=true&{patience}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield gate
        finally:
            gate.open()
            server.shutdown()
