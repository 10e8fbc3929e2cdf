"""`explain` gives the numbers behind a model's grade, and behind a rule or its absence."""

import pytest
from support.sample import (
    CANDIDATES,
    FEATURES,
    HISTORY,
    MODELS,
    RULES,
    SAMPLE,
    candidates,
    features,
    model,
)


def explain(market, dealer, model, code, *args, **options):
    return market.run("explain", f"--dealer={dealer}", f"--model={model}", f"--code={code}", *args, **options)


def assert_has(found, **expected):
    assert {key: found[key] for key in expected} == expected


def test_a_red_model_has_its_axes_floor_and_reason(market):
    market.write(CANDIDATES, candidates(m1=9))
    found = market.run("explain", "--model=m1").expect().json
    assert_has(found, model_year=2026, orderable=True, in_scope=True, inventory_rows=20)
    assert_has(found, floor=10, candidates=9, reason="thin")
    axes = {axis["attribute_type"]: (axis["width"], axis["menu"]) for axis in found["axes"]}
    assert axes == {"PAINT_COLOR": (2, False), "TRANSMISSION_TYPE": (2, False), "PACKAGE": (3, True)}
    text = market.run("explain", "--model=m1", json=False).expect().stdout
    assert "thin" in text and "PAINT_COLOR" in text and "LARAMIE" in text
    assert not market.exists(HISTORY)


def test_a_model_out_of_scope_is_told_apart_by_predicate_or_year(market):
    market.write(MODELS, [*SAMPLE[MODELS], model("hidden", code_guides_exists=None), model("old", year=2025)])
    hidden, old = (market.run("explain", f"--model={name}").expect().json for name in ("hidden", "old"))
    assert_has(hidden, orderable=False, in_scope=False)
    assert "code_guides_exists" in hidden["why"]
    assert_has(old, orderable=True, in_scope=False)
    assert "2025" in old["why"] and "2026" in old["why"]


@pytest.mark.parametrize(("dealer", "model"), [("01007", "DT_LARAMIE"), ("d2", "b1"), ("01007", "m1")])
def test_a_rule_is_found_by_the_ids_of_dealers_or_of_tables(market, dealer, model):
    found = explain(market, dealer, model, "BBB").expect().json
    assert_has(found, dealer_id="d2", base_model_id="b1", attribute_type="OPTION_CODE", attribute_code="BBB")
    assert_has(found, rule="must_have", source="inferred", eligible=True, override=None)
    assert_has(found, demand_rate=0.6, nobs=10, carrying=6, national_dealers=2)
    assert found["thresholds"]["must_have"] == 0.6
    assert not market.exists(RULES)


def test_an_absent_attribute_is_a_zero_rate_on_the_attribute_thresholds(market):
    found = explain(market, "44394", "DT_LARAMIE", "BLUE").expect().json
    assert_has(found, attribute_type="PAINT_COLOR", rule="must_not_have", demand_rate=0, nobs=20)
    assert found["thresholds"]["must_not_have"] == 0.05


@pytest.mark.parametrize(
    ("dealer", "code", "setting", "expected", "word"),
    [
        pytest.param("d1", "BBB", "nobs_min=10", {"demand_rate": 0.4, "eligible": True}, "between", id="neutral"),
        pytest.param("d1", "AAA", "nobs_min=11", {"nobs": 10, "eligible": True}, "nobs_min", id="too few vehicles"),
        pytest.param("d3", "AAA", "nobs_min=10", {"demand_rate": None}, "vehicle", id="no vehicles"),
        pytest.param("d2", "RED", "nobs_min=10", {"demand_rate": None}, "stat", id="no statistics"),
        pytest.param("d1", "TOW", "nobs_min=10", {"eligible": False}, "national", id="not sold nationally"),
        pytest.param(
            "d1", "RED", "allowed_attribute_types=[]", {"eligible": False}, "allowed_attribute_types", id="not allowed"
        ),
        pytest.param(
            "d1",
            "CCC",
            "min_national_dealers=2",
            {"eligible": False, "national_dealers": 1},
            "min_national_dealers",
            id="too few dealers",
        ),
    ],
)
def test_a_cell_with_no_rule_says_why(market, dealer, code, setting, expected, word):
    found = explain(market, dealer, "b1", code, f"--set=dealer-rules.{setting}").expect().json
    assert_has(found, rule=None, source=None, **expected)
    assert word in found["why"]


def test_a_sentinel_code_says_why_it_is_no_must_have(market):
    market.write(FEATURES, features("m1", f1="NO_RADIO"))
    found = explain(market, "d1", "b1", "NO_RADIO").expect().json
    assert_has(found, rule=None, demand_rate=1)
    assert "NO_" in found["why"]


def test_an_override_is_named_as_the_source(market):
    pin = {"attribute_type": "OPTION_CODE", "attribute_code": "AAA", "rule": "must_not_have"}
    market.inference["overrides"] = [pin | {"dealer_filter": {"dealer_code": "44394"}}]
    found = explain(market, "44394", "DT_LARAMIE", "AAA").expect().json
    assert_has(found, rule="must_not_have", source="override")
    assert found["override"] is not None


def test_a_dealers_lock_is_shown_beside_the_rule_that_it_hides(market, live):
    collection, env = live
    key = {"dealer_id": "44394", "model_key": "DT_LARAMIE", "attribute_type": "OPTION_CODE", "attribute_code": "AAA"}
    collection.insert_one(key | {"rule": "must_not_have", "isDealerSet": True})
    found = explain(market, "d1", "b1", "AAA", env=env).expect().json
    assert found["rule"] == "must_have"
    assert_has(found["documents"][0], collection="dealer_rules", exists=True, locked=True, rule="must_not_have")
    assert "locked" in explain(market, "d1", "b1", "AAA", env=env, json=False).expect().stdout
    assert_has(explain(market, "d2", "b1", "AAA", env=env).expect().json["documents"][0], exists=False, locked=False)


def test_a_code_of_two_types_needs_the_type(market):
    market.write(FEATURES, features("m1", f1="RED"))
    explain(market, "d1", "b1", "RED").expect(2, "--type", "PAINT_COLOR", "OPTION_CODE")
    assert explain(market, "d1", "b1", "RED", "--type=PAINT_COLOR").expect().json["demand_rate"] == 0.95


def test_an_unknown_model_or_dealer_is_named(market):
    market.run("explain", "--model=m9").expect(2, "m9")
    explain(market, "99999", "b1", "AAA").expect(2, "99999")
    explain(market, "44394", "DT_REBEL", "AAA").expect(2, "DT_REBEL")
