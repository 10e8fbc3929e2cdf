"""The app and other runs act between a run's commands."""

import datetime as dt
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.market import finish
from support.process import HANG_SECONDS
from support.sample import DAY
from sync.model import MUST, MUST_NOT, OWNER, assert_includes, assert_nothing_lost, document, fields, key
from sync.proxy import WRITES, At, Drop, name
from sync.stage import D1, D2, IN_SCOPE, LAST_NIGHT, NEXT_DAY, NEXT_WANTED, WANTED, fail_point, guards

LEASE = f"{OWNER}/dealer_rules"


def write_count(stage):
    """How many writes a run sends to bring LAST_NIGHT up to date."""
    stage.reset()
    sent = [name(command) for command in stage.commands() if name(command) in WRITES]
    assert set(sent) == set(WRITES)
    return len(sent)


def test_a_document_locked_ahead_of_any_write_is_unchanged(stage):
    # One each that the plan inserts, updates, restamps and retires.
    targets = [key(D2, "CCC"), key(D1, "CCC"), key(D1, "AAA"), key(D1, "OLD")]
    edited = {}

    def lock():
        edited.update({at: stage.lock(at, rule="edited") for at in targets})

    for nth in range(write_count(stage)):
        before = stage.reset()
        result = stage.run_through(At(lock, *WRITES, nth=nth))
        stage.assert_synced(before | edited, result)
        assert nth > 0 or (result.json["skipped_locked"], result.json["retired"]) == (4, 1)


def test_a_duplicate_key_from_a_racing_insert_is_not_taken_for_a_lock(stage):
    before = stage.seed(LAST_NIGHT)
    raced = document(key(D2, "CCC"), MUST_NOT, without=["sync_owner", "sync_batch_id"], _id="raced")
    result = stage.run_through(At(lambda: stage.collection.insert_one(raced), "insert"))
    stage.assert_synced(before | {key(D2, "CCC"): raced}, result)
    assert result.json["skipped_locked"] == 1


@pytest.mark.parametrize("code", ["AAA", "CCC"], ids=["to be restamped", "to be updated"])
def test_a_wanted_document_deleted_after_the_plan_is_put_back(stage, code):
    before = stage.seed(LAST_NIGHT)
    result = stage.run_through(At(lambda: stage.collection.delete_one(fields(key(D1, code))), *WRITES))
    del before[key(D1, code)]
    stage.assert_synced(before, result)


def test_a_document_unlocked_after_the_plan_is_not_retired_if_it_is_wanted(stage):
    before = stage.seed(LAST_NIGHT)
    stage.run_through(At(lambda: stage.lock(key(D2, "AAA"), isDealerSet=False), *WRITES)).expect(0)
    assert stage.documents()[key(D2, "AAA")]["_id"] == before[key(D2, "AAA")]["_id"]


def test_a_document_that_another_owner_stamps_after_the_plan_is_not_retired(stage):
    before = stage.seed(LAST_NIGHT)
    stamp = {"sync_owner": "stellantis/ca"}
    claim = At(lambda: stage.collection.update_one(fields(key(D1, "OLD")), {"$set": stamp}), *WRITES)
    result = stage.run_through(claim)
    before[key(D1, "OLD")] |= stamp
    stage.assert_synced(before, result)


def test_three_runs_at_once_take_turns(stage):
    before = stage.seed(LAST_NIGHT)
    results = [finish(process).expect(0) for process in [stage.start() for _ in range(3)]]
    batch = stage.documents()[key(D1, "AAA")]["sync_batch_id"]
    [last] = (result for result in results if result.json["sync_batch_id"] == batch)
    stage.assert_synced(before, last)
    assert [sum(result.json[count] for result in results) for count in ("inserted", "updated", "retired")] == [2, 1, 2]


def test_of_two_days_at_once_the_newer_stays(stage, later):
    stage.seed(LAST_NIGHT)
    older, newer = stage.start(), later.start(day=NEXT_DAY)
    assert finish(older).code in (0, 4)
    finish(newer).expect(0)
    assert_includes(stage.verdicts(), NEXT_WANTED)


def test_a_plan_that_a_newer_run_overtook_is_decided_again(stage, later):
    stage.seed(LAST_NIGHT)
    left = {}

    def overtake():
        later.sync(day=NEXT_DAY, wanted=NEXT_WANTED)
        left.update(stage.documents())

    assert guards(stage.run_through(At(overtake, "findAndModify"))) == ["older_partition"]
    assert stage.documents() == left


def test_a_held_lease_is_exit_75_with_nothing_written_and_stops_no_dry_run(stage, later):
    before = stage.seed(LAST_NIGHT)

    def compete():
        held = stage.documents()
        later.run("--set", "mongo.lease_wait_seconds=0", day=NEXT_DAY).expect(75, "lease")
        later.run("--dry-run", day=NEXT_DAY).expect(0)
        assert stage.documents() == held

    stage.assert_synced(before, stage.run_through(At(compete, *WRITES)))


def test_the_lease_of_a_run_that_died_is_waited_out(stage):
    stage.sync()
    soon = dt.datetime.now(dt.UTC) + dt.timedelta(seconds=1)
    stage.database.forecourt_sync.update_one({"_id": LEASE}, {"$set": {"holder": "dead", "expires_at": soon}})
    stage.sync()
    assert dt.datetime.now(dt.UTC) >= soon


def test_a_finished_run_frees_the_lease_and_records_its_day(stage):
    stage.market.config["mongo"] |= {"lease_seconds": 600, "lease_wait_seconds": 0}
    stage.sync()
    assert stage.database.forecourt_sync.find_one({"_id": LEASE})["partition"] == str(DAY)
    stage.sync()


def test_a_run_that_outlasts_the_lease_term_keeps_its_lease(stage):
    before = stage.seed(LAST_NIGHT)
    with fail_point(stage.mongo.client, ["insert"], {"times": 1}, blockConnection=True, blockTimeMS=4000):
        result = stage.run("--set", "mongo.lease_seconds=3")
    stage.assert_synced(before, result)


def test_another_markets_lease_is_no_obstacle(stage):
    theirs = {"_id": "stellantis/ca/dealer_rules", "holder": "x", "expires_at": dt.datetime(2999, 1, 1)}
    stage.database.forecourt_sync.insert_one(theirs)
    stage.sync("--set", "mongo.lease_wait_seconds=0")
    assert stage.database.forecourt_sync.find_one({"_id": theirs["_id"]}) == theirs


@pytest.mark.parametrize("restamp", [True, False], ids=["restamping", "not restamping"])
def test_a_run_stalled_at_any_write_removes_nothing_that_a_newer_run_wants(stage, later, restamp):
    stage.settings["restamp_unchanged"] = later.settings["restamp_unchanged"] = restamp
    left = {}

    def overtake():
        stage.expire_lease()
        later.sync(day=NEXT_DAY, wanted=NEXT_WANTED, after_unfinished=True)
        left.clear()
        left.update(stage.documents())

    for nth in range(write_count(stage)):
        stage.reset()
        stage.run_through(At(overtake, *WRITES, nth=nth)).expect(75, "lease")
        after = stage.documents()
        assert_nothing_lost(left, after, NEXT_WANTED, IN_SCOPE)
        assert_includes(after, {at: left[at] for at in NEXT_WANTED})
        assert stage.database.forecourt_sync.find_one({"_id": LEASE})["partition"] == str(NEXT_DAY)
    later.sync(day=NEXT_DAY, wanted=NEXT_WANTED)


def test_a_stalled_update_cannot_flip_a_rule_that_the_newer_run_found_right(stage, later):
    # The stalled run wants CCC flipped, and the newer one wants it as it is.
    stage.settings["restamp_unchanged"] = later.settings["restamp_unchanged"] = False
    stage.seed(document(at, rule) for at, rule in (WANTED | {key(D1, "CCC"): MUST}).items())

    def overtake():
        stage.expire_lease()
        later.run(day=NEXT_DAY).expect(0)

    stage.run_through(At(overtake, "update")).expect(75, "lease")
    assert stage.verdicts() == NEXT_WANTED
    # The newer run finished, so the next has no need to restamp.
    before = stage.documents()
    later.run(day=NEXT_DAY).expect(0)
    assert stage.documents() == before


def test_a_stalled_write_that_lands_between_a_newer_runs_plan_and_its_writes_is_put_right(stage, later):
    stalled, planned = threading.Event(), threading.Event()

    def stall():
        stage.expire_lease()
        stalled.set()
        assert planned.wait(HANG_SECONDS)
        # This write is its last, so that no later one gives it away.
        stage.process.kill()
        return Drop.REPLY

    def let_it_land():
        planned.set()
        older.result()

    for nth in range(write_count(stage)):
        stage.reset()
        stalled.clear()
        planned.clear()
        with ThreadPoolExecutor() as pool:
            older = pool.submit(stage.run_through, At(stall, *WRITES, nth=nth))
            assert stalled.wait(HANG_SECONDS)
            later.run_through(At(let_it_land, *WRITES), day=NEXT_DAY).expect(0)
        assert_includes(stage.verdicts(), NEXT_WANTED)


def test_a_lease_that_was_renewed_just_as_it_seemed_to_lapse_is_not_taken(stage):
    before, leases = stage.seed(LAST_NIGHT), stage.database.forecourt_sync
    leases.insert_one({"_id": LEASE, "holder": "slow", "generation": 1, "expires_at": dt.datetime(2000, 1, 1)})
    renew = At(lambda: leases.update_one({}, {"$set": {"expires_at": dt.datetime(2999, 1, 1)}}), "findAndModify")
    stage.run_through(renew, "--set", "mongo.lease_wait_seconds=0").expect(75, "slow")
    assert stage.documents() == before


def test_a_stalled_holders_lease_lapses_by_itself(stage, later):
    stage.market.config["mongo"]["lease_seconds"] = 2
    stage.seed(LAST_NIGHT)
    overtake = At(lambda: later.sync(day=NEXT_DAY, wanted=NEXT_WANTED), "delete")
    stage.run_through(overtake).expect(75, "lease")
    assert_includes(stage.verdicts(), NEXT_WANTED)


def test_a_wanted_document_that_a_dead_run_marked_for_retirement_is_rewritten_even_without_restamping(stage):
    stage.settings["restamp_unchanged"] = False
    stage.seed([document(key(D1, code), MUST, sync_batch_id="retiring:dead") for code in ("AAA", "OLD")])
    batch = stage.sync().json["sync_batch_id"]
    assert stage.verdicts() == WANTED
    assert stage.collection.distinct("sync_batch_id") == [batch]
