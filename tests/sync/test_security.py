"""Authentication and TLS from the URI, and secrets that stay out of the output."""

from contextlib import closing
from urllib.parse import quote

import pytest
import trustme
from pymongo import MongoClient
from support.mongo import Mongo, mongod_process
from support.process import free_port
from sync.model import MUST, key
from sync.stage import D2, LAST_NIGHT, Stage

# The marker survives percent-encoding, so one search finds either spelling.
MARKER = "hunter2"
PASSWORD = f"p@ss/{MARKER}:%"


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("pems"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    client = authority.issue_cert("sync.example", organization_name="sync", organization_unit_name="jobs")
    client.private_key_and_cert_chain_pem.write_to_path(folder / "client.pem")
    return folder


@pytest.fixture(scope="module", params=["mongo7", "mongo8"])
def mongo(request, pems, tmp_path_factory):
    flags = ["--auth", "--tlsMode", "requireTLS", "--tlsAllowConnectionsWithoutCertificates"]
    flags += ["--tlsCertificateKeyFile", pems / "server.pem", "--tlsCAFile", pems / "ca.pem"]
    with mongod_process(tmp_path_factory.mktemp("secured"), request.param, *flags) as port:
        uri = f"mongodb://127.0.0.1:{port}/?tls=true&tlsCAFile={pems / 'ca.pem'}"
        with MongoClient(uri) as first:
            first.admin.command("createUser", "root", pwd="root", roles=["root"])
        with closing(MongoClient(uri, username="root", password="root")) as client:
            for user, role in {"writer": "readWrite", "reader": "read"}.items():
                client.admin.command("createUser", user, pwd=PASSWORD, roles=[{"role": role, "db": "ppm"}])
            client["$external"].command("createUser", "OU=jobs,O=sync", roles=[{"role": "readWrite", "db": "ppm"}])
            yield Mongo(uri, client, [port])


@pytest.fixture
def stage(one_day, mongo, tmp_path):
    mongo.client.drop_database("ppm")
    stage = Stage(one_day.fork(tmp_path / "market"), mongo, "ppm")
    stage.seed(LAST_NIGHT)
    return stage


def login(uri, user, password=PASSWORD):
    return uri.replace("//", f"//{user}:{quote(password, safe='')}@", 1)


def test_a_password_and_tls_from_the_uri_and_the_read_write_role_are_enough(stage):
    stage.sync(uri=login(stage.mongo.uri, "writer"))


def test_a_client_certificate_authenticates(stage, pems):
    stage.sync(uri=f"{stage.mongo.uri}&authMechanism=MONGODB-X509&tlsCertificateKeyFile={pems / 'client.pem'}")


def test_the_read_role_is_enough_for_a_dry_run_but_not_for_a_sync(stage):
    uri = login(stage.mongo.uri, "reader")
    assert stage.run_without_writing(0, "--dry-run", uri=uri).json["retired"] == 2
    stage.run_without_writing(2, uri=uri).expect(2, "not authorized")


def test_a_role_that_cannot_remove_exits_1_once_it_has_written(stage):
    admin = stage.mongo.client.admin
    rights = {"resource": {"db": "ppm", "collection": ""}, "actions": ["insert", "update", "createIndex"]}
    admin.command("createRole", "keeper", privileges=[rights], roles=[{"role": "read", "db": "ppm"}])
    admin.command("createUser", "keeper", pwd=PASSWORD, roles=["keeper"])
    result = stage.run(uri=login(stage.mongo.uri, "keeper")).expect(1, "not authorized")
    assert "nothing was written" not in (result.stdout + result.stderr).lower()
    assert stage.verdicts()[key(D2, "CCC")] == MUST and key(D2, "OLD") in stage.documents()
    assert stage.sync(uri=login(stage.mongo.uri, "writer")).json["retired"] == 2


def test_a_wrong_or_missing_password_is_exit_2(stage):
    for uri in (login(stage.mongo.uri, "writer", "wrong"), stage.mongo.uri):
        assert "authentication" in stage.run_without_writing(2, uri=uri).stderr.lower()


def test_a_server_that_an_unknown_authority_signed_is_not_trusted(stage):
    uri = login(stage.mongo.uri, "writer").replace("ca.pem", "other-ca.pem") + "&serverSelectionTimeoutMS=500"
    assert "certificate" in stage.run_without_writing(75, uri=uri).stderr


def test_the_password_is_in_no_output_however_the_run_ends(stage, tmp_path):
    closed = f"mongodb://127.0.0.1:{free_port()}/?serverSelectionTimeoutMS=200"
    endings = [
        (login(stage.mongo.uri, "writer"), 0),
        (login(stage.mongo.uri, "nobody"), 2),
        (login(closed, "writer"), 75),
        (closed.replace("//", f"//writer:{MARKER}:%@"), 2),
        (closed.replace("//", f"//writer:x/{MARKER}@"), 2),
        (closed.replace("//", f"//writer:x?{MARKER}@"), 2),
        (login(closed, "writer").replace("mongodb:", "mongo:"), 2),
    ]
    written = tmp_path / "written"
    written.mkdir()
    files = ["--outputs-dir", written, "--termination-log", written / "termination"]
    for uri, code in endings:
        env = {"MONGO_PPM_URI_DEV": uri, "FORECOURT_LOG": "trace"}
        result = stage.market.run("mongo-sync", *files, env=env).expect(code)
        assert MARKER not in "".join([result.stdout, result.stderr, *(path.read_text() for path in written.iterdir())])
