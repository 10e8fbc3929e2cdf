"""Real MongoDB servers on loopback, with fail points enabled."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pymongo import MongoClient
from pymongo.database import Database

from .process import free_port, listening, serve, wait_until
from .tools import tool

REPLICA_SET = "rs0"


@dataclass
class Mongo:
    """A running server, replica set or cluster: `uri` is for the product, `client` for the test."""

    uri: str
    client: MongoClient
    ports: list[int]
    shards: dict[str, MongoClient] = field(default_factory=dict)

    def fresh_database(self) -> Database:
        return self.client[f"t{uuid.uuid4().hex[:12]}"]


@contextmanager
def mongod_process(folder: Path, env: str, *flags: str) -> Iterator[int]:
    """Yields the port of a bare server, for callers that connect in their own way."""
    port = free_port()
    (folder / "data").mkdir(parents=True)
    argv = [str(tool("mongod", env)), "--dbpath", str(folder / "data"), "--bind_ip", "127.0.0.1", "--port", str(port)]
    argv += ["--nounixsocket", "--wiredTigerCacheSizeGB", "0.25", *flags]
    for parameter in ("enableTestCommands=1", "diagnosticDataCollectionEnabled=false"):
        argv += ["--setParameter", parameter]
    with serve(argv, ready=lambda: listening(port), log=folder / "mongod.log"):
        yield port


@contextmanager
def mongod(folder: Path, env: str = "mongo8") -> Iterator[Mongo]:
    """A standalone server. `env` is mongo8, mongo7 or mongo6."""
    with mongod_process(folder, env) as port:
        uri = f"mongodb://127.0.0.1:{port}"
        with MongoClient(uri) as client:
            yield Mongo(uri, client, [port])


@contextmanager
def replica_set(folder: Path, env: str = "mongo8", members: int = 1) -> Iterator[Mongo]:
    """A replica set that has elected its primary."""
    flags = [
        "--replSet",
        REPLICA_SET,
        "--oplogSize",
        "64",
        "--setParameter",
        "shutdownTimeoutMillisForSignaledShutdown=0",
    ]
    with ExitStack() as stack:
        ports = [stack.enter_context(mongod_process(folder / str(i), env, *flags)) for i in range(members)]
        hosts = [f"127.0.0.1:{port}" for port in ports]
        with MongoClient(hosts[0], directConnection=True) as first:
            config = {"_id": REPLICA_SET, "members": [{"_id": i, "host": host} for i, host in enumerate(hosts)]}
            first.admin.command("replSetInitiate", config | {"settings": {"electionTimeoutMillis": 2000}})
        uri = f"mongodb://{','.join(hosts)}/?replicaSet={REPLICA_SET}"
        client = stack.enter_context(MongoClient(uri, w="majority", heartbeatFrequencyMS=500))
        # A majority write succeeds only once the set is fully up.
        client.ready.ready.insert_one({})
        yield Mongo(uri, client, ports)


@contextmanager
def sharded_cluster(folder: Path, env: str = "mongo8") -> Iterator[Mongo]:
    """A mongos before two shards of one member each. The shard `config` is the config server too."""
    with ExitStack() as stack:
        hosts, shards = {}, {}
        for name, role in {"config": "--configsvr", "second": "--shardsvr"}.items():
            flags = [role, "--replSet", name, "--oplogSize", "64"]
            flags += ["--setParameter", "shutdownTimeoutMillisForSignaledShutdown=0"]
            host = f"127.0.0.1:{stack.enter_context(mongod_process(folder / name, env, *flags))}"
            hosts[name], shards[name] = f"{name}/{host}", stack.enter_context(MongoClient(host, directConnection=True))
            shards[name].admin.command("replSetInitiate", {"_id": name, "members": [{"_id": 0, "host": host}]})
        wait_until(lambda: all(each.admin.command("hello")["isWritablePrimary"] for each in shards.values()), "shards")
        port = free_port()
        argv = [tool("mongos", env), "--configdb", hosts["config"], "--bind_ip", "127.0.0.1", "--port", port]
        argv += ["--nounixsocket", "--setParameter", "enableTestCommands=1"]
        argv += ["--setParameter", "diagnosticDataCollectionEnabled=false"]
        argv += ["--setParameter", "mongosShutdownTimeoutMillisForSignaledShutdown=0"]
        stack.enter_context(serve(argv, ready=lambda: listening(port), log=folder / "mongos.log"))
        uri = f"mongodb://127.0.0.1:{port}"
        client = stack.enter_context(MongoClient(uri))
        client.admin.command("transitionFromDedicatedConfigServer")
        client.admin.command("addShard", hosts["second"], name="second")
        client.admin.command("balancerStop")
        yield Mongo(uri, client, [port], shards)
