"""A relay for any protocol, behind which a server seems to hang."""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field


@dataclass
class Hang:
    """From when a client sends `at`, nothing passes on any connection, though new ones are accepted.

    It ends after `seconds`, if ever. With `head`, that request still gets the head of its HTTP answer.
    """

    at: bytes = b""
    seconds: float | None = None
    head: bool = False
    began: threading.Event = field(default_factory=threading.Event)


@contextmanager
def hanging(port: int, hang: Hang) -> Iterator[int]:
    """Yields a port that leads to `port`."""
    over, closing = threading.Event(), threading.Event()
    timer = threading.Timer(hang.seconds or 0, over.set)
    turn = threading.Lock()

    def passes() -> bool:
        if hang.began.is_set():
            over.wait()
        return not closing.is_set()

    def begins(data: bytes) -> bool:
        with turn:
            if hang.began.is_set() or hang.at not in data:
                return False
            hang.began.set()
        if hang.seconds:
            timer.start()
        return True

    def relay(client: socket.socket, *_: object) -> None:
        owed_head = threading.Event()

        def answers() -> None:
            with suppress(OSError):
                while data := server.recv(1 << 16):
                    if owed_head.is_set():
                        owed_head.clear()
                        head, gap, data = data.partition(b"\r\n\r\n")
                        client.sendall(head + gap)
                    if not passes():
                        return
                    client.sendall(data)
                # That the server gave up on a client must not show either.
                passes()
                client.shutdown(socket.SHUT_RDWR)

        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
            threading.Thread(target=answers, daemon=True).start()
            while data := client.recv(1 << 16):
                if begins(data) and hang.head:
                    owed_head.set()
                elif not passes():
                    break
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)

    with Listener(("127.0.0.1", 0), relay) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield listener.server_address[1]
        finally:
            timer.cancel()
            closing.set()
            over.set()
            listener.shutdown()


class Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256
