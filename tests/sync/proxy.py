"""A loopback proxy that lets a test act between any two of a run's commands."""

import socket
import socketserver
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from typing import Any

import bson

Command = dict[str, Any]
OP_MSG = 2013
HOUSEKEEPING = {"hello", "isMaster", "ismaster", "endSessions", "killCursors"}
WRITES = ("insert", "update", "delete")


class Drop(Enum):
    """Both close the connection. After REPLY, the server has carried the command out."""

    REQUEST = "request"
    REPLY = "reply"


Hook = Callable[[Command], Drop | None]


def name(command: Command) -> str:
    return next(iter(command))


def parse(message: bytes) -> Command | None:
    """The command in a wire message, unless it is the driver's housekeeping."""
    if struct.unpack_from("<i", message, 12)[0] != OP_MSG:
        return None
    at = 20
    while message[at] != 0:  # a document sequence, ahead of the body
        at += 1 + struct.unpack_from("<i", message, at + 1)[0]
    command = bson.decode(message[at + 1 : at + 1 + struct.unpack_from("<i", message, at + 1)[0]])
    return None if name(command) in HOUSEKEEPING else command


def messages(source: socket.socket) -> Iterator[bytes]:
    with suppress(OSError), source.makefile("rb") as stream:
        while len(head := stream.read(4)) == 4:
            size = struct.unpack("<i", head)[0]
            if len(message := head + stream.read(size - 4)) == size:
                yield message


@contextmanager
def proxy(port: int, hook: Hook) -> Iterator[str]:
    """Yields a URI. `hook` sees each command before the server does, and while it runs no other gets through."""
    turn, failures = threading.Lock(), []

    def decide(command: Command | None) -> Drop | None:
        if command is None:
            return None
        with turn:
            try:
                return hook(command)
            except Exception as failure:
                failures.append(failure)
                return Drop.REQUEST

    def relay(client: socket.socket, *_: Any) -> None:
        drop_reply = threading.Event()

        def replies() -> None:
            with suppress(OSError):
                for message in messages(server):
                    if drop_reply.is_set():
                        break
                    client.sendall(message)
                client.shutdown(socket.SHUT_RDWR)

        with socket.create_connection(("127.0.0.1", port)) as server, suppress(OSError):
            back = threading.Thread(target=replies, daemon=True)
            back.start()
            for message in messages(client):
                drop = decide(parse(message))
                if drop is Drop.REQUEST:
                    break
                if drop is Drop.REPLY:
                    drop_reply.set()
                server.sendall(message)
                if drop is Drop.REPLY:
                    back.join()
            server.shutdown(socket.SHUT_RDWR)

    # Leaving the block waits for every relay, so no command lands after it.
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"mongodb://127.0.0.1:{listener.server_address[1]}/?directConnection=true"
        finally:
            listener.shutdown()
    if failures:
        raise failures[0]


class At:
    """A hook that runs `action` once, ahead of the `nth` command (from 0) among those named, or among all."""

    def __init__(self, action: Callable[[], Any], *names: str, nth: int = 0):
        self.action, self.names, self.remaining = action, names, nth

    @property
    def reached(self) -> bool:
        return self.remaining < 0

    def __call__(self, command: Command) -> Drop | None:
        if self.names and name(command) not in self.names:
            return None
        self.remaining -= 1
        outcome = self.action() if self.remaining == -1 else None
        return outcome if isinstance(outcome, Drop) else None
