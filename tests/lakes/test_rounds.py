"""A step waits for S3 as few times as it can: it asks for nothing twice, and for unrelated files at once."""

import threading
from collections import Counter

import pytest
from lakes.proxy import Answer
from support.sample import HISTORY, RULES

JOURNAL = "acceptance/sync_journal"
OUTPUTS = {"coverage-check": HISTORY, "dealer-rules": RULES, "mongo-sync": JOURNAL}

pytestmark = pytest.mark.parametrize("lake", ["sqlite", "rest"], indirect=True)


@pytest.fixture
def run(lake, mongo):
    """Runs a step on a lake that has had one night."""
    lake.config["mongo"]["database"] = mongo.fresh_database().name
    lake.config["tables"][JOURNAL] = {"identifier": f"{lake.outputs}.journal"}
    env = {"MONGO_PPM_URI_DEV": mongo.uri}
    lake.run("run", env=env).expect(0)
    lake.storage.requests.clear()
    return lambda step: lake.run(step, env=env).expect(0)


def meet(lake, *kinds):
    """Serves the first request of each kind only once there is one of every kind. Returns whether they met."""
    waiting, together = set(), threading.Event()

    def handle(request):
        if own := {kind for kind in kinds if kind(request)} - waiting:
            waiting.update(own)
            if len(waiting) == len(kinds):
                together.set()
            if not together.wait(20):
                return Answer(403)
        return lake.storage.forward(request)

    lake.storage.handle = handle
    return together


@pytest.mark.parametrize("step", OUTPUTS)
def test_no_metadata_is_fetched_twice(lake, run, step):
    run(step)
    reads = Counter(each.path for each in lake.storage.requests if each.method == "GET" and "/metadata/" in each.path)
    assert set(reads.values()) == {1}


@pytest.mark.parametrize("step", OUTPUTS)
def test_the_output_table_is_looked_up_beside_the_inputs(lake, run, step):
    output = lake.table(OUTPUTS[step]).current_snapshot().manifest_list
    met = meet(lake, lambda it: output.endswith(it.path), lambda it: "models/metadata/snap-" in it.path)
    run(step)
    assert met.is_set()


@pytest.mark.parametrize("step", OUTPUTS)
def test_the_data_and_the_manifests_and_their_list_are_stored_at_once(lake, run, step):
    def put(suffix, is_list=False):
        return lambda it: it.method == "PUT" and it.path.endswith(suffix) and ("/snap-" in it.path) == is_list

    met = meet(lake, put(".parquet"), put(".avro"), put(".avro", is_list=True))
    assert "denied" not in run(step).stdout
    assert met.is_set()


def test_a_commit_waits_for_its_data(lake, run):
    before = lake.table(RULES).metadata_location
    refused = lambda it: it.method == "PUT" and it.path.endswith(".parquet")  # noqa: E731
    lake.storage.handle = lambda request: Answer(403) if refused(request) else lake.storage.forward(request)
    lake.run("dealer-rules").expect(2, "denied access")
    assert lake.table(RULES).metadata_location == before
