from contextlib import ExitStack

import pytest
from lakes import servers
from lakes.layouts import outcome
from lakes.proxy import proxy
from lakes.stacks import enforce_versions, stack
from support.market import Market
from support.mongo import mongod
from support.sample import EXPECTED_RULES


@pytest.fixture(scope="session")
def plain(sample_market, tmp_path_factory):
    """The outcome on the plain layout, tied to figures that were worked out from the sample."""
    market = sample_market.fork(tmp_path_factory.mktemp("plain"))
    result = outcome(market)
    assert market.verdicts() == EXPECTED_RULES
    assert {row["nobs"] for row in result["rules"]} == {10, 20}
    counts = result["checks"][1]["metadata"]["below_floor_breakdown"]
    assert {row["model_id"]: row["candidates"] for row in counts} == {"m1": 12, "m2": 6}
    return result


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with servers.seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server


@pytest.fixture(scope="session")
def mongo(tmp_path_factory):
    with mongod(tmp_path_factory.mktemp("mongo")) as server:
        yield server


@pytest.fixture(scope="session")
def catalogs(seaweed, tmp_path_factory):
    """Gives the properties of a catalog that holds the sample on S3, and starts it on first use."""
    started, running = {}, ExitStack()

    def start(kind, folder):
        if kind == "rest":
            return seaweed.rest
        properties = seaweed.sqlite(folder)
        if kind == "postgres":
            properties["uri"] = f"postgresql+psycopg2://{running.enter_context(servers.postgres())}"
        if kind == "glue":
            del properties["uri"]
            properties |= running.enter_context(servers.glue(folder))
            glue = running.enter_context(proxy(properties["glue.endpoint"]))
            enforce_versions(glue)
            properties["glue.endpoint"] = glue.url
        return properties

    def catalog(kind):
        if kind not in started:
            folder = tmp_path_factory.mktemp(kind)
            started[kind] = start(kind, folder)
            Market(folder, started[kind]).fill().catalog.close()
        return started[kind]

    with running:
        yield catalog


@pytest.fixture
def lake(request, catalogs, tmp_path):
    """A `Stack` over the catalog that an indirect parameter names: sqlite, postgres, rest (the default) or glue."""
    with stack(tmp_path, catalogs(getattr(request, "param", "rest"))) as market:
        yield market


@pytest.fixture
def keyless(lake):
    """The binary has no keys for S3."""
    for key in ("s3.access-key-id", "s3.secret-access-key"):
        del lake.config["catalog"][key]
    return lake
