"""An OTLP collector on loopback that decodes what it is sent, over HTTP and gRPC."""

import base64
import gzip
import json
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import grpc
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

REQUESTS = {"traces": ExportTraceServiceRequest, "metrics": ExportMetricsServiceRequest}
SERVICES = {"traces": "trace.v1.TraceService", "metrics": "metrics.v1.MetricsService"}


def attributes(pairs: Iterable[Any]) -> dict[str, Any]:
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


def ids_as_base64(fields: dict[str, Any]) -> dict[str, Any]:
    """OTLP's JSON has ids in hex, where Protobuf's has base64."""
    ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
    return fields | {key: base64.b64encode(bytes.fromhex(fields[key])).decode() for key in ids}


@dataclass
class Collector:
    http: str = ""
    grpc: str = ""
    received: dict[str, list[Any]] = field(default_factory=lambda: {"traces": [], "metrics": []})
    headers: list[Any] = field(default_factory=list)

    @property
    def env(self) -> dict[str, str]:
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.http}

    @property
    def resource(self) -> dict[str, Any]:
        return attributes(self.received["traces"][0].resource_spans[0].resource.attributes)

    @property
    def spans(self) -> list[Any]:
        groups = [group for request in self.received["traces"] for group in request.resource_spans]
        return [span for group in groups for scope in group.scope_spans for span in scope.spans]

    @property
    def metrics(self) -> dict[str, Any]:
        groups = [group for request in self.received["metrics"] for group in request.resource_metrics]
        return {metric.name: metric for group in groups for scope in group.scope_metrics for metric in scope.metrics}

    def span(self, name: str) -> Any:
        (only,) = [span for span in self.spans if span.name == name]
        return only

    def descendants(self, parent: Any) -> set[str]:
        children = [span for span in self.spans if span.parent_span_id == parent.span_id]
        return {span.name for span in children}.union(*map(self.descendants, children))

    def gauge(self, name: str, *keys: str) -> dict[Any, float]:
        """Each point's value, by its attributes `keys`."""
        values = {}
        for point in self.metrics[name].gauge.data_points:
            key = tuple(attributes(point.attributes)[key] for key in keys)
            values[key[0] if len(key) == 1 else key] = getattr(point, point.WhichOneof("value"))
        return values


@contextmanager
def collecting(grpc_tls: grpc.ServerCredentials | None = None) -> Iterator[Collector]:
    collector = Collector()

    class Http(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            signal = self.path.rsplit("/", 1)[1]
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            if self.headers["Content-Type"] == "application/json":
                request = json_format.ParseDict(json.loads(body, object_hook=ids_as_base64), REQUESTS[signal]())
            else:
                request = REQUESTS[signal].FromString(body)
            collector.headers.append(self.headers)
            collector.received[signal].append(request)
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    def service(signal: str) -> grpc.GenericRpcHandler:
        def export(body: bytes, _: grpc.ServicerContext) -> bytes:
            collector.received[signal].append(REQUESTS[signal].FromString(body))
            return b""

        methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
        return grpc.method_handlers_generic_handler(f"opentelemetry.proto.collector.{SERVICES[signal]}", methods)

    rpc = grpc.server(ThreadPoolExecutor(2), handlers=[service(signal) for signal in SERVICES])
    if grpc_tls:
        collector.grpc = f"https://127.0.0.1:{rpc.add_secure_port('127.0.0.1:0', grpc_tls)}"
    else:
        collector.grpc = f"http://127.0.0.1:{rpc.add_insecure_port('127.0.0.1:0')}"
    rpc.start()
    with ThreadingHTTPServer(("127.0.0.1", 0), Http) as server:
        collector.http = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield collector
        finally:
            server.shutdown()
            rpc.stop(None)
