import functools
from contextlib import ExitStack

import pytest
from support.mongo import mongod
from support.sample import DEALERS, EXPECTED_RULES, INVENTORY, MODELS, SAMPLE
from sync.stage import NEXT_DAY, NEXT_RULES, Stage, write_rules


@pytest.fixture(scope="session")
def standalone(tmp_path_factory):
    """Starts each version's server on first use, and keeps it."""
    with ExitStack() as stack:
        yield functools.cache(lambda env: stack.enter_context(mongod(tmp_path_factory.mktemp(env), env)))


@pytest.fixture(params=["mongo7", "mongo8"])
def version(request):
    return request.param


@pytest.fixture
def mongo(standalone, version):
    return standalone(version)


@pytest.fixture(scope="session")
def one_day(sample_market, tmp_path_factory):
    market = sample_market.fork(tmp_path_factory.mktemp("one_day"))
    write_rules(market, EXPECTED_RULES)
    return market


@pytest.fixture(scope="session")
def two_days(one_day, tmp_path_factory):
    market = one_day.fork(tmp_path_factory.mktemp("two_days"))
    for asset in (DEALERS, MODELS, INVENTORY):
        market.write(asset, SAMPLE[asset], NEXT_DAY)
    write_rules(market, NEXT_RULES, NEXT_DAY)
    return market


@pytest.fixture
def stage(one_day, mongo, tmp_path):
    """The sample with its rules, and an empty database."""
    database = mongo.fresh_database().name
    yield Stage(one_day.fork(tmp_path / "market"), mongo, database)
    mongo.client.drop_database(database)


@pytest.fixture
def later(two_days, stage, tmp_path):
    """The same database, seen from a catalog in which the next day has arrived."""
    return Stage(two_days.fork(tmp_path / "later"), stage.mongo, stage.database.name)
