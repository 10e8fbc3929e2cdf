"""`report` sums up the stored days on one page that needs nothing else."""

from datetime import timedelta

import pytest
from on_call.page import Page
from support.market import Market
from support.sample import (
    ATTRIBUTES,
    CANDIDATES,
    DAY,
    FEATURES,
    MODELS,
    SAMPLE,
    candidates,
    features,
    model,
    offers,
)

DAYS = [DAY + timedelta(days) for days in range(3)]


@pytest.fixture(scope="module")
def three_days(tmp_path_factory):
    """Green; then m2 has no candidates, and a rule is pinned the other way; then the factor rises to 7."""
    market = Market(tmp_path_factory.mktemp("report"))
    for day in DAYS:
        market.fill(day)
    market.write(CANDIDATES, candidates(m1=12), DAYS[1])

    def run(day):
        market.run("coverage-check", day=day).expect()
        market.run("dealer-rules", day=day).expect()

    run(DAYS[0])
    pin = {"attribute_type": "OPTION_CODE", "attribute_code": "AAA", "rule": "must_not_have"}
    market.inference["overrides"] = [pin | {"dealer_filter": {"dealer_code": ["44394", "55555"]}}]
    run(DAYS[1])
    market.coverage["candidate_coverage_factor"] = 7
    market.inference["allowed_attribute_types"] = []
    run(DAYS[2])
    return market


@pytest.fixture(scope="module")
def report(three_days):
    return three_days.run("report", day=DAYS[2]).expect().json


def series(report, name, *keys):
    (check,) = (check for check in report["checks"] if check["name"] == name)
    return [tuple(day[key] for key in keys) for day in check["days"]]


def test_both_checks_have_a_verdict_for_each_day(report):
    keys = ("passed", "models_below_floor", "models_in_scope")
    assert series(report, "models_have_candidates", "partition") == [(str(day),) for day in DAYS]
    assert series(report, "models_have_candidates", *keys) == [(True, 0, 2), (False, 1, 2), (True, 0, 2)]
    assert series(report, "models_meet_candidate_floor", *keys) == [(True, 0, 2), (False, 1, 2), (False, 2, 2)]


def test_only_the_floor_series_restarts_when_the_factor_changes(report):
    assert series(report, "models_meet_candidate_floor", "recalibrated") == [(False,), (False,), (True,)]
    assert series(report, "models_have_candidates", "recalibrated") == [(False,)] * 3


def test_models_are_set_against_the_latest_floors(report):
    assert {row["model_id"]: (row["candidates"], row["floor"]) for row in report["models"]} == {
        "m1": (12, 14),
        "m2": (6, 7),
    }


def test_rules_are_counted_by_day_with_their_churn(report):
    assert [(day["partition"], day["must_have"], day["must_not_have"], day["churn"]) for day in report["rules"]] == [
        (str(DAYS[0]), 5, 3, None),
        (str(DAYS[1]), 4, 5, {"added": 1, "flipped": 1, "dropped": 0}),
        (str(DAYS[2]), 3, 4, {"added": 0, "flipped": 0, "dropped": 2}),
    ]


def test_the_page_has_no_scripts_and_no_remote_assets(three_days, report):
    assert report["output"].endswith("forecourt-report.html")
    page = Page(three_days.folder / "forecourt-report.html")
    page.assert_self_contained()
    for text in ("stellantis/us", "models_have_candidates", "models_meet_candidate_floor", "m1", str(DAYS[2])):
        assert text in page.text


def test_the_window_ends_at_the_date_and_spans_the_given_days(three_days, tmp_path):
    found = three_days.run("report", "--days=1", f"--output={tmp_path / 'day.html'}", day=DAYS[1]).expect().json
    assert series(found, "models_have_candidates", "partition") == [(str(DAYS[1]),)]
    assert [day["partition"] for day in found["rules"]] == [str(DAYS[1])]
    assert str(DAYS[2]) not in Page(tmp_path / "day.html").text


def test_a_day_with_no_run_is_not_passed_off_as_the_last_one(three_days, tmp_path):
    today = DAYS[2] + timedelta(2)
    three_days.run("report", f"--output={tmp_path / 'late.html'}", day=today).expect()
    assert f"Nothing yet for {today}" in Page(tmp_path / "late.html").text


def test_a_market_that_never_ran_gets_a_page_with_no_verdicts(market):
    found = market.run("report").expect().json
    assert [day for check in found["checks"] for day in check["days"]] == []
    assert (found["models"], found["rules"], found["syncs"]) == ([], [], [])
    Page(market.folder / "forecourt-report.html").assert_self_contained()


def test_the_last_sync_is_shown_without_a_mongodb_uri(market, live):
    _, env = live
    market.run("run", env=env).expect()
    market.run("mongo-sync", "--dry-run", env=env).expect()
    (sync,) = market.run("report").expect().json["syncs"]
    assert (sync["collection"], sync["partition"], sync["inserted"]) == ("dealer_rules", str(DAY), 6)


def test_markup_in_a_model_id_or_a_code_stays_text(market):
    model_id, code = "\"'></title></svg><script>alert(1)</script>&amp;", '<img src=x onerror="alert(2)">'
    market.write(MODELS, [*SAMPLE[MODELS], model(model_id, "<marquee>")])
    market.write(ATTRIBUTES, SAMPLE[ATTRIBUTES] + offers(model_id, "<blink>", code))
    market.write(FEATURES, SAMPLE[FEATURES] + features("m1", f1=code))
    market.coverage["orderable_models_filter"] = "model_id <> '<blink>'"
    market.run("coverage-check").expect()
    assert market.run("dealer-rules").expect().json["rules"] == 10
    market.run("report").expect()
    page = Page(market.folder / "forecourt-report.html")
    page.assert_self_contained()
    assert not page.tags & {"marquee", "blink"}
    assert model_id in page.text


def test_an_output_that_cannot_be_written_is_named(market):
    market.run("report", "--output=forecourt.yaml/page.html").expect(2, "forecourt.yaml/page.html")
