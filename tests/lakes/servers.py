"""SeaweedFS, PostgreSQL and a Glue mock, on loopback."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import boto3
from support.process import HANG_SECONDS, clean_env, free_port, listening, serve
from support.tools import tool

ACCESS_KEY, SECRET_KEY, REGION = "lake-key", "lake-secret", "us-east-1"
BUCKET, TABLE_BUCKET = "plain", "lake"


@dataclass
class Seaweed:
    """`BUCKET` is an ordinary bucket; `TABLE_BUCKET` belongs to the REST catalog."""

    s3_url: str
    rest_url: str

    @property
    def s3(self) -> dict[str, str]:
        keys = {"s3.access-key-id": ACCESS_KEY, "s3.secret-access-key": SECRET_KEY}
        return {"s3.endpoint": self.s3_url, "s3.region": REGION} | keys

    @property
    def rest(self) -> dict[str, str]:
        catalog = {"type": "rest", "uri": self.rest_url, "prefix": TABLE_BUCKET, "warehouse": f"s3://{TABLE_BUCKET}"}
        return catalog | self.s3

    def sqlite(self, folder: Path) -> dict[str, str]:
        """A SQLite catalog in `folder`, whose files are on S3."""
        catalog = {"type": "sql", "uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"s3://{BUCKET}/{folder.name}"}
        return catalog | self.s3

    @cached_property
    def client(self) -> Any:
        keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
        return boto3.client("s3", endpoint_url=self.s3_url, region_name=REGION, **keys)


@contextmanager
def seaweedfs(folder: Path) -> Iterator[Seaweed]:
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = {name: free_port() for name in [*names, "s3.port.iceberg"]}
    argv = [tool("weed"), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    argv += ["-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.minFreeSpace=0"]
    argv += [f"-{name}={port}" for name, port in ports.items()]
    keys = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}

    def ready() -> bool:
        return listening(ports["s3.port"]) and listening(ports["s3.port.iceberg"])

    with serve(argv, ready=ready, log=folder / "weed.log", env=keys, cwd=folder) as server:
        shell = [tool("weed"), "shell", f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"]
        shell += [f"-filer=127.0.0.1:{ports['filer.port']}.{ports['filer.port.grpc']}"]
        script = f"s3tables.bucket -create -name {TABLE_BUCKET} -account 000000000000\n"
        subprocess.run(shell, input=script, text=True, capture_output=True, check=True, timeout=HANG_SECONDS)
        lake = Seaweed(f"http://127.0.0.1:{ports['s3.port']}", f"http://127.0.0.1:{ports['s3.port.iceberg']}")
        lake.client.create_bucket(Bucket=BUCKET)
        # The first write blocks for 15 seconds, while the new master waits for volume servers.
        lake.client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready")
        try:
            yield lake
        finally:
            # An orderly stop takes as long again, for data that is thrown away.
            server.kill()
            for port in ports.values():
                for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    socket.unlink()


@contextmanager
def postgres() -> Iterator[str]:
    """Yields `user:password@host:port/database`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, prefix, user = Path(scratch), tool("postgres").parents[1], {}
        if os.geteuid() == 0:
            # PostgreSQL refuses root, and another user may not be let into the checkout: it gets its own copy.
            shutil.chown(folder, "nobody")
            for part in ("lib", "share"):
                shutil.copytree(prefix / part, folder / part, symlinks=True, ignore=shutil.ignore_patterns("*.a"))
            (folder / "bin").mkdir()
            for program in ("initdb", "postgres"):
                shutil.copy(tool(program), folder / "bin")
            prefix, user = folder, {"user": "nobody"}
        (folder / "password").write_text("p@ss word")
        initdb = [prefix / "bin/initdb", "--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256"]
        initdb += ["--username=lake", "--pwfile=password", "data"]
        subprocess.run(initdb, cwd=folder, env=clean_env(), stdout=subprocess.DEVNULL, check=True, **user)
        port = free_port()
        argv = [prefix / "bin/postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", ""]

        def ready() -> bool:
            return subprocess.run([tool("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]).returncode == 0

        with serve(argv, ready=ready, log=folder / "postgres.log", cwd=folder, **user) as server:
            yield f"lake:p%40ss%20word@127.0.0.1:{port}/postgres"
            # SIGTERM would wait for every client to leave.
            server.send_signal(signal.SIGINT)


@contextmanager
def glue(folder: Path) -> Iterator[dict[str, str]]:
    """Yields the catalog properties of moto's Glue."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    argv = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", port]
    with serve(argv, ready=lambda: listening(port), log=folder / "moto.log") as server:
        keys = {"glue.access-key-id": "glue-key", "glue.secret-access-key": "glue-secret"}
        yield {"type": "glue", "glue.endpoint": url, "glue.region": REGION} | keys
        server.kill()
