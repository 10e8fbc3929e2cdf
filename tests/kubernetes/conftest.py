import pytest
from kubernetes.chart import example
from kubernetes.cluster import control_plane


@pytest.fixture
def values():
    """A market with three steps, no op_tags and nothing but `config`."""
    return {"config": example("stellantis-us-branch")["config"]}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as started:
        yield started
