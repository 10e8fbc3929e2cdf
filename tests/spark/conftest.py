import pytest
from lakes.conftest import plain  # noqa: F401
from spark.engine import Spark, spark_session


@pytest.fixture(scope="session")
def shared_spark(tmp_path_factory):
    with spark_session(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture
def spark(shared_spark, market):
    """Spark on the test's market, which is prod, so that it may write the tables that Spark creates."""
    market.config["deployment"] = "prod"
    return Spark(shared_spark, market)
