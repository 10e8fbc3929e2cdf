"""A sync through mongos, on a collection that is spread over two shards."""

import pytest
from pymongo.errors import OperationFailure
from support.mongo import sharded_cluster
from sync.model import KEY
from sync.proxy import WRITES
from sync.stage import D1, D2, LAST_NIGHT, LAST_NIGHT_COUNTS, NEXT_DAY, NEXT_WANTED, Stage, counts, fail_point

# FailedToSatisfyReadPreference: what mongos says while a shard has no primary.
NO_PRIMARY = 133


@pytest.fixture(scope="module")
def mongo(tmp_path_factory):
    with sharded_cluster(tmp_path_factory.mktemp("sharded")) as cluster:
        yield cluster


class ShardedStage(Stage):
    def everything(self):
        """Shards answer in any order."""
        collections = super().everything().items()
        return {name: (sorted(found, key=lambda each: each["_id"]), indexes) for name, (found, indexes) in collections}


@pytest.fixture
def stage(stage):
    return ShardedStage(stage.market, stage.mongo, stage.database.name)


def shard(stage, key):
    admin = stage.mongo.client.admin
    admin.command("enableSharding", stage.database.name, primaryShard="config")
    admin.command("shardCollection", stage.collection.full_name, key=key)


def spread(stage):
    """Puts D1's documents on the second shard."""
    shard(stage, {"dealer_id": 1})
    stage.mongo.client.admin.command("moveRange", stage.collection.full_name, min={"dealer_id": D1}, toShard="second")


def test_two_nights_sync_across_two_shards(stage, later):
    spread(stage)
    stage.seed(LAST_NIGHT)
    assert counts(stage.run_without_writing(0, "--dry-run")) == LAST_NIGHT_COUNTS
    stage.sync()
    later.sync(day=NEXT_DAY, wanted=NEXT_WANTED)
    for name, dealer, elsewhere in (("second", D1, D2), ("config", D2, D1)):
        part = stage.mongo.shards[name][stage.database.name][stage.collection.name]
        assert dealer in part.distinct("dealer_id") and elsewhere not in part.distinct("dealer_id")
        assert [tuple(index["key"]) for index in part.list_indexes() if index.get("unique")] == [tuple(KEY)]


@pytest.mark.parametrize("key", [{"dealer_id": "hashed"}, {"dealer_id": 1, "model_key": 1}], ids=["hashed", "two"])
def test_any_shard_key_that_the_unique_index_starts_with_will_do(stage, key):
    shard(stage, key)
    stage.seed(LAST_NIGHT)
    stage.run_without_writing(0, "--dry-run")
    assert counts(stage.sync()) == LAST_NIGHT_COUNTS


@pytest.mark.parametrize("key", [{"_id": "hashed"}, {"region": 1}], ids=["_id", "region"])
def test_a_shard_key_that_rules_out_the_unique_index_is_explained(stage, key):
    shard(stage, key)
    stage.seed(LAST_NIGHT)
    with pytest.raises(OperationFailure, match="unique"):
        stage.collection.create_index(list(KEY), unique=True)
    for args in (["--dry-run"], []):
        stage.run_without_writing(2, *args).expect(2, "shard", "unique", "dealer_id", *key)


@pytest.mark.parametrize("command", ["listIndexes", "find", "findAndModify", "createIndexes", *WRITES])
def test_a_command_that_finds_a_shard_without_a_primary_is_retried(stage, command):
    shard(stage, {"dealer_id": 1})
    before = stage.seed(LAST_NIGHT)
    # Twice, because the driver itself may retry once.
    with fail_point(stage.mongo.client, [command], {"times": 2}, errorCode=NO_PRIMARY) as wait_for_hit:
        result = stage.run()
        wait_for_hit()
    stage.assert_synced(before, result)


def test_a_batch_that_one_shard_takes_and_the_other_cannot_is_retried(stage):
    """mongos reports this for each document, in a reply that is otherwise a success."""
    spread(stage)
    before = stage.seed(LAST_NIGHT)
    fault = {"errorCode": NO_PRIMARY, "failInternalCommands": True, "namespace": stage.collection.full_name}
    with fail_point(stage.mongo.shards["second"], ["insert"], {"times": 2}, **fault) as wait_for_hit:
        result = stage.run()
        wait_for_hit()
    stage.assert_synced(before, result)
