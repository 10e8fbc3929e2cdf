"""coverage-check audits what could make it look better, and never what it grades."""

import datetime as dt

import pytest
from audit.nights import BASES, EMPTY, THIN, day, stock, tables, without
from audit.site import ALLOW, moved, write_nights
from support.sample import ATTRIBUTES, CANDIDATES, DAY, HISTORY, INVENTORY, MODELS, candidates

STEP = "coverage-check"
CLEAN = tables(1)


def models_but(*gone):
    return [row for row in CLEAN[MODELS] if row["model_id"] not in gone]


def first(count, year):
    return [f"{base}-{year}" for base in BASES[:count]]


def not_orderable(names):
    return [row | {"code_guides_exists": row["model_id"] not in names} for row in CLEAN[MODELS]]


def floor_check(site, night, *args):
    return site.run(STEP, night, *args).expect(0).json["checks"][1]


def test_the_profile_counts_the_models_of_each_year(site):
    audit = site.accepts(STEP, 1)
    assert (audit["baseline"], audit["moves"]) == (str(day(0)), [])
    assert (audit["profile"]["models.2026"], audit["profile"]["models.2027"]) == (24, 24)


@pytest.mark.parametrize("count", [24, 12, 3])
def test_models_that_vanish_from_a_year_in_the_window_are_refused(site, count):
    site.write(1, {MODELS: models_but(*first(count, 2027))})
    assert moved(site.refuses(5, STEP, 1))["models.2027"] == (24, 24 - count)


def test_half_of_the_models_missing_resolves_nothing_even_with_the_flag(site):
    gone = first(12, 2026) + first(12, 2027)
    site.write(1, {MODELS: models_but(*gone)})
    site.refuses(5, STEP, 1)
    since = floor_check(site, 1, ALLOW)["since_previous"]
    assert (since["resolved"], since["left_scope"]) == ([], [THIN, EMPTY])
    assert site.market.read(HISTORY, day(1))


def test_only_a_model_that_reached_its_floor_is_resolved(site):
    site.write(1, {MODELS: not_orderable([EMPTY]), CANDIDATES: CLEAN[CANDIDATES] + candidates(**{THIN: 5})})
    since = floor_check(site, 1)["since_previous"]
    assert since == {"partition": str(day(0)), "new": [], "continuing": [], "resolved": [THIN], "left_scope": [EMPTY]}
    assert "left" in site.run(STEP, 1, json=False).expect(0).stdout


@pytest.mark.parametrize("gone", [first(2, 2027), first(24, 2025)], ids=["two models", "a year before the window"])
def test_models_may_leave(site, gone):
    site.write(
        1, {asset: [row for row in CLEAN[asset] if row["model_id"] not in gone] for asset in (MODELS, ATTRIBUTES)}
    )
    site.accepts(STEP, 1)


def test_last_years_models_may_leave_on_new_years_day(fresh):
    eve = (dt.date(2026, 12, 31) - DAY).days
    for asset in (MODELS, ATTRIBUTES, CANDIDATES, INVENTORY):
        kept = [row for row in CLEAN[asset] if row["model_id"].endswith("2027")]
        write_nights(fresh.market, asset, {eve: CLEAN[asset], eve + 1: kept})
    fresh.accepts(STEP, eve)
    assert fresh.accepts(STEP, eve + 1)["baseline"] == "2026-12-31"


def test_many_models_turning_unorderable_are_refused_and_a_few_are_not(site):
    site.write(1, {MODELS: not_orderable(first(3, 2027))})
    site.accepts(STEP, 1, "--dry-run")
    site.write(1, {MODELS: not_orderable(first(12, 2027))})
    site.refuses(5, STEP, 1)
    site.accepts(STEP, 1, "--set=audit.max_orderable_fall=0.6")


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(without(CLEAN[ATTRIBUTES], 0.5), id="half of the rows"),
        pytest.param([row for row in CLEAN[ATTRIBUTES] if row["attribute_code"][0] != "B"], id="two paints"),
        pytest.param([row for row in CLEAN[ATTRIBUTES] if row["model_id"] not in first(10, 2026)], id="ten models"),
    ],
)
def test_a_thinner_attribute_catalog_would_lower_the_floors_and_is_refused(site, rows):
    site.write(1, {ATTRIBUTES: rows})
    assert site.refuses(5, STEP, 1)["moves"]


def test_the_catalogs_limit_is_a_setting(site):
    site.write(1, {MODELS: models_but(*first(3, 2027))})
    site.accepts(STEP, 1, "--set=audit.max_catalog_fall=0.2")


def test_a_collapse_of_the_candidates_is_graded_and_not_refused(site):
    site.write(1, {CANDIDATES: candidates(**{THIN: 1}), INVENTORY: without(stock(1), 0.5)})
    result = site.run(STEP, 1, "--set=coverage-check.blocking=true").expect(3).json
    assert (result["audit"]["refused"], result["checks"][1]["metadata"]["models_below_floor"]) == (False, 48)


@pytest.mark.parametrize(
    "settings",
    [
        {"candidate_coverage_factor": None},
        {"active_model_years": 1},
        {"orderable_models_filter": "base_model_id < 'b08'"},
        {"mutually_inclusive_attribute_types": ["PACKAGE", "PAINT_COLOR"]},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_change_of_settings_is_not_refused(site, settings):
    site.market.coverage.update(settings)
    site.accepts(STEP, 1)


def test_with_history_off_two_bad_nights_are_refused_and_the_next_good_one_passes(fresh):
    fresh.market.config["history"] = False
    write_nights(fresh.market, MODELS, dict.fromkeys((1, 2), models_but(*first(12, 2027))))
    assert fresh.accepts(STEP, 0)["baseline"] is None
    assert [moved(fresh.refuses(5, STEP, night))["models.2027"] for night in (1, 2)] == [(24, 12)] * 2
    fresh.accepts(STEP, 3)
    assert not fresh.market.exists(HISTORY)


def test_a_recorded_day_without_a_profile_is_profiled_from_its_inputs(site):
    table = site.market.table(HISTORY)
    table.transaction().remove_properties(f"forecourt.day.{day(0)}").commit_transaction()
    site.write(1, {MODELS: models_but(*first(12, 2027))})
    assert moved(site.refuses(5, STEP, 1))["models.2027"] == (24, 12)
