import fcntl
import socket

import pytest
from cluster.gate import shut_gate
from cluster.servers import ADDRESS, STATE
from cluster.site import new_site
from kubernetes.cluster import Cluster


def pytest_collection_modifyitems(items):
    # Last, so that no worker idles for long while it waits for the others to finish.
    items.sort(key=lambda item: item.get_closest_marker("alone") is not None)


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: disturbs the whole node, so no other test may run beside it")


@pytest.fixture(scope="session")
def cluster():
    # Anywhere else, that address may be somebody's real cluster.
    assert socket.gethostname() == "node" and (STATE / "fs").is_dir(), "run these with tests/run --cluster"
    return Cluster(STATE, f"https://{ADDRESS}")


@pytest.fixture
def site(cluster, tmp_path, request):
    with open(STATE / "tests.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH)
        with new_site(cluster, tmp_path) as made:
            yield made


@pytest.fixture
def market(site):
    return site.market()


@pytest.fixture
def gate(cluster):
    with shut_gate() as made:
        yield made
