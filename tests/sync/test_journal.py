"""The journal, as PyIceberg reads it, against what became of the collection."""

import datetime as dt
import json
from collections import Counter

import pyarrow as pa
import pytest
from on_call.page import Page
from support.sample import DAY, DEALERS, HISTORY
from sync.model import COUNTS, MUST, MUST_NOT, OWNER, document, key
from sync.proxy import WRITES, At
from sync.stage import (
    D1,
    D2,
    LAST_NIGHT,
    LAST_NIGHT_COUNTS,
    NEXT_DAY,
    NEXT_WANTED,
    WANTED,
    counts,
    fail_point,
    guards,
)

JOURNAL = "acceptance/sync_journal"
OF_SYNC = ("finished_at", "sync_batch_id", "name", "collection", "outcome")
OF_CHANGE = ("change", "oem_id", "model_key", "attribute_code", "before", "after")
UNAUTHORIZED = 13
LACKS = "the journal lacks this sync"

LAST_NIGHT_CHANGES = Counter(
    [
        ("insert", D1, "JL_SPORT", "DDD", None, MUST),
        ("insert", D2, "DT_LARAMIE", "CCC", None, MUST),
        ("update", D1, "DT_LARAMIE", "CCC", MUST, MUST_NOT),
        ("retire", D1, "DT_LARAMIE", "OLD", MUST, None),
        ("retire", D2, "DT_LARAMIE", "OLD", MUST_NOT, None),
    ]
)


@pytest.fixture
def version():
    """The journal does not depend on the server's."""
    return "mongo8"


def journal(stage, day=DAY):
    """Each sync of the day, in order: its ending, and its changes."""
    rows = stage.market.read(JOURNAL, day)
    endings = sorted((row for row in rows if row["change"] is None), key=lambda row: row["finished_at"])
    syncs = []
    for ending in endings:
        own = [row for row in rows if row["change"] and all(row[name] == ending[name] for name in OF_SYNC)]
        syncs.append((ending, Counter(tuple(row[name] for name in OF_CHANGE) for row in own)))
    assert sum(1 + changes.total() for _, changes in syncs) == len(rows), "a change belongs to no sync"
    return syncs


def difference(before, after):
    """The changes between two sets of verdicts, as the journal should have them."""
    changes = Counter()
    for at in before.keys() | after.keys():
        if before.get(at) != after.get(at):
            change = "insert" if at not in before else "retire" if at not in after else "update"
            changes[change, at[0], at[1], at[3], before.get(at), after.get(at)] += 1
    return changes


def warnings(result):
    """They are in the JSON, or else on stderr if the run has no result."""
    return "\n".join(result.json["warnings"]) if result.stdout else result.stderr


def crowd(stage):
    """So many documents to retire that a guard refuses."""
    stage.seed(LAST_NIGHT + [document(key(D1, f"X{n}")) for n in range(2000)])


def report(stage, *args, **options):
    """With no MongoDB URI."""
    output = stage.market.folder / "page.html"
    return stage.market.run("report", "--output", output, *args, **options).expect().json, Page(output)


def test_a_sync_records_its_ending_and_each_change(stage):
    stage.seed(LAST_NIGHT)
    before, started = stage.verdicts(), dt.datetime.now(dt.UTC)
    result = stage.sync()
    [(ending, changes)] = journal(stage)
    assert changes == difference(before, stage.verdicts()) == LAST_NIGHT_CHANGES
    assert started <= dt.datetime.fromisoformat(ending.pop("finished_at")) <= dt.datetime.now(dt.UTC)
    tally = json.loads(ending.pop("tally"))
    assert {name: tally[name] for name in COUNTS} == LAST_NIGHT_COUNTS
    assert ending == dict.fromkeys(OF_CHANGE) | {
        "sync_batch_id": result.json["sync_batch_id"],
        "name": result.json["syncs"][0]["name"],
        "collection": "dealer_rules",
        "outcome": "applied",
        "reason": None,
        "partition_date": DAY,
    }


def test_later_syncs_of_a_day_are_appended(stage):
    first = stage.sync()
    stage.collection.update_one({"dealer_id": D2, "attribute_code": "BBB"}, {"$set": {"rule": "maybe"}})
    second, third = stage.sync(), stage.sync()
    assert [(ending["sync_batch_id"], changes) for ending, changes in journal(stage)] == [
        (first.json["sync_batch_id"], difference({}, WANTED)),
        (second.json["sync_batch_id"], Counter([("update", D2, "DT_LARAMIE", "BBB", '"maybe"', MUST)])),
        (third.json["sync_batch_id"], Counter()),
    ]
    assert [each.summary.operation.value for each in stage.market.table(JOURNAL).snapshots()] == ["append"] * 3


@pytest.mark.parametrize(
    "target",
    [key(D2, "CCC"), key(D1, "CCC"), key(D1, "AAA"), key(D1, "OLD")],
    ids=["to be inserted", "to be updated", "to be restamped", "to be retired"],
)
def test_dealers_that_are_planned_again_list_what_landed_once(stage, target):
    stage.seed(LAST_NIGHT)
    before = stage.verdicts() | {target: "edited"}
    result = stage.run_through(At(lambda: stage.lock(target, rule="edited"), *WRITES)).expect(0)
    [(ending, changes)] = journal(stage)
    assert changes == difference(before, stage.verdicts())
    assert {name: json.loads(ending["tally"])[name] for name in COUNTS} == counts(result)


def test_a_refusal_is_recorded_with_its_reason_and_shown_without_the_server(stage):
    crowd(stage)
    before = stage.market.footprint()
    result = stage.run_without_writing(4)
    assert guards(result) and stage.market.footprint() == before
    [(ending, changes)] = journal(stage)
    assert (ending["outcome"], changes) == ("refused", Counter())
    assert json.loads(ending["tally"])["retired"] == 2002
    assert "2,002" in ending["reason"]

    answer, page = report(stage)
    assert [each["message"] for each in answer["refusals"] if each["step"] == "mongo-sync"] == [ending["reason"]]
    assert ending["reason"] in page.text

    stage.reset()
    stage.sync()
    answer, _ = report(stage)
    assert [each["outcome"] for each in answer["journal"]] == ["refused", "applied"]
    assert "mongo-sync" not in [each["step"] for each in answer["refusals"]]


def test_a_sync_that_a_newer_one_overtook_is_recorded_as_refused(stage, later):
    stage.seed(LAST_NIGHT)
    overtake = At(lambda: later.sync(day=NEXT_DAY, wanted=NEXT_WANTED), "findAndModify")
    assert guards(stage.run_through(overtake)) == ["older_partition"]
    [(ending, changes)] = journal(stage)
    assert (ending["outcome"], changes) == ("refused", Counter())
    assert str(NEXT_DAY) in ending["reason"]


def test_a_late_input_is_recorded_as_a_failure_with_no_plan(stage):
    stage.run_without_writing(5, day=NEXT_DAY)
    [(ending, changes)] = journal(stage, NEXT_DAY)
    assert (ending["outcome"], ending["sync_batch_id"], ending["tally"], changes) == ("failed", None, None, Counter())
    assert str(NEXT_DAY) in ending["reason"]


def test_a_failure_half_way_lists_what_was_planned(stage):
    stage.seed(LAST_NIGHT)
    before = stage.verdicts()
    with fail_point(stage.mongo.client, ["delete"], errorCode=UNAUTHORIZED):
        stage.run().expect(1)
    [(ending, changes)] = journal(stage)
    assert (ending["outcome"], changes) == ("failed", LAST_NIGHT_CHANGES)
    assert "dealer_rules" in ending["reason"]
    half_way = stage.verdicts()
    assert Counter() < difference(before, half_way) < changes
    explained = stage.market.run("explain", f"--dealer={D1}", json=False).expect().stdout
    assert explained.count("perhaps: that sync failed") == 3

    stage.sync(after_unfinished=True)
    assert journal(stage)[1][1] == difference(half_way, stage.verdicts())


def test_a_sync_that_never_got_the_lease_lists_no_change(stage):
    stage.seed(LAST_NIGHT)
    held = {"_id": f"{OWNER}/dealer_rules", "holder": "slow", "generation": 1, "expires_at": dt.datetime(2999, 1, 1)}
    stage.database.forecourt_sync.insert_one(held)
    stage.run("--set=mongo.lease_wait_seconds=0").expect(75, "lease")
    [(ending, changes)] = journal(stage)
    assert (ending["outcome"], changes) == ("failed", Counter())
    assert "lease" in ending["reason"]


def test_dry_runs_and_bad_input_leave_no_line(stage):
    stage.run("--dry-run").expect(0)
    stage.run("--dry-run", day=NEXT_DAY).expect(5)
    crowd(stage)
    stage.run("--dry-run").expect(4)
    stage.run(f"--set=tables.{DEALERS}.identifier=no.such_table").expect(2, "such_table")
    assert not stage.market.exists(JOURNAL)


@pytest.mark.parametrize(
    ("settings", "kept"),
    [({"journal": False}, False), ({"history": False}, False), ({"history": False, "journal": True}, True)],
)
def test_the_setting_follows_history_unless_it_is_given(stage, settings, kept):
    stage.market.config |= settings
    stage.sync()
    assert (stage.market.exists(JOURNAL), stage.market.exists(HISTORY)) == (kept, settings.get("history", True))
    answer, _ = report(stage)
    assert (len(answer["journal"]), len(answer["syncs"])) == (kept, settings.get("history", True))


def test_an_unwritable_journal_only_warns(stage):
    stage.market.write(JOURNAL, pa.table({"other": ["column"]}))
    snapshot = stage.market.table(JOURNAL).current_snapshot()
    crowd(stage)
    assert LACKS in warnings(stage.run_without_writing(4))
    assert LACKS in warnings(stage.run_without_writing(5, day=NEXT_DAY))
    stage.reset()
    assert LACKS in warnings(stage.sync())
    assert stage.market.table(JOURNAL).current_snapshot() == snapshot


def test_a_journal_that_cannot_be_read_does_not_hide_the_other_answers(stage):
    stage.market.write(JOURNAL, pa.table({"other": ["column"]}))
    stage.sync()
    answer, _ = report(stage)
    assert (answer["journal"], len(answer["syncs"])) == ([], 1)
    explained = stage.market.run("explain", f"--dealer={D1}").expect()
    assert explained.json["synced"] == [] and "journal" in warnings(explained)


def test_a_branch_needs_a_journal_of_its_own(stage):
    stage.sync()
    with stage.market.table(JOURNAL).transaction() as change:
        change.set_properties({"forecourt.deployment": "prod"})
    assert LACKS in warnings(stage.sync())
    stage.market.config["tables"] = {JOURNAL: {"identifier": "scratch.sync_journal"}}
    assert LACKS not in warnings(stage.sync())
    assert len(journal(stage)) == len(stage.market.catalog.load_table("scratch.sync_journal").scan().to_arrow()) == 1


def test_explain_lists_a_dealers_own_changes_newest_first(later):
    later.seed(LAST_NIGHT)
    later.sync("--allow-older")
    later.sync(day=NEXT_DAY, wanted=NEXT_WANTED)

    def synced(*args):
        found = later.market.run("explain", f"--dealer={D2}", *args, day=NEXT_DAY).expect().json["synced"]
        return [tuple(each[name] for name in ("partition", "change", "attribute_code", "from", "to")) for each in found]

    assert synced() == [
        (str(NEXT_DAY), "update", "BBB", MUST, MUST_NOT),
        (str(NEXT_DAY), "update", "CCC", MUST, MUST_NOT),
        (str(NEXT_DAY), "insert", "OLD", None, MUST_NOT),
        (str(DAY), "insert", "CCC", None, MUST),
        (str(DAY), "retire", "OLD", MUST_NOT, None),
    ]
    answer, page = report(later, day=NEXT_DAY)
    assert [(each["partition"], each["tally"]["retired"]) for each in answer["journal"]] == [
        (str(DAY), 2),
        (str(NEXT_DAY), 2),
    ]
    assert [each["partition"] for each in answer["syncs"]] == [str(NEXT_DAY)]
    assert "the latest syncs" in page.text


def test_maintain_drops_days_for_their_age_alone(stage):
    stage.sync()
    stage.run(day=NEXT_DAY).expect(5)

    def days_after(age, *args):
        stage.market.run("maintain", *args, day=DAY + dt.timedelta(days=age)).expect()
        return set(stage.market.table(JOURNAL).scan().to_arrow()["partition_date"].to_pylist())

    assert days_after(90, f"--drop-day={DAY}", "--set=maintain.keep_days=1") == {DAY, NEXT_DAY}
    assert days_after(91, "--set=maintain.journal_days=91") == {DAY, NEXT_DAY}
    assert days_after(91) == {NEXT_DAY}
    assert days_after(400) == {NEXT_DAY}


def test_prod_replaces_a_day_that_a_branch_journalled_and_then_adds_to_it(stage):
    stage.sync()
    prod = {"MONGO_PPM_URI": stage.mongo.uri}
    stage.market.config["deployment"] = "prod"
    codes = [stage.market.run("mongo-sync", env=prod).code for _ in range(2)]
    assert codes == [0, 0]
    shown = stage.market.run("report").expect(0).json["journal"]
    assert [ending["outcome"] for ending in shown] == ["applied", "applied"]
    assert len(journal(stage)) == 2
