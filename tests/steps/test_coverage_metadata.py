"""What coverage-check reports about one market that has a model of every kind."""

import pytest
from support.sample import ATTRIBUTES, CANDIDATES, INVENTORY, MODELS, candidates, model, offers, vehicles

HAVE, FLOOR = "models_have_candidates", "models_meet_candidate_floor"


@pytest.fixture(scope="module")
def mixed(sample_market, tmp_path_factory):
    market = sample_market.fork(tmp_path_factory.mktemp("mixed"))
    in_scope = [model(name, year=2027) for name in ("exact", "exact", "launch", "synthetic")]
    in_scope += [model(name) for name in ("thin", "zero", "menus_only")]
    out_of_scope = [
        model("last_year", year=2025),
        model("excluded", year=2024, code_guides_exists=False),
        model("null_flag", code_guides_exists=None),
        model("excluded_but_covered", code_guides_exists=False),
        model("excluded_unstocked", year=2029, code_guides_exists=False),
    ]
    market.write(MODELS, in_scope + out_of_scope)
    market.write(
        ATTRIBUTES,
        offers("exact", "PAINT_COLOR", "A", "B", "B", None)
        + offers("exact", None, *"ABCDE")
        + offers("thin", "PAINT_COLOR", *"ABC")
        + offers("thin", "WHEEL", *"DE")
        + offers("thin", "PACKAGE", *"FGHIJKLMN")
        + offers("zero", "PAINT_COLOR", *"ABCD")
        + offers("synthetic", "PAINT_COLOR", *"AB")
        + offers("menus_only", "PACKAGE", *"ABC")
        + offers("excluded", "PAINT_COLOR", "A"),
    )
    market.write(CANDIDATES, candidates(exact=10, thin=14, synthetic=3, menus_only=1, excluded_but_covered=1, stray=9))
    stocked = ("exact", "thin", "zero", "last_year", "excluded", "null_flag", "excluded_but_covered")
    market.write(INVENTORY, [row for name in stocked for row in vehicles(1, "d1", name, [])])
    return market


def grade(market, *settings):
    result = market.run("coverage-check", "--dry-run", *(f"--set=coverage-check.{s}" for s in settings)).expect()
    return {check["name"]: check | check["metadata"] for check in result.json["checks"]}


def floors(check):
    return {row["model_id"]: row["floor"] for row in check["below_floor_breakdown"]}


@pytest.fixture(scope="module")
def checks(mixed):
    return grade(mixed)


def test_zero_candidates_is_an_error_and_too_few_a_warning(checks):
    verdicts = [(name, check["passed"], check["severity"], check["blocking"]) for name, check in checks.items()]
    assert verdicts == [(HAVE, False, "ERROR", False), (FLOOR, False, "WARN", False)]


def test_a_model_missing_from_the_candidates_reads_as_zero(checks):
    rows = [(row["model_id"], row["candidates"]) for row in checks[HAVE]["below_floor_breakdown"]]
    assert rows == [("launch", 0), ("zero", 0)]


def test_have_candidates_has_a_floor_of_one_and_no_catalog_term(mixed):
    check = grade(mixed, "min_candidates_per_model=12")[HAVE]
    assert floors(check) == {"launch": 1, "zero": 1}
    assert (check["absolute_floor"], check["models_with_catalog_floor"]) == (1, 0)


def test_the_breakdown_is_worst_first_then_by_model_with_floors_and_reasons(checks):
    assert checks[FLOOR]["below_floor_breakdown"] == [
        {"model_id": "zero", "model_year": 2026, "candidates": 0, "floor": 20, "reason": "stocked_zero"},
        {"model_id": "synthetic", "model_year": 2027, "candidates": 3, "floor": 10, "reason": "never_stocked"},
        {"model_id": "launch", "model_year": 2027, "candidates": 0, "floor": 1, "reason": "never_stocked"},
        {"model_id": "thin", "model_year": 2026, "candidates": 14, "floor": 15, "reason": "thin"},
    ]


def test_only_the_widest_axis_enters_the_floor_and_menus_never_do(checks):
    assert floors(checks[FLOOR])["thin"] == 5 * 3


def test_repeated_codes_null_codes_and_null_types_add_no_width(mixed):
    assert floors(grade(mixed, "candidate_coverage_factor=6")[FLOOR])["exact"] == 6 * 2


def test_a_model_exactly_on_its_floor_passes(checks):
    assert "exact" not in floors(checks[FLOOR])


def test_an_undeclared_menu_counts_as_an_axis(mixed):
    assert floors(grade(mixed, "mutually_inclusive_attribute_types=[]")[FLOOR])["thin"] == 5 * 9


def test_the_absolute_floor_takes_over_where_the_catalog_term_is_small_or_absent(mixed):
    check = grade(mixed, "min_candidates_per_model=12")[FLOOR]
    assert check["absolute_floor"] == 12
    assert floors(check) == {"zero": 20, "thin": 15, "exact": 12, "synthetic": 12, "launch": 12, "menus_only": 12}


def test_models_with_catalog_floor_counts_in_scope_models_with_an_axis(checks):
    assert checks[FLOOR]["models_with_catalog_floor"] == 4


def test_models_with_catalog_floor_is_zero_when_only_menus_are_left(mixed):
    check = grade(mixed, "mutually_inclusive_attribute_types=[PACKAGE, PAINT_COLOR, WHEEL]")[FLOOR]
    assert check["models_with_catalog_floor"] == 0


def test_without_a_factor_both_checks_ask_the_same_question(mixed):
    checks = grade(mixed, "candidate_coverage_factor=null")
    assert checks[FLOOR]["metadata"] == checks[HAVE]["metadata"]


def test_shortfall_reasons_lists_only_reasons_that_occur(checks):
    assert checks[FLOOR]["shortfall_reasons"] == {"never_stocked": 2, "stocked_zero": 1, "thin": 1}
    assert checks[HAVE]["shortfall_reasons"] == {"never_stocked": 1, "stocked_zero": 1}


def test_the_cap_trims_what_is_listed_and_never_what_is_counted(mixed):
    check = grade(mixed, "max_breakdown_rows=1")[FLOOR]
    assert list(floors(check)) == ["zero"]
    assert check["models_below_floor"] == sum(check["shortfall_reasons"].values()) == 4


def test_a_repeated_model_counts_once_and_a_null_predicate_is_not_true(checks):
    assert (checks[FLOOR]["models_in_scope"], checks[FLOOR]["models_out_of_scope"]) == (6, 5)


def test_the_window_counts_back_from_the_newest_year_that_matches(checks):
    assert checks[FLOOR]["model_year_window"] == {"first": 2026, "last": 2027}


def test_active_model_years_narrows_the_window(mixed):
    check = grade(mixed, "active_model_years=1")[FLOOR]
    assert (check["model_year_window"], check["models_in_scope"]) == ({"first": 2027, "last": 2027}, 3)


def test_the_window_never_reaches_below_the_partitions_year(mixed):
    check = grade(mixed, "active_model_years=5")[FLOOR]
    assert (check["model_year_window"], check["models_in_scope"]) == ({"first": 2026, "last": 2027}, 6)


def test_stocked_models_of_any_year_that_the_predicate_excludes_are_counted(checks):
    assert checks[FLOOR]["out_of_scope_stocked_below_floor"] == 2
    assert checks[FLOOR]["out_of_scope_stocked_by_year"] == {"2024": 1, "2026": 1}


def test_a_narrow_predicate_moves_a_gap_to_the_out_of_scope_count(mixed):
    check = grade(mixed, "orderable_models_filter=model_id = 'exact'")[FLOOR]
    # thin, zero, last_year, excluded and null_flag
    assert (check["passed"], check["out_of_scope_stocked_below_floor"]) == (True, 5)


def test_without_a_predicate_nothing_is_in_scope_and_the_checks_pass_with_counts(mixed):
    for check in grade(mixed, "orderable_models_filter=null").values():
        assert (check["passed"], check["models_in_scope"], check["models_out_of_scope"]) == (True, 0, 11)
        assert check["model_year_window"] is None


def test_the_terminal_output_says_what_is_red_how_badly_and_why(mixed):
    text = mixed.run("coverage-check", "--dry-run", json=False).expect().stdout
    assert HAVE in text and FLOOR in text and "\x1b" not in text
    assert any({"zero", "0", "20", "stocked_zero"} <= set(line.split()) for line in text.splitlines()), text
