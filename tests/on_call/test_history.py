"""Every coverage run is recorded, and compared with the record before it."""

import json
from datetime import timedelta

from support.sample import ATTRIBUTES, CANDIDATES, DAY, HISTORY, MODELS, SAMPLE, candidates, model

ANY, FLOOR = "models_have_candidates", "models_meet_candidate_floor"


def check(market, day=DAY, *args):
    return {check["name"]: check for check in market.run("coverage-check", *args, day=day).expect().json["checks"]}


def recorded(market, record, day=DAY):
    return [row for row in market.read(HISTORY, day) if row["record"] == record]


def add_day(market, day, **counts):
    market.write(MODELS, [model("m1"), model("m2", "b2"), model("m3", "b3")], day)
    market.write(ATTRIBUTES, SAMPLE[ATTRIBUTES], day)
    market.write(CANDIDATES, candidates(**counts), day)


def test_a_run_records_both_verdicts_with_the_metadata_that_it_printed(market):
    market.write(CANDIDATES, candidates(m1=9, m2=6))
    printed = check(market)
    rows = {row["check_name"]: row for row in recorded(market, "check")}
    assert {name: (row["passed"], row["severity"], row["blocking"]) for name, row in rows.items()} == {
        ANY: (True, "ERROR", False),
        FLOOR: (False, "WARN", False),
    }
    for name, row in rows.items():
        assert json.loads(row["metadata"]) == printed[name]["metadata"]


def test_every_model_is_recorded_beyond_the_breakdown_cap_and_out_of_scope(market):
    market.coverage["max_breakdown_rows"] = 1
    market.write(MODELS, [model("m1"), model("m2", "b2"), model("m3", "b3"), model("old", year=2024)])
    market.write(CANDIDATES, candidates(m1=9, old=3))
    assert len(check(market)[FLOOR]["metadata"]["below_floor_breakdown"]) == 1
    columns = ("check_name", "model_id", "model_year", "in_scope", "candidates", "floor", "reason")
    assert sorted(tuple(row[name] for name in columns) for row in recorded(market, "model")) == [
        (ANY, "m1", 2026, True, 9, 1, None),
        (ANY, "m2", 2026, True, 0, 1, "stocked_zero"),
        (ANY, "m3", 2026, True, 0, 1, "never_stocked"),
        (ANY, "old", 2024, False, 3, 1, None),
        (FLOOR, "m1", 2026, True, 9, 10, "thin"),
        (FLOOR, "m2", 2026, True, 0, 5, "stocked_zero"),
        (FLOOR, "m3", 2026, True, 0, 1, "never_stocked"),
        (FLOOR, "old", 2024, False, 3, 1, None),
    ]


def test_a_rerun_replaces_its_own_day_and_no_other(market):
    later = DAY + timedelta(1)
    add_day(market, later, m1=12, m2=6, m3=1)
    check(market, later)
    untouched = market.read(HISTORY, later)
    check(market)
    check(market, DAY, "--set=coverage-check.candidate_coverage_factor=7")
    assert sorted((row["check_name"], row["passed"]) for row in recorded(market, "check")) == [
        (ANY, True),
        (FLOOR, False),
    ]
    assert sorted(row["floor"] for row in recorded(market, "model")) == [1, 1, 7, 14]
    assert market.read(HISTORY, later) == untouched


def test_a_failed_blocking_check_is_recorded_before_it_halts(market):
    market.coverage["blocking"] = True
    market.write(CANDIDATES, candidates(m1=12))
    market.run("coverage-check").expect(3)
    assert [(row["passed"], row["blocking"]) for row in recorded(market, "check")] == [(False, True)] * 2


def test_nothing_is_recorded_on_a_dry_run_or_with_history_off(market):
    check(market, DAY, "--dry-run")
    market.config["history"] = False
    assert check(market)[FLOOR]["since_previous"] is None
    assert not market.exists(HISTORY)


def test_shortfalls_are_new_continuing_or_resolved_since_the_latest_earlier_record(market):
    first, second, third = (DAY + timedelta(days) for days in (1, 4, 9))
    add_day(market, first, m1=9, m2=4, m3=1)
    add_day(market, second, m1=9, m2=5)
    add_day(market, third, m1=10, m2=5, m3=1)
    check(market)
    assert check(market, first)[FLOOR]["since_previous"]["new"] == ["m1", "m2"]
    # A backfill: the record of a later day is there already, and is not what came before.
    check(market, third)
    checks = check(market, second)
    previous = {"partition": str(first), "new": ["m3"]}
    assert checks[FLOOR]["since_previous"] == previous | {"continuing": ["m1"], "resolved": ["m2"]}
    assert checks[ANY]["since_previous"] == previous | {"continuing": [], "resolved": []}
    text = market.run("coverage-check", day=second, json=False).expect().stdout
    assert "new" in text and "continuing" in text


def test_the_first_day_is_not_compared_with_its_own_earlier_run(market):
    check(market)
    assert [found["since_previous"] for found in check(market).values()] == [None, None]
