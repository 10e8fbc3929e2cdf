"""coverage-check's verdicts, exit codes and handling of late input."""

import pytest
from support.sample import ATTRIBUTES, CANDIDATES, HISTORY, INVENTORY, MODELS, candidates, model, offers

HAVE, FLOOR = "models_have_candidates", "models_meet_candidate_floor"


def checks(market, *args, code=0):
    return market.run("coverage-check", *args).expect(code).json["checks"]


def test_a_green_run_has_every_metadata_key(market):
    market.coverage["mutually_inclusive_attribute_types"] = ["PACKAGE"]
    result = market.run("coverage-check").expect().json
    assert (result["market"], result["partition"], result["warnings"]) == ("stellantis/us", "2026-03-10", [])
    assert [check["passed"] for check in result["checks"]] == [True, True]
    expected = {
        "below_floor_breakdown": [],
        "models_below_floor": 0,
        "shortfall_reasons": {},
        "absolute_floor": 1,
        "models_in_scope": 2,
        "models_with_catalog_floor": 2,
        "out_of_scope_stocked_below_floor": 0,
        "models_out_of_scope": 0,
        "model_year_window": {"first": 2026, "last": 2026},
        "out_of_scope_stocked_by_year": {},
    }
    assert expected.items() <= result["checks"][1]["metadata"].items()


def test_the_result_names_the_snapshot_of_each_table_read(market):
    snapshots = market.run("coverage-check", "--dry-run").expect().json["snapshots"]
    assert snapshots == {
        market.identifier(asset): str(market.table(asset).current_snapshot().snapshot_id)
        for asset in (MODELS, CANDIDATES, INVENTORY, ATTRIBUTES)
    }


def test_other_days_rows_are_not_counted(market):
    market.write(CANDIDATES, candidates(m1=9, m2=6))
    market.write(CANDIDATES, candidates(m1=50), "2026-03-09")
    market.write(CANDIDATES, candidates(m1=50), "2026-03-11")
    assert checks(market)[1]["metadata"]["below_floor_breakdown"][0]["candidates"] == 9


@pytest.mark.parametrize(("factor", "floor"), [(2.2, 55), (2.21, 56), (0.28, 7), ("2.2", 55)])
def test_the_floor_is_rounded_up_exactly_in_decimal(market, factor, floor):
    market.write(ATTRIBUTES, offers("m2", "PAINT_COLOR", *map(str, range(25))))
    market.coverage["candidate_coverage_factor"] = factor
    assert [row["floor"] for row in checks(market)[1]["metadata"]["below_floor_breakdown"]] == [floor]


def test_two_model_years_fifty_rows_and_a_floor_of_one_are_the_defaults(market):
    market.write(MODELS, [model(f"{year}-{n}", year=year) for year in (2026, 2027, 2028) for n in range(30)])
    market.coverage.clear()
    market.coverage["orderable_models_filter"] = "code_guides_exists"
    check = checks(market)[1]
    metadata = check["metadata"]
    assert (metadata["models_below_floor"], len(metadata["below_floor_breakdown"])) == (60, 50)
    assert (metadata["absolute_floor"], check["blocking"]) == (1, False)


@pytest.mark.parametrize(
    ("blocking", "code", "expected"),
    [
        pytest.param(False, 0, [("ERROR", False), ("WARN", False)], id="none"),
        pytest.param(True, 3, [("ERROR", True), ("ERROR", True)], id="both"),
        pytest.param([FLOOR], 3, [("ERROR", False), ("ERROR", True)], id="the red check"),
        pytest.param([HAVE], 0, [("ERROR", True), ("WARN", False)], id="the green check"),
    ],
)
def test_blocking_raises_severity_and_only_a_failed_blocking_check_exits_3(market, blocking, code, expected):
    market.coverage.update(blocking=blocking, min_candidates_per_model=7)
    results = checks(market, code=code)
    assert [check["passed"] for check in results] == [True, False]
    assert [(check["severity"], check["blocking"]) for check in results] == expected


@pytest.mark.parametrize("asset", [MODELS, ATTRIBUTES])
def test_late_input_that_would_turn_a_check_green_exits_5(market, asset):
    market.write(asset, [])
    market.refuses(5, "coverage-check", saying=[market.identifier(asset), "2026-03-10"])


def test_a_day_with_no_partition_exits_5(market):
    market.refuses(5, "coverage-check", day="2026-03-11", saying=["2026-03-11"])


def test_the_attribute_catalog_is_not_needed_without_a_factor(market):
    market.drop(ATTRIBUTES)
    del market.coverage["candidate_coverage_factor"]
    assert [check["passed"] for check in checks(market)] == [True, True]


@pytest.mark.parametrize(("asset", "reasons"), [(CANDIDATES, {"stocked_zero": 2}), (INVENTORY, {"never_stocked": 1})])
def test_empty_candidates_or_inventory_are_graded_with_a_warning_unless_required(market, asset, reasons):
    market.write(asset, [])
    market.coverage["min_candidates_per_model"] = 7
    market.refuses(5, "coverage-check", "--require-inputs", saying=[market.identifier(asset)])
    result = market.run("coverage-check").expect().json
    assert result["checks"][1]["metadata"]["shortfall_reasons"] == reasons
    assert any(market.identifier(asset) in warning for warning in result["warnings"])


@pytest.mark.parametrize(
    ("predicate", "why"),
    [(None, "orderable_models_filter"), ("model_year < 0", "orderable_models_filter"), ("model_id = 'old'", "2025")],
    ids=["unset", "matches nothing", "matches only past years"],
)
def test_a_pass_with_nothing_in_scope_warns_and_says_why(market, predicate, why):
    market.write(MODELS, [model("m1"), model("old", year=2025)])
    market.coverage["orderable_models_filter"] = predicate
    result = market.run("coverage-check").expect().json
    assert [(check["passed"], check["metadata"]["models_in_scope"]) for check in result["checks"]] == [(True, 0)] * 2
    assert any(why in warning for warning in result["warnings"]), result["warnings"]


def test_the_suggested_command_quotes_the_model_id(market):
    market.write(MODELS, [model("m; reboot")])
    assert "explain --model 'm; reboot'" in market.run("coverage-check", json=False).expect().stdout


def test_a_repeated_row_that_is_not_orderable_does_not_move_the_window(market):
    market.write(MODELS, [model("m1"), model("m2"), model("m2", year=2035, code_guides_exists=False)])
    assert checks(market)[0]["metadata"]["models_in_scope"] == 2


def test_a_model_whose_rows_disagree_takes_its_newest_year_and_is_orderable_if_any_row_is(market):
    market.write(MODELS, [model("m1", year=2025), model("m1", code_guides_exists=False)])
    metadata = checks(market)[0]["metadata"]
    assert (metadata["models_in_scope"], metadata["models_out_of_scope"]) == (1, 0)


def test_rows_with_a_null_model_id_are_left_out_and_counted(market):
    market.write(MODELS, [model("m1")] + [model(None)] * 17)
    result = market.run("coverage-check").expect().json
    assert result["checks"][0]["metadata"]["models_in_scope"] == 1
    assert any("17" in warning and market.identifier(MODELS) in warning for warning in result["warnings"])


@pytest.mark.parametrize(
    ("predicate", "in_scope"),
    [
        ("model_code IN ('DT', 'WK') AND NOT model_year < 2020", 1),
        ("trim_identifier LIKE 'SP%' OR lower(model_code) = 'dt'", 2),
        ("coalesce(code_guides_exists, false)\n  AND \"model_code\" <> 'JL'", 1),
    ],
)
def test_the_predicate_is_sql_over_the_models_table(market, predicate, in_scope):
    market.coverage["orderable_models_filter"] = predicate
    assert checks(market)[0]["metadata"]["models_in_scope"] == in_scope


@pytest.mark.parametrize(
    "predicate",
    [
        pytest.param("code_guides_exists AND", id="unfinished"),
        pytest.param("code_guides_exists feature_catalog_exists", id="trailing word"),
        pytest.param("code_guides_exists AS orderable", id="alias"),
        pytest.param("model_id IN (SELECT model_id FROM models)", id="subquery"),
        pytest.param("code_guides_exists; feature_catalog_exists", id="two statements"),
        pytest.param("model_year = max(model_year)", id="aggregate"),
        pytest.param("model_year IN (max(model_year), 0)", id="aggregate in a list"),
        pytest.param("model_year + 1", id="not boolean"),
        pytest.param("no_such_function(model_id)", id="unknown function"),
    ],
)
def test_the_predicate_is_exactly_one_boolean_expression(market, predicate):
    market.coverage["orderable_models_filter"] = predicate
    market.refuses(2, "coverage-check", saying=["orderable_models_filter"])


def test_a_predicate_on_a_missing_column_names_it_and_the_columns_found(market):
    market.coverage["orderable_models_filter"] = "code_guide_exists"
    market.refuses(2, "coverage-check", saying=["code_guide_exists", "code_guides_exists"])


def test_history_is_on_by_default_and_false_keeps_the_step_from_writing(market):
    before = market.footprint()
    market.run("coverage-check", "--set", "history=false").expect()
    assert market.footprint() == before
    market.run("coverage-check").expect()
    assert market.exists(HISTORY)
