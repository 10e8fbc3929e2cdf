"""Plays the scheduler and the kubelet for a namespace: binds its pods, reports their status and serves their logs."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.market import Result
from support.process import wait_until

from .chart import Object, main
from .cluster import Namespace
from .node import Node


@dataclass
class Kubelet:
    namespace: Namespace
    logs: dict[str, str] = field(default_factory=dict)
    seen: set[str] = field(default_factory=set)

    def next_pod(self) -> Object:
        """Waits for the Job controller to create a pod."""

        def new() -> list[Object]:
            return [pod for pod in self.namespace.list("pods") if pod["metadata"]["name"] not in self.seen]

        wait_until(new, "a pod")
        (pod,) = new()
        self.seen.add(pod["metadata"]["name"])
        return pod

    def run(self, pod: Object, node: Node) -> Result:
        """Runs the real binary as the pod says, and reports how it ended."""
        container = node.start(pod)
        result = container.wait()
        self.end(pod, result.code, log=result.stderr + result.stdout, message=container.termination_message)
        return result

    def end(self, pod: Object, code: int, log: str | None = "", **details: str | None) -> None:
        """With no `log`, asking for it fails."""
        name = pod["metadata"]["name"]
        if log is not None:
            self.logs[name] = log
        self.namespace.create(
            f"pods/{name}/binding", {"metadata": {"name": name}, "target": {"name": self.namespace.name}}
        )
        # The Job controller times its backoff from finishedAt, so a time long past spares the tests that wait.
        ended = {"exitCode": code, "reason": "Error" if code else "Completed", "finishedAt": "2020-01-01T00:00:00Z"}
        self.report(pod, phase="Failed" if code else "Succeeded", state={"terminated": ended | details})

    def report(self, pod: Object, state: Object | None = None, **status: object) -> None:
        if state:
            container = {"name": "main", "image": main(pod)["image"], "imageID": "", "ready": False, "restartCount": 0}
            status["containerStatuses"] = [container | {"state": state}]
        path = self.namespace.path(f"pods/{pod['metadata']['name']}/status")
        self.namespace.cluster.api("PATCH", path, {"status": status}, "application/merge-patch+json")


@contextmanager
def kubelet_for(namespace: Namespace) -> Iterator[Kubelet]:
    kubelet = Kubelet(namespace)

    class Logs(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            log = kubelet.logs.get(self.path.split("/")[3])  # /containerLogs/NAMESPACE/POD/CONTAINER
            self.send_response(500 if log is None else 200)
            self.end_headers()
            self.wfile.write((log or "").encode())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(namespace.cluster.folder / "server.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Logs) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
        }
        namespace.cluster.api("POST", "/api/v1/nodes", {"metadata": {"name": namespace.name}, "status": status})
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield kubelet
        finally:
            server.shutdown()
