import pytest
from support.mongo import mongod


@pytest.fixture(scope="session")
def on_call_mongo(tmp_path_factory):
    with mongod(tmp_path_factory.mktemp("mongo")) as server:
        yield server


@pytest.fixture
def live(market, on_call_mongo):
    """The market's collection in a database of its own, and the environment that reaches it."""
    database = on_call_mongo.fresh_database()
    market.config["mongo"]["database"] = database.name
    return database.dealer_rules, {"MONGO_PPM_URI_DEV": on_call_mongo.uri}
