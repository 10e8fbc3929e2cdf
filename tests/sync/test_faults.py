"""Runs that are killed, cut off or failed by the server."""

import random
import signal

import pytest
from sync.model import assert_nothing_lost
from sync.proxy import WRITES, At, Drop, name
from sync.stage import IN_SCOPE, LAST_NIGHT, WANTED, fail_point

NO_MAJORITY = {"code": 64, "errmsg": "waiting for replication timed out", "errInfo": {"wtimeout": True}}


@pytest.mark.parametrize(("sig", "code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143)], ids=["SIGKILL", "SIGTERM"])
def test_a_run_killed_at_a_random_point_loses_nothing_and_the_next_converges(stage, version, sig, code):
    stage.reset()
    stage.sync()  # so that every later run finds the index, and sends the same commands
    stage.reset()
    sent = [name(command) for command in stage.commands()]
    chance = random.Random(f"{version} {sig.name}")
    writes = [nth for nth, command in enumerate(sent) if command in WRITES]
    others = [nth for nth in range(len(sent) - 1) if nth not in writes]

    def kill():
        stage.process.send_signal(sig)
        return chance.choice(list(Drop))

    for nth in chance.sample(writes, 3) + chance.sample(others, 2):
        before = stage.reset()
        stage.run_through(At(kill, nth=nth)).expect(code)
        assert_nothing_lost(before, stage.documents(), WANTED, IN_SCOPE)
        stage.expire_lease()
        stage.sync()


@pytest.mark.parametrize("drop", list(Drop), ids=lambda drop: f"{drop.value} lost")
@pytest.mark.parametrize("command", ["find", "findAndModify", "createIndexes", *WRITES])
def test_a_dropped_connection_is_ridden_out(stage, command, drop):
    before = stage.seed(LAST_NIGHT)
    stage.assert_synced(before, stage.run_through(At(lambda: drop, command), "--set", "mongo.lease_wait_seconds=0"))


@pytest.mark.parametrize("command", WRITES)
def test_a_write_concern_error_is_ridden_out(stage, command):
    before = stage.seed(LAST_NIGHT)
    with fail_point(stage.mongo.client, [command], {"times": 1}, writeConcernError=NO_MAJORITY) as wait_for_hit:
        result = stage.run()
        wait_for_hit()
    stage.assert_synced(before, result)


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        pytest.param("insert", {"writeConcernError": NO_MAJORITY}, id="no majority for inserts"),
        pytest.param("update", {"closeConnection": True}, id="updates cut off"),
    ],
)
def test_nothing_is_retired_unless_every_upsert_was_acknowledged(stage, command, fault):
    before = stage.seed(LAST_NIGHT)
    with fail_point(stage.mongo.client, [command], **fault):
        stage.run().expect(75)
    after = stage.documents()
    assert before.keys() <= after.keys()
    assert_nothing_lost(before, after, WANTED, IN_SCOPE)
    stage.sync("--set", "mongo.lease_wait_seconds=0")


def test_an_error_that_will_not_pass_is_exit_1_and_retires_nothing(stage):
    before = stage.seed(LAST_NIGHT)
    with fail_point(stage.mongo.client, ["insert"], errorCode=8):
        stage.run().expect(1)
    assert before.keys() <= stage.documents().keys()
