"""OTLP over gRPC with TLS trusts the system's authorities, and no others."""

import grpc
import pytest
import trustme
from telemetry.collector import collecting


@pytest.mark.parametrize("trusted", [True, False])
def test_only_a_collector_with_a_trusted_certificate_is_sent_anything(market, tmp_path, trusted):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    tls = grpc.ssl_server_credentials([(issued.private_key_pem.bytes(), issued.cert_chain_pems[0].bytes())])
    with collecting(tls) as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.grpc, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
        market.run("dealer-rules", env=env | {"SSL_CERT_FILE": tmp_path / "ca.pem"}).expect(0)
    assert ("dealer-rules" in {span.name for span in collector.spans}) is trusted
    assert ("forecourt.rules" in collector.metrics) is trusted
