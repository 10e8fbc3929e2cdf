import os
import signal

import pytest
from support.market import Market
from support.mongo import mongod
from support.process import clean_env

pytest.register_assert_rewrite("audit.site", "on_call.page", "sync.model", "sync.stage")


def pytest_configure():
    # The tests' own clients must not find the developer's credentials either.
    environment = clean_env({key: value for key, value in os.environ.items() if key == "FORECOURT_BINARY"})
    os.environ.clear()
    os.environ.update(environment)
    # Unwind as on Ctrl-C, so that fixtures stop their servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture(scope="session")
def sample_market(tmp_path_factory):
    """The sample, written once. Use `market`, or `fork` this in a fixture of wider scope."""
    return Market(tmp_path_factory.mktemp("sample")).fill()


@pytest.fixture(scope="module")
def mongo(tmp_path_factory):
    """A server for one file's tests."""
    with mongod(tmp_path_factory.mktemp("mongo")) as server:
        yield server


@pytest.fixture
def market(sample_market, tmp_path):
    """A test's own fork of the sample in `support/sample.py`."""
    return sample_market.fork(tmp_path / "market")
