"""Every build reads what the first release stored, and carries on from it. `make.py` tells the market's story."""

import datetime as dt
from pathlib import Path

import pytest
from stored.archive import DAYS, unpack
from support.sample import CANDIDATES, HISTORY, INVENTORY, RULES, candidates

FIRST, SECOND, LAST = DAYS
TONIGHT = LAST + dt.timedelta(1)
MUST, MUST_NOT = "must_have", "must_not_have"
COUNTS = ("inserted", "updated", "unchanged", "skipped_locked", "retired")

LAST_RULES = {
    ("d1", "b1", "PAINT_COLOR", "RED"): MUST,
    ("d1", "b1", "PAINT_COLOR", "BLUE"): MUST_NOT,
    ("d1", "b1", "OPTION_CODE", "AAA"): MUST,
    ("d1", "b1", "OPTION_CODE", "BBB"): MUST,
    ("d1", "b1", "OPTION_CODE", "CCC"): MUST_NOT,
    ("d1", "b2", "OPTION_CODE", "DDD"): MUST,
    ("d2", "b1", "OPTION_CODE", "AAA"): MUST,
    ("d2", "b1", "OPTION_CODE", "CCC"): MUST,
}


@pytest.fixture
def database(mongo):
    return mongo.fresh_database()


@pytest.fixture
def market(database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return unpack(Path(__file__).parent / "v1", tmp_path, database)


@pytest.fixture
def ask(market, mongo):
    return lambda *args, day=LAST, code=0: (
        market.run(*args, day=day, env={"MONGO_PPM_URI": mongo.uri}).expect(code).json
    )


def pick(found, *keys):
    return tuple(found[key] for key in keys)


def test_the_report_has_every_stored_day_and_the_last_sync(ask, database):
    report = ask("report")
    have, floor = ([pick(day, "passed", "models_below_floor") for day in check["days"]] for check in report["checks"])
    assert (have, floor) == ([(True, 0), (False, 1), (False, 1)], [(True, 0), (False, 1), (False, 2)])
    assert [pick(row, "model_id", "candidates", "floor", "reason", "new") for row in report["models"]] == [
        ("m2", 0, 5, "stocked_zero", False),
        ("m1", 9, 10, "thin", True),
    ]
    assert [pick(day, "partition", MUST, MUST_NOT, "churn") for day in report["rules"]] == [
        (str(FIRST), 6, 3, None),
        (str(SECOND), 6, 3, {"added": 0, "flipped": 0, "dropped": 0}),
        (str(LAST), 6, 2, {"added": 0, "flipped": 1, "dropped": 1}),
    ]
    (sync,) = report["syncs"]
    assert pick(sync, "partition", *COUNTS) == (str(LAST), 0, 1, 4, 1, 1)
    assert database.dealer_rules.distinct("sync_batch_id", {"isDealerSet": False}) == [sync["sync_batch_id"]]


def test_explain_gives_the_stored_grade_the_override_and_the_lock(ask):
    assert pick(ask("explain", "--model=m1"), "candidates", "floor", "reason") == (9, 10, "thin")
    pinned = ask("explain", "--dealer=44394", "--model=DT_LARAMIE", "--code=BBB")
    assert pick(pinned, "rule", "source", "demand_rate") == (MUST, "override", 0.4)
    locked = ask("explain", "--dealer=01007", "--model=DT_LARAMIE", "--code=CCC")
    assert (locked["rule"], pick(locked["documents"][0], "locked", "rule")) == (MUST, (True, MUST_NOT))


def test_a_dry_run_of_each_day_infers_the_stored_rules(market, ask):
    assert market.verdicts(LAST) == LAST_RULES
    for day, rules in {FIRST: 9, SECOND: 9, LAST: 8}.items():
        changes = ask("dealer-rules", "--dry-run", day=day)["changes"]
        assert pick(changes, "added", "flipped", "dropped", "unchanged") == (0, 0, 0, rules)


def test_a_dry_run_of_the_checks_compares_with_the_stored_history(ask):
    checks = ask("coverage-check", "--dry-run")["checks"]
    assert [pick(check["since_previous"], "partition", "new", "continuing", "resolved") for check in checks] == [
        (str(SECOND), [], ["m2"], []),
        (str(SECOND), ["m1"], ["m2"], []),
    ]


def test_a_dry_run_of_the_sync_finds_nothing_to_change(ask):
    assert pick(ask("mongo-sync", "--dry-run"), *COUNTS) == (0, 0, 5, 1, 0)


def test_validate_finds_nothing_wrong(ask):
    # The stored settings also list ACCESSORY, which no model has.
    findings = ask("validate", "--set=coverage-check.mutually_inclusive_attribute_types=[PACKAGE]")["findings"]
    assert {finding["level"] for finding in findings} <= {"ok", "note"}


def test_the_stored_lease_still_says_which_day_was_synced(market, ask):
    market.table(RULES).delete(f"partition_date = '{LAST}'")
    (sync,) = ask("mongo-sync", day=SECOND, code=4)["syncs"]
    assert [refusal["guard"] for refusal in sync["refusals"]] == ["older_partition"]


@pytest.mark.parametrize("step", ["coverage-check", "dealer-rules"])
def test_the_stored_tables_still_belong_to_prod(market, step):
    market.refuses(4, step, "--set=deployment=branch", day=LAST, saying=["prod"])


def test_a_night_on_top_leaves_the_earlier_days_and_the_lock_as_they_were(market, ask, database):
    # Tonight's inputs are the first night's, but that m2 is still without candidates.
    for namespace, name in market.catalog.list_tables(market.namespace):
        if f"{namespace}.{name}" not in map(market.identifier, (RULES, HISTORY)):
            rows = market.table(name).scan(f"partition_date = '{FIRST}'").to_arrow()
            market.write(name, rows.drop_columns("partition_date"), TONIGHT)
    market.write(CANDIDATES, candidates(m1=12), TONIGHT)
    assert len(market.read(INVENTORY, TONIGHT)) == 30

    def earlier_days():
        return [(market.rules(day), market.read(HISTORY, day)) for day in DAYS]

    before, lock = earlier_days(), database.dealer_rules.find_one({"isDealerSet": True})
    coverage, _, sync = (step["result"] for step in ask("run", "--require-inputs", day=TONIGHT)["steps"])

    assert earlier_days() == before
    assert pick(coverage["checks"][1]["since_previous"], "new", "continuing", "resolved") == ([], ["m2"], ["m1"])
    restocked = {("d2", "b1", "OPTION_CODE", "AAA"): MUST_NOT, ("d2", "b1", "OPTION_CODE", "BBB"): MUST}
    assert market.verdicts(TONIGHT) == LAST_RULES | restocked
    assert pick(sync, *COUNTS) == (1, 1, 4, 1, 0)
    unlocked = database.dealer_rules.find({"dealer_id": "01007", "isDealerSet": False})
    assert {found["attribute_code"]: found["rule"] for found in unlocked} == {"AAA": MUST_NOT, "BBB": MUST}
    assert database.dealer_rules.find_one({"isDealerSet": True}) == lock
    (lease,) = database.forecourt_sync.find()
    assert pick(lease, "_id", "generation", "partition") == ("stellantis/us/dealer_rules", 4, str(TONIGHT))
    assert {market.table(asset).properties["forecourt.deployment"] for asset in (RULES, HISTORY)} == {"prod"}
    report = ask("report", day=TONIGHT)
    assert [day["partition"] for day in report["rules"]] == [str(day) for day in [*DAYS, TONIGHT]]
    assert [sync["partition"] for sync in report["syncs"]] == [str(TONIGHT)]
