"""Rules pinned by hand."""

import pytest
from support.sample import ATTRIBUTES, EXPECTED_RULES, FEATURES, SAMPLE, features, offers

MH, MNH = "must_have", "must_not_have"


def pin(dealers, attribute_type="TRANSMISSION_TYPE", code="MANUAL", rule=MNH, **more):
    return {"dealer_filter": dealers, "attribute_type": attribute_type, "attribute_code": code, "rule": rule} | more


def pinned(market, *overrides):
    """The dealer and base model of each rule that these overrides store."""
    market.inference["overrides"] = list(overrides)
    market.run("dealer-rules").expect()
    return [(row["dealer_id"], row["base_model_id"]) for row in market.rules() if row["source"] == "override"]


def test_an_override_wins_over_inference_and_has_no_rate_or_count(market):
    assert pinned(market, pin({"dealer_code": "44394"}, "OPTION_CODE", "AAA")) == [("d1", "b1")]
    assert market.verdicts() == EXPECTED_RULES | {("d1", "b1", "OPTION_CODE", "AAA"): MNH}
    assert [(row["demand_rate"], row["nobs"]) for row in market.rules() if row["source"] == "override"] == [
        (None, None)
    ]


@pytest.mark.parametrize(
    ("dealer_filter", "dealers"),
    [
        pytest.param({"dealer_code": 44394}, ["d1"], id="a number matches its text"),
        pytest.param({"dealer_code": "01007"}, ["d2"], id="a leading zero"),
        pytest.param({"dealer_code": ["44394", 55555]}, ["d1", "d3"], id="a list"),
        pytest.param({"region": "north", "dealer_id": ["d2", "d3"]}, ["d2"], id="every column must match"),
    ],
)
def test_an_override_applies_to_the_dealers_that_match_its_filter(market, dealer_filter, dealers):
    assert pinned(market, pin(dealer_filter)) == [(dealer, "b1") for dealer in dealers]


def test_an_override_applies_to_every_base_model_that_offers_the_code(market):
    assert pinned(market, pin({"dealer_id": "d3"}, "PAINT_COLOR", "RED")) == [("d3", "b1"), ("d3", "b2")]


@pytest.mark.parametrize("model_filter", [{"model_code": "JL"}, "model_code = 'JL'"], ids=["columns", "sql"])
def test_a_model_filter_narrows_an_override(market, model_filter):
    assert pinned(market, pin({"dealer_id": "d3"}, "PAINT_COLOR", "RED", model_filter=model_filter)) == [("d3", "b2")]


def test_an_override_ignores_counts_national_observation_and_allowed_types(market):
    market.write(FEATURES, SAMPLE[FEATURES] + features("m2", f9="NEW"))
    market.inference["allowed_attribute_types"] = []
    overrides = pin({"dealer_id": "d3"}, "PACKAGE", "TOW", MH), pin({"dealer_id": "d3"}, "OPTION_CODE", "NEW", MH)
    assert pinned(market, *overrides) == [("d3", "b1"), ("d3", "b2")]


@pytest.mark.parametrize(
    "override",
    [
        pytest.param(pin({"dealer_code": "1007"}), id="no dealer"),
        pytest.param(pin({"dealer_code": "44394"}, code="CVT"), id="no code"),
        pytest.param(pin({"dealer_code": "44394"}, model_filter={"model_code": "JL"}), id="no model"),
    ],
)
def test_an_override_that_matches_nothing_warns(market, override):
    market.inference["overrides"] = [override]
    result = market.run("dealer-rules").expect().json
    assert market.verdicts() == EXPECTED_RULES
    assert any(override["attribute_code"] in warning for warning in result["warnings"]), result["warnings"]


def test_overrides_that_overlap_and_agree_give_one_rule(market):
    assert pinned(market, pin({"region": "north"}), pin({"dealer_code": "44394"})) == [("d1", "b1"), ("d2", "b1")]


def test_overrides_that_contradict_each_other_are_refused(market):
    market.inference["overrides"] = [pin({"region": "north"}), pin({"dealer_code": "44394"}, rule=MH)]
    market.refuses(2, "dealer-rules", saying=["MANUAL", "d1"])


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        pytest.param(pin({}), "dealer_filter", id="an empty dealer filter"),
        pytest.param(pin({"dealer_code": []}), "dealer_filter", id="an empty list"),
        pytest.param(pin({"region": "north"}, model_filter={}), "model_filter", id="an empty model filter"),
        pytest.param(pin({"region": "north"}, "PACKAGE", "NO_TOW", MH), "NO_TOW", id="must_have on a sentinel"),
        pytest.param(pin({"region": "north"}, rule="must_have_not"), "must_not_have", id="an unknown rule"),
        pytest.param(pin({"dealer_cod": "44394"}), "dealer_code", id="an unknown column"),
    ],
)
def test_a_bad_override_is_refused(market, override, cause):
    market.inference["overrides"] = [override]
    market.refuses(2, "dealer-rules", saying=[cause])


def test_must_not_have_can_be_pinned_on_a_sentinel(market):
    market.write(ATTRIBUTES, offers("m1", "PACKAGE", "NO_TOW"))
    assert pinned(market, pin({"region": "south"}, "PACKAGE", "NO_TOW")) == [("d3", "b1")]
