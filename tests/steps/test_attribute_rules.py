"""The attribute path of dealer-rules. Each dealer in the fixture stands for one case."""

import math

import pyarrow as pa
import pytest
from support.sample import (
    ATTRIBUTES,
    DEALER_STATS,
    DEALERS,
    MODELS,
    NATIONAL_STATS,
    model,
    national,
    offers,
    stats,
    to_arrow,
)

MH, MNH = "must_have", "must_not_have"
PAINT, GEARS = "PAINT_COLOR", "TRANSMISSION_TYPE"


@pytest.fixture(scope="module")
def cases(sample_market, tmp_path_factory):
    market = sample_market.fork(tmp_path_factory.mktemp("cases"))
    market.write(MODELS, [model("m1"), model("m1_next", year=2027), model("m2", "b2")])
    market.write(
        ATTRIBUTES,
        offers("m1", PAINT, "RED", "UNSOLD", "ZERO", "NAN")
        + offers("m1_next", PAINT, "RED", "BLUE")
        + offers("m1", GEARS, "AUTO")
        + offers("m1", "PACKAGE", "NO_TOW", "no_tow", "NOISE")
        + offers("m1", "WHEEL", "R20")
        + offers("m1", "OPTION_CODE", "XXX")
        + offers("m2", PAINT, "UNSOLD"),
    )
    market.write(
        NATIONAL_STATS,
        national("b1", PAINT, RED=0.5, BLUE=0.3, RETIRED=0.2, ZERO=0.0, NAN=math.nan)
        + national("b1", GEARS, AUTO=1.0)
        + national("b1", "PACKAGE", NO_TOW=0.5, no_tow=0.5, NOISE=0.5)
        + national("b1", "WHEEL", R20=1.0)
        + national("b1", "OPTION_CODE", XXX=1.0)
        + national("b2", PAINT, UNSOLD=1.0),
    )
    rows = (
        stats("edges", "b1", PAINT, 10, RED=0.92, BLUE=0.05)
        + stats("between", "b1", PAINT, 10, RED=0.9199, BLUE=0.0501)
        + stats("few", "b1", PAINT, 9.99, RED=1.0)
        + stats("red_only", "b1", PAINT, 30, RED=1.0)
        + stats("nonfinite", "b1", PAINT, 30, RED=math.inf, BLUE=math.nan)
        + stats("nonfinite", "b1", GEARS, 30, AUTO=None)
        + stats("uneven", "b1", PAINT, 2, RED=0.95)
        + stats("uneven", "b1", PAINT, 15, BLUE=0.01)
        + stats("uneven", "b1", PAINT, math.inf, ZERO=0.0)
        + stats("uneven", "b1", GEARS, 3, AUTO=1.0)
        + stats("no_count", "b1", PAINT, None, RED=1.0)
        + stats("no_count", "b1", GEARS, 30, AUTO=1.0)
        + stats("ineligible", "b1", PAINT, 30, UNSOLD=1.0, ZERO=1.0, NAN=1.0, RETIRED=1.0)
        + stats("sentinel", "b1", "PACKAGE", 30, NO_TOW=1.0, no_tow=1.0, NOISE=1.0)
        + stats("wheels", "b1", "WHEEL", 30, R20=1.0)
        + stats("wheels", "b1", "OPTION_CODE", 30, XXX=1.0)
    )
    market.write(DEALER_STATS, rows)
    names = {row["dealer_id"] for row in rows} | {"d1", "d2", "no_stats"}
    market.write(DEALERS, [{"dealer_id": name, "dealer_code": name} for name in sorted(names)])
    return market


def infer(market, *settings):
    market.run("dealer-rules", *(f"--set=dealer-rules.{s}" for s in settings)).expect()
    return market.rules()


def of(rules, dealer, attribute_type=PAINT, column="rule"):
    group = (dealer, attribute_type)
    return {row["attribute_code"]: row[column] for row in rules if (row["dealer_id"], row["attribute_type"]) == group}


@pytest.fixture(scope="module")
def rules(cases):
    return infer(cases)


def test_both_thresholds_are_inclusive(rules):
    assert of(rules, "edges") == {"RED": MH, "BLUE": MNH}


def test_a_rate_between_the_thresholds_gives_no_rule(rules):
    assert of(rules, "between") == {}


def test_a_count_below_the_minimum_is_no_signal(rules):
    assert of(rules, "few") == {}


def test_nobs_min_moves_the_minimum(cases):
    rules = infer(cases, "nobs_min=11")
    assert (of(rules, "edges"), of(rules, "uneven")) == ({}, {"RED": MH, "BLUE": MNH})


def test_a_code_never_seen_at_the_dealer_is_zero_filled(rules):
    assert of(rules, "red_only", column="demand_rate") == {"RED": 1.0, "BLUE": 0.0}


def test_a_base_models_catalog_is_the_union_over_its_models(rules):
    assert of(rules, "red_only")["BLUE"] == MNH


def test_only_pairs_with_stats_are_zero_filled(rules):
    assert of(rules, "no_stats") == {}
    assert {row["base_model_id"] for row in rules if row["attribute_type"] == PAINT} == {"b1"}


def test_a_null_nan_or_infinite_rate_is_no_signal_and_not_a_zero(rules):
    assert of(rules, "nonfinite") == of(rules, "nonfinite", GEARS) == {}


def test_the_count_is_the_largest_finite_nobs_of_the_type(rules):
    assert of(rules, "uneven", column="nobs") == {"RED": 15, "BLUE": 15}
    assert of(rules, "uneven", GEARS) == {}


def test_a_type_with_no_rows_takes_the_count_of_the_whole_pair(rules):
    assert of(rules, "uneven", "PACKAGE", "nobs") == {"NO_TOW": 15, "no_tow": 15, "NOISE": 15}


def test_a_type_whose_rows_have_no_count_does_not_borrow_one(rules):
    assert of(rules, "no_count") == {}


def test_a_code_needs_the_catalog_and_a_national_rate_above_zero_for_that_base_model(rules):
    assert of(rules, "ineligible") == {"RED": MNH, "BLUE": MNH}


def test_only_the_literal_prefix_no_underscore_bars_must_have(rules):
    assert of(rules, "sentinel", "PACKAGE") == {"no_tow": MH, "NOISE": MH}


def test_a_sentinel_can_still_be_must_not_have(rules):
    assert of(rules, "red_only", "PACKAGE")["NO_TOW"] == MNH


def test_a_type_that_is_not_allowed_gets_no_rules(rules):
    assert of(rules, "wheels", "WHEEL") == {}


def test_an_allowed_type_that_no_table_has_warns(market):
    market.inference["allowed_attribute_types"] = ["PAINT_COLOUR"]
    (warning,) = market.run("dealer-rules").expect().json["warnings"]
    assert "PAINT_COLOUR" in warning and PAINT in warning


def test_unset_allowed_types_means_all_but_option_codes(cases):
    rules = infer(cases, "allowed_attribute_types=null")
    assert (of(rules, "wheels", "WHEEL"), of(rules, "wheels", "OPTION_CODE")) == ({"R20": MH}, {})


def test_no_allowed_types_leaves_the_option_code_path_and_needs_no_stats(market):
    for asset in (ATTRIBUTES, DEALER_STATS, NATIONAL_STATS):
        market.drop(asset)
    assert [row["attribute_type"] for row in infer(market, "allowed_attribute_types=[]")] == ["OPTION_CODE"] * 6


def test_a_32_bit_rate_is_compared_in_32_bits(market):
    # Widened to 64 bits, 0.95 falls below its threshold and 0.05 rises above its own.
    rows = to_arrow(DEALER_STATS, stats("d1", "b1", PAINT, 20, RED=0.95, BLUE=0.05))
    column = rows.schema.get_field_index("sales_hl90_take_rate")
    market.drop(DEALER_STATS)
    market.write(DEALER_STATS, rows.set_column(column, "sales_hl90_take_rate", rows[column].cast(pa.float32())))
    assert of(infer(market, "must_have_threshold=0.95"), "d1") == {"RED": MH, "BLUE": MNH}


def test_a_repeated_key_in_the_dealer_stats_is_refused(market):
    market.write(DEALER_STATS, stats("d1", "b1", PAINT, 20, RED=0.95) * 2)
    market.refuses(2, "dealer-rules", saying=["d1", "b1", "RED"])


def test_the_stats_assets_are_configurable(market):
    market.write("stats/by_dealer", to_arrow(DEALER_STATS, stats("d2", "b1", PAINT, 20, BLUE=1.0)))
    market.write("stats/overall", to_arrow(NATIONAL_STATS, national("b1", PAINT, BLUE=1.0)))
    market.inference["attribute_stats_asset"] = "stellantis/us/stats/by_dealer"
    market.inference["global_attribute_stats_asset"] = "stellantis/us/stats/overall"
    rules = infer(market)
    assert (of(rules, "d1"), of(rules, "d2")) == ({}, {"BLUE": MH})
