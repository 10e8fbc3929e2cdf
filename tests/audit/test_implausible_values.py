"""Rates, years, menus and joins that cannot be right are named, even on a first night."""

import pytest
from audit.site import warned
from support.sample import (
    ATTRIBUTES,
    CANDIDATES,
    DEALER_STATS,
    EXPECTED_RULES,
    FEATURES,
    INVENTORY,
    MODELS,
    NATIONAL_STATS,
    SAMPLE,
    candidates,
    model,
)

RATE = "sales_hl90_take_rate"


def with_first_rate(asset, rate):
    return [SAMPLE[asset][0] | {RATE: rate}, *SAMPLE[asset][1:]]


@pytest.mark.parametrize("asset", [DEALER_STATS, NATIONAL_STATS])
@pytest.mark.parametrize("rate", [95, 1.01, -0.01])
def test_a_take_rate_outside_0_to_1_is_exit_2_whatever_the_flag(market, asset, rate):
    market.write(asset, with_first_rate(asset, rate))
    market.refuses(2, "dealer-rules", "--allow-unusual-inputs", saying=[market.identifier(asset), RATE, str(rate)])


def test_explain_and_validate_name_such_a_rate_too(market):
    market.write(DEALER_STATS, with_first_rate(DEALER_STATS, 95))
    del market.config["components"][2]
    market.run("explain", "--dealer=d1", "--model=b1", "--code=RED").expect(2, RATE)
    findings = market.run("validate").expect(2).json["findings"]
    assert any(each["level"] == "error" and RATE in each["message"] for each in findings)


def test_a_rate_that_is_outside_only_by_rounding_is_accepted(market):
    blue = SAMPLE[DEALER_STATS][0] | {"attribute_code": "BLUE", RATE: -1e-9}
    market.write(DEALER_STATS, [*with_first_rate(DEALER_STATS, 1.0000001), blue])
    market.write(NATIONAL_STATS, with_first_rate(NATIONAL_STATS, 1.0000001))
    market.run("dealer-rules").expect(0)
    assert market.verdicts() == EXPECTED_RULES


@pytest.mark.parametrize(
    ("step", "asset", "column", "sample"),
    [
        ("dealer-rules", INVENTORY, "model_id", "x-m1"),
        ("dealer-rules", FEATURES, "model_id", "m1"),
        ("dealer-rules", FEATURES, "feature_id", "f1"),
        ("dealer-rules", DEALER_STATS, "base_model_id", "x-b1"),
        ("dealer-rules", DEALER_STATS, "attribute_code", "RED"),
        ("dealer-rules", NATIONAL_STATS, "base_model_id", "b1"),
        ("dealer-rules", ATTRIBUTES, "model_id", "PAINT_COLOR RED"),
        ("coverage-check", CANDIDATES, "model_id", "m1"),
        ("coverage-check", ATTRIBUTES, "model_id", "m1"),
        ("coverage-check", INVENTORY, "model_id", "m1"),
    ],
)
def test_a_join_that_matches_nothing_warns_with_samples(market, step, asset, column, sample):
    market.write(asset, [row | {column: f"x-{row[column]}"} for row in SAMPLE[asset]])
    result = market.run(step, "--dry-run").expect(0).json
    assert warned(result, sample), result["warnings"]


@pytest.mark.parametrize(("unknown", "warns"), [(["zz1", "zz2"], True), ([], False)])
def test_a_join_warns_under_a_half(market, unknown, warns):
    # 41 ids are known. The others are 30 beside 41, or 90 beside 41.
    stock = [row | {"feature_ids": [*row["feature_ids"], "zz0", *unknown]} for row in SAMPLE[INVENTORY]]
    market.write(INVENTORY, stock)
    assert warned(market.run("dealer-rules").expect(0).json, "zz") is warns
    assert market.verdicts() == EXPECTED_RULES


@pytest.mark.parametrize("menus", [["PACKAGES"], ["PACKAGE", "PACKAGES"], ["PACKAGE"]])
def test_a_menu_that_names_no_attribute_type_warns(market, menus):
    market.coverage["mutually_inclusive_attribute_types"] = menus
    warnings = market.run("coverage-check").expect(0).json["warnings"]
    assert ["PACKAGES" in warning for warning in warnings] == [True] * ("PACKAGES" in menus)


@pytest.mark.parametrize("year", [9999, 2029])
def test_a_year_far_ahead_is_graded_but_does_not_move_the_window(market, year):
    market.coverage["blocking"] = True
    market.write(MODELS, [*SAMPLE[MODELS], model("far", "b3", year)])
    market.write(CANDIDATES, candidates(m1=12))
    result = market.run("coverage-check").expect(3).json
    metadata = result["checks"][0]["metadata"]
    assert [row["model_id"] for row in metadata["below_floor_breakdown"]] == ["far", "m2"]
    assert (metadata["models_in_scope"], metadata["model_year_window"]["first"]) == (3, 2026)
    assert warned(result, str(year))
    assert [market.run("explain", f"--model={name}").expect(0).json["in_scope"] for name in ("m2", "far")] == [True] * 2


def test_a_year_two_ahead_moves_the_window(market):
    market.write(MODELS, [*SAMPLE[MODELS], model("next", "b3", 2028)])
    result = market.run("coverage-check").expect(0).json
    assert result["checks"][0]["metadata"]["model_year_window"] == {"first": 2027, "last": 2028}
    assert not warned(result, "2028")
