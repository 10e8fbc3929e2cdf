"""PyMongo's TLS options: a client key under a password, and a wish not to verify host names."""

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from pymongo import MongoClient
from support.mongo import Mongo, mongod_process

KEY_PASSWORD = "tlsCertificateKeyFilePassword=hunter2%26more"


@pytest.fixture(scope="module")
def mongo(tmp_path_factory):
    """Lets in only clients with a certificate. The URI's is under a password, which PyMongo shows to be right."""
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    issued = authority.issue_cert("sync.example", organization_name="sync")
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"hunter2&more"),
    )
    (folder / "client.pem").write_bytes(key + issued.cert_chain_pems[0].bytes())
    flags = ["--tlsMode", "requireTLS", "--tlsCertificateKeyFile", folder / "server.pem"]
    with mongod_process(folder, "mongo8", *flags, "--tlsCAFile", folder / "ca.pem") as port:
        uri = f"mongodb://127.0.0.1:{port}/?tls=true&tlsCAFile={folder / 'ca.pem'}"
        uri += f"&tlsCertificateKeyFile={folder / 'client.pem'}&{KEY_PASSWORD}"
        with MongoClient(uri) as client:
            yield Mongo(uri, client, [port])


def test_a_client_key_under_a_password(stage):
    result = stage.sync()
    assert "hunter2" not in result.stdout + result.stderr


def test_a_wrong_password_for_the_key_is_exit_2_and_is_not_shown(stage):
    result = stage.run_without_writing(2, uri=stage.mongo.uri.replace("%26more", ""))
    assert "hunter2" not in result.stdout + result.stderr


def test_allowing_invalid_host_names_is_passed_over_with_a_warning(stage):
    for value, expected in (("true", 1), ("false", 0)):
        warnings = stage.sync(uri=f"{stage.mongo.uri}&tlsAllowInvalidHostnames={value}").json["warnings"]
        assert sum("tlsAllowInvalidHostnames" in warning for warning in warnings) == expected


def test_host_names_are_verified_all_the_same(stage):
    uri = stage.mongo.uri.replace("127.0.0.1", "localhost") + "&tlsAllowInvalidHostnames=true"
    with MongoClient(uri) as lax:
        assert lax.admin.command("ping")["ok"]
    result = stage.run_without_writing(75, uri=f"{uri}&serverSelectionTimeoutMS=500")
    result.expect(75, "certificate", "tlsAllowInvalidHostnames")
