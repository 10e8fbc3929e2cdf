"""An old server, and a replica set that changes its primary."""

import pytest
from pymongo import MongoClient
from support.market import finish
from support.mongo import replica_set
from sync.stage import LAST_NIGHT, NEXT_DAY, NEXT_WANTED, Stage, fail_point


@pytest.mark.parametrize("version", ["mongo6"])
def test_two_nights_sync_on_mongodb_6(stage, later):
    assert stage.mongo.client.server_info()["version"].startswith("6.0.")
    stage.seed(LAST_NIGHT)
    stage.sync()
    later.sync(day=NEXT_DAY, wanted=NEXT_WANTED)


def test_a_run_follows_the_primary_when_it_steps_down(one_day, version, tmp_path):
    with replica_set(tmp_path / "set", version, members=2) as mongo:
        stage = Stage(one_day.fork(tmp_path / "market"), mongo, "ppm")
        before = stage.seed(LAST_NIGHT)
        first = mongo.client.primary
        with MongoClient(*first, directConnection=True) as primary:
            with fail_point(primary, ["update"], {"times": 1}, blockConnection=True, blockTimeMS=2000) as wait_for_hit:
                # Reads must come from the primary, whatever the URI prefers.
                run = stage.start(uri=f"{mongo.uri}&readPreference=secondary")
                wait_for_hit()
                primary.admin.command("replSetStepDown", 60)
            result = finish(run)
        stage.assert_synced(before, result)
        assert mongo.client.primary != first
