"""Child processes: a clean environment for them, and servers that always stop."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HANG_SECONDS = 120
SCRUBBED = ("MONGO_", "OTEL_", "AWS_", "KUBE", "FORECOURT_", "POD_", "TRACEPARENT", "TRACESTATE")


def clean_env(extra: Mapping[str, Any] | None = None) -> dict[str, str]:
    """This process's environment, less whatever could lead a child to the developer's own services."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(SCRUBBED) and not k.lower().endswith("_proxy")}
    isolated = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "KUBECONFIG": os.devnull,
    }
    return kept | isolated | {k: str(v) for k, v in (extra or {}).items()}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition: Callable[[], Any], what: str) -> None:
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)


@contextmanager
def serve(
    argv: Sequence[Any], *, ready: Callable[[], Any], log: Path, env: Mapping[str, Any] | None = None, **popen: Any
) -> Iterator[subprocess.Popen]:
    """Runs a server from when `ready()` is true until the block ends. An OSError from `ready` means "not yet"."""
    command = [str(word) for word in argv]
    with open(log, "ab") as output:
        server = subprocess.Popen(
            command, env=clean_env(env), stdin=subprocess.DEVNULL, stdout=output, stderr=output, **popen
        )

    def up() -> bool:
        if server.poll() is not None:
            tail = Path(log).read_text(errors="replace")[-3000:]
            raise RuntimeError(f"{command[0]} exited with {server.returncode}:\n{tail}")
        try:
            return bool(ready())
        except OSError:
            return False

    try:
        wait_until(up, f"{command[0]} (see {log})")
        yield server
    finally:
        server.terminate()
        try:
            server.wait(5)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()
