"""The option-code path of dealer-rules. Each dealer in the fixture stands for one case."""

import pytest
from support.sample import DEALERS, FEATURES, INVENTORY, MODELS, features, model, vehicles

MH, MNH = "must_have", "must_not_have"


@pytest.fixture(scope="module")
def cases(sample_market, tmp_path_factory):
    market = sample_market.fork(tmp_path_factory.mktemp("cases"))
    market.write(MODELS, [model("m1"), model("m1_next", year=2027), model("undescribed"), model("m2", "b2")])
    market.write(
        FEATURES,
        features("m1", a="AAA", a2="AAA", b="BBB", rare="RARE", never="NEVER", none="NO_ROOF", blank=None)
        + features("m1_next", a="BBB")
        + features("m2", a="ZZZ", never="NEVER"),
    )
    rows = (
        vehicles(2, "edges", "m1", ["a", "b"])
        + vehicles(4, "edges", "m1", ["a"])
        + vehicles(4, "edges", "m1", [])
        + vehicles(3, "between", "m1", ["b"])
        + vehicles(5, "between", "m1", ["a"])
        + vehicles(2, "between", "m1", [])
        + vehicles(9, "few", "m1", ["rare"])
        + vehicles(5, "twice", "m1", ["a", "a2", "a"])
        + vehicles(5, "twice", "m1", [])
        + [row | {"vin": f"v{n}"} for ids in (["a"], ["b"]) for n, row in enumerate(vehicles(10, "split", "m1", ids))]
        + [row | {"vin": f"v{n}"} for n, row in enumerate(vehicles(10, "traded", "m1", ["a"]))]
        + vehicles(12, "no_vins", "m1", ["a"], vin=None)
        + vehicles(10, "unknown_builds", "m1", ["a"])
        + vehicles(20, "unknown_builds", "m1", None)
        + vehicles(20, "unknown_builds", "undescribed", ["a"])
        + vehicles(10, "unknown_ids", "m1", ["mystery", "blank"])
        + vehicles(2, "two_years", "m1", ["a"])
        + vehicles(8, "two_years", "m1_next", ["a"])
        + vehicles(10, "sentinel", "m1", ["none"])
        + vehicles(10, "other_base", "m2", ["a", "never"])
        + vehicles(14, "stray", "unlisted", ["a"])
        + vehicles(13, None, "m1", ["a"])
    )
    market.write(INVENTORY, rows)
    names = {row["dealer_id"] for row in rows} - {None} | {"d1"}
    market.write(DEALERS, [{"dealer_id": name, "dealer_code": name} for name in sorted(names)])
    market.inference["allowed_attribute_types"] = []
    return market


@pytest.fixture(scope="module")
def result(cases):
    return cases.run("dealer-rules").expect().json | {"rows": cases.rules()}


def of(result, dealer, column="rule"):
    return {row["attribute_code"]: row[column] for row in result["rows"] if row["dealer_id"] == dealer}


def test_the_rate_is_the_share_of_the_dealers_vehicles_that_carry_the_code(result):
    assert of(result, "edges", "demand_rate") == {"AAA": 0.6, "BBB": 0.2, "RARE": 0, "NO_ROOF": 0}


def test_option_codes_have_their_own_inclusive_thresholds(result):
    assert of(result, "edges") == {"AAA": MH, "BBB": MNH, "RARE": MNH, "NO_ROOF": MNH}


def test_a_share_between_the_thresholds_gives_no_rule(result):
    assert of(result, "between").keys() == {"RARE", "NO_ROOF"}


def test_a_pair_with_too_few_vehicles_gets_no_rules_but_makes_its_codes_eligible(result):
    assert (of(result, "few"), of(result, "edges")["RARE"]) == ({}, MNH)


def test_a_code_that_no_vehicle_of_the_base_model_carries_is_not_eligible(result):
    assert [row["base_model_id"] for row in result["rows"] if row["attribute_code"] == "NEVER"] == ["b2"]


def test_only_pairs_with_a_counted_vehicle_are_zero_filled(result):
    assert of(result, "other_base") == {"ZZZ": MH, "NEVER": MH}


def test_a_vehicle_carries_a_code_once_however_many_features_lead_to_it(result):
    assert "AAA" not in of(result, "twice")


def test_rows_with_one_vin_are_one_vehicle_that_carries_what_any_of_them_does(result):
    assert of(result, "split", "demand_rate") == {"AAA": 1, "BBB": 1, "RARE": 0, "NO_ROOF": 0}
    assert of(result, "split", "nobs")["AAA"] == 10


def test_a_vin_at_two_dealers_counts_at_each(result):
    assert (of(result, "traded", "nobs")["AAA"], of(result, "traded")["BBB"]) == (10, MNH)


def test_a_row_with_no_vin_is_a_vehicle_of_its_own(result):
    assert of(result, "no_vins", "nobs")["AAA"] == 12


def test_a_row_whose_build_is_unknown_is_not_counted(result):
    assert (of(result, "unknown_builds", "nobs")["AAA"], of(result, "unknown_builds")["AAA"]) == (10, MH)


def test_an_empty_feature_list_counts(result):
    assert of(result, "edges", "nobs")["AAA"] == 10


def test_unknown_feature_ids_are_ignored_and_the_vehicle_still_counts(result):
    assert of(result, "unknown_ids") == dict.fromkeys(["AAA", "BBB", "RARE", "NO_ROOF"], MNH)


def test_feature_ids_are_resolved_per_model_and_counted_per_base_model(result):
    assert of(result, "two_years", "demand_rate") == {"AAA": 0.2, "BBB": 0.8, "RARE": 0, "NO_ROOF": 0}


def test_a_sentinel_option_code_is_never_must_have(result):
    assert "NO_ROOF" not in of(result, "sentinel")


def test_rows_with_a_null_key_are_left_out_and_counted(cases, result):
    assert of(result, None) == {}
    assert any("13" in warning and cases.identifier(INVENTORY) in warning for warning in result["warnings"])


def test_rows_of_a_model_that_is_not_in_the_models_table_are_left_out_and_counted(result):
    assert of(result, "stray") == {}
    assert any("14 rows" in warning and MODELS in warning for warning in result["warnings"])


def test_min_national_dealers_raises_the_bar_for_eligibility(cases):
    cases.run("dealer-rules", "--set", "dealer-rules.min_national_dealers=2").expect()
    assert {row["attribute_code"] for row in cases.rules()} == {"AAA", "BBB"}
