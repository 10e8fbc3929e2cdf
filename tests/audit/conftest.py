import pytest
from audit.nights import tables
from audit.site import Site, write_nights
from support.market import Market
from support.mongo import mongod
from support.sample import EXPECTED_RULES
from sync.stage import Stage, write_rules

NIGHTS = range(4)


@pytest.fixture(scope="session")
def mongo(tmp_path_factory):
    with mongod(tmp_path_factory.mktemp("mongo")) as server:
        yield server


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    market = Market(tmp_path_factory.mktemp("inputs"))
    for asset in tables(0):
        write_nights(market, asset, {night: tables(night)[asset] for night in NIGHTS})
    return market


@pytest.fixture(scope="session")
def first_night(inputs, mongo, tmp_path_factory):
    site = Site(inputs.fork(tmp_path_factory.mktemp("first_night")), mongo)
    site.run("run", 0, "--require-inputs").expect(0)
    return site


@pytest.fixture
def fresh(inputs, mongo, tmp_path):
    """The generated market with clean inputs for nights 0 to 3, on which nothing has run."""
    return Site(inputs.fork(tmp_path / "fresh"), mongo)


@pytest.fixture
def site(first_night, mongo, tmp_path):
    """The same after night 0 has run, but with an empty database."""
    return Site(first_night.market.fork(tmp_path / "site"), mongo)


@pytest.fixture
def live(site, first_night):
    """`site`, with the documents and the lease that night 0 left."""
    source = first_night.app.database
    for name in source.list_collection_names():
        source[name].aggregate([{"$out": {"db": site.app.database.name, "coll": name}}])
    yield site
    site.app.mongo.client.drop_database(site.app.database)


@pytest.fixture(scope="session")
def sample_with_rules(sample_market, tmp_path_factory):
    market = sample_market.fork(tmp_path_factory.mktemp("sample_with_rules"))
    write_rules(market, EXPECTED_RULES)
    return market


@pytest.fixture
def stage(sample_with_rules, mongo, tmp_path):
    """The small sample with rules that another engine stored, and an empty database."""
    return Stage(sample_with_rules.fork(tmp_path / "stage"), mongo, mongo.fresh_database().name)
