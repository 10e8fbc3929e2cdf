"""A market behind proxies, so that a test can watch and disturb what the binary asks of catalog and storage."""

import json
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from support.market import Market
from support.sample import HISTORY, RULES, SAMPLE

from .proxy import Answer, Proxy, Request, json_answer, proxy

ENDPOINTS = {"rest": "uri", "glue": "glue.endpoint"}


class MappedMarket(Market):
    """Finds its tables where `tables:` says, as the binary does."""

    def identifier(self, asset: str) -> str:
        return self.config.get("tables", {}).get(asset, {}).get("identifier") or super().identifier(asset)


class Stack(MappedMarket):
    """Shares the input tables in `catalog`, and writes to a namespace of its own, which does not exist yet.

    Only the binary goes through `storage` and `service` (the catalog, if it speaks HTTP). PyIceberg goes direct.
    """

    storage: Proxy
    service: Proxy

    def __init__(self, folder: Path, catalog: Mapping[str, str]):
        super().__init__(folder, catalog)
        self.kind, self.outputs = catalog["type"], f"out_{uuid.uuid4().hex[:8]}"
        self.config["tables"] = {RULES: {"identifier": f"{self.outputs}.rules"}}
        self.config["tables"][HISTORY] = {"identifier": f"{self.outputs}.history"}

    @property
    def gate(self) -> Proxy:
        """The proxy that sees `is_commit` and `is_create`."""
        return self.storage if self.kind == "sql" else self.service

    def is_commit(self, request: Request) -> bool:
        """For a SQL catalog this is the last request before the swap, and `is_create` looks the same."""
        if self.kind == "sql":
            return request.method == "PUT" and request.path.endswith(".metadata.json")
        if self.kind == "glue":
            return glue_action(request) == "UpdateTable"
        return request.method == "POST" and "/tables/" in request.path

    def is_create(self, request: Request) -> bool:
        if self.kind == "sql":
            return self.is_commit(request)
        return glue_action(request) == "CreateTable" or request.method == "POST" and request.path.endswith("/tables")

    def ignore_dates(self) -> None:
        """Lets the sample's one day stand for any day."""
        self.config["tables"] |= {asset: {"partition_column": None} for asset in SAMPLE}


@contextmanager
def stack(folder: Path, catalog: Mapping[str, str]) -> Iterator[Stack]:
    market = Stack(folder, catalog)
    with ExitStack() as servers:
        market.storage = servers.enter_context(proxy(catalog["s3.endpoint"]))
        market.config["catalog"]["s3.endpoint"] = market.storage.url
        if key := ENDPOINTS.get(market.kind):
            market.service = servers.enter_context(proxy(catalog[key]))
            market.config["catalog"][key] = market.service.url
        yield market
        market.catalog.close()


def assert_runs(lake: Market, plain: Mapping[str, Any], **env: Any) -> None:
    lake.run("dealer-rules", env=env).expect(0)
    assert lake.rules() == plain["rules"]


def require_token(
    lake: Stack, valid: Callable[[str, Request], bool], issue: Callable[[Request], Answer] | None = None
) -> None:
    """Puts a sign-in before the REST catalog, which has none. `valid(token, request)` decides."""
    inner = lake.service.handle

    def handle(request: Request) -> Answer | None:
        if request.path == "/v1/oauth/tokens":
            return issue(request)
        if not valid(request.headers.get("authorization", "").removeprefix("Bearer "), request):
            return json_answer(401, {"error": {"message": "Bad token", "type": "NotAuthorizedException", "code": 401}})
        del request.headers["authorization"]
        return inner(request)

    lake.service.handle = handle


def amend_tables(lake: Stack, fields: Callable[[str], Mapping[str, Any]]) -> None:
    """Adds `fields(table's location)` to the REST catalog's answer when a table is loaded or created."""
    inner = lake.service.handle

    def handle(request: Request) -> Answer | None:
        answer = inner(request)
        if answer.status != 200 or lake.is_commit(request) or "metadata" not in (table := json.loads(answer.body)):
            return answer
        return json_answer(200, table | fields(table["metadata"]["location"]))

    lake.service.handle = handle


def glue_action(request: Request) -> str:
    return request.headers.get("x-amz-target", "").removeprefix("AWSGlue.")


def enforce_versions(glue: Proxy) -> None:
    """Adds what moto lacks: Glue takes one call at a time, and refuses an update to a version that has passed."""
    lock = threading.Lock()

    def handle(request: Request) -> Answer:
        with lock:
            if glue_action(request) == "UpdateTable":
                update: dict[str, Any] = json.loads(request.body)
                query = {"DatabaseName": update["DatabaseName"], "Name": update["TableInput"]["Name"]}
                headers = {key: request.headers[key] for key in ("authorization", "content-type")}
                lookup = Request(
                    "POST", "/", headers | {"x-amz-target": "AWSGlue.GetTable"}, json.dumps(query).encode()
                )
                current = json.loads(glue.forward(lookup).body)["Table"]["VersionId"]
                if update.get("VersionId", current) != current:
                    return json_answer(400, {"__type": "ConcurrentModificationException", "Message": "Stale version"})
            return glue.forward(request)

    glue.handle = handle
