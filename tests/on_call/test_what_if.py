"""A dry run of `dealer-rules` shows what other settings would change."""

from datetime import timedelta

import pytest
from support.sample import DAY, EXPECTED_RULES, FEATURES, INVENTORY, RULES, SAMPLE, features, vehicles

COUNTS = ("added", "flipped", "dropped", "unchanged")


@pytest.fixture(scope="module")
def stored(sample_market, tmp_path_factory):
    market = sample_market.fork(tmp_path_factory.mktemp("what-if"))
    market.run("dealer-rules").expect()
    return market


def what_if(market, *settings, **options):
    return market.run("dealer-rules", "--dry-run", *(f"--set=dealer-rules.{s}" for s in settings), **options).expect()


def counts(result):
    return [result.json["changes"][name] for name in COUNTS]


def test_the_same_settings_change_nothing(stored):
    result = what_if(stored)
    assert counts(result) == [0, 0, 0, 8]
    assert (result.json["changes"]["against"], result.json["changes"]["samples"]) == (str(DAY), [])


def test_other_thresholds_add_flip_and_drop_rules_but_write_nothing(stored):
    snapshot = stored.table(RULES).current_snapshot()
    settings = ["oc_must_have_threshold=0.9", "oc_must_not_have_threshold=0.6", "must_have_threshold=0.96"]
    result = what_if(stored, *settings)
    assert counts(result) == [1, 1, 1, 6]
    columns = ("change", "dealer_id", "base_model_id", "attribute_type", "attribute_code", "from", "to")
    assert sorted(tuple(row[name] for name in columns) for row in result.json["changes"]["samples"]) == [
        ("added", "d1", "b1", "OPTION_CODE", "BBB", None, "must_not_have"),
        ("dropped", "d1", "b1", "PAINT_COLOR", "RED", "must_have", None),
        ("flipped", "d2", "b1", "OPTION_CODE", "BBB", "must_have", "must_not_have"),
    ]
    text = what_if(stored, *settings, json=False).stdout
    assert all(word in text for word in ("added", "flipped", "dropped", "BBB"))
    assert stored.table(RULES).current_snapshot() == snapshot


def test_with_no_stored_rules_everything_is_added(market):
    assert counts(what_if(market)) == [8, 0, 0, 0]
    assert not market.exists(RULES)


def test_another_jobs_table_is_compared_on_another_day(market):
    yesterday = DAY - timedelta(1)
    columns = ("dealer_id", "base_model_id", "attribute_type", "attribute_code", "rule")
    theirs = [
        ("d1", "b1", "OPTION_CODE", "AAA", "must_have"),
        ("d1", "b1", "OPTION_CODE", "CCC", "must_have"),
        ("d9", "b9", "OPTION_CODE", "ZZZ", "must_have"),
    ]
    market.write("legacy/rules", [dict(zip(columns, row, strict=True)) for row in theirs], yesterday)
    market.config["tables"] = {RULES: {"identifier": market.identifier("legacy/rules")}}
    result = market.run("dealer-rules", "--dry-run", f"--against={yesterday}").expect()
    assert (result.json["changes"]["against"], counts(result)) == (str(yesterday), [6, 1, 1, 1])


def test_must_not_haves_for_a_code_of_one_dealer_are_counted_as_a_share(stored):
    # Only d2 carries CCC, which gives d1 one of the two option-code must-not-haves.
    assert what_if(stored).json["single_dealer_must_not_haves"] == 1
    assert "50%" in what_if(stored, json=False).stdout


def test_a_code_that_a_second_dealer_carries_on_another_model_is_not_one_dealers_own(market):
    market.write(FEATURES, SAMPLE[FEATURES] + features("m2", f5="CCC"))
    market.write(INVENTORY, SAMPLE[INVENTORY] + vehicles(1, "d3", "m2", ["f5"]))
    assert what_if(market).json["single_dealer_must_not_haves"] == 0
    # Eligibility is still decided for each base model.
    market.run("dealer-rules", "--set=dealer-rules.min_national_dealers=2").expect()
    assert {key[3] for key in market.verdicts()} == {"AAA", "BBB", "RED", "BLUE"}


def test_min_national_dealers_leaves_out_option_codes_that_too_few_dealers_carry(market):
    market.inference["min_national_dealers"] = 2
    assert market.run("dealer-rules").expect().json["single_dealer_must_not_haves"] == 0
    assert market.verdicts() == {key: rule for key, rule in EXPECTED_RULES.items() if key[3] not in ("CCC", "DDD")}


def test_dealers_below_nobs_min_count_towards_min_national_dealers(market):
    market.write(INVENTORY, SAMPLE[INVENTORY] + vehicles(1, "d3", "m1", ["f3"]))
    market.run("dealer-rules", "--set=dealer-rules.min_national_dealers=2").expect()
    assert market.verdicts() == {key: rule for key, rule in EXPECTED_RULES.items() if key[3] != "DDD"}


def test_min_national_dealers_is_at_least_one(market):
    market.run("dealer-rules", "--set=dealer-rules.min_national_dealers=0").expect(2, "min_national_dealers")


def test_a_setting_without_its_step_is_shown_with_it(stored):
    stored.run("dealer-rules", "--dry-run", "--set=nobs_min=20").expect(2, "dealer-rules.nobs_min")


def test_the_syncs_preview_says_that_it_plans_from_the_stored_rules(market, live):
    market.run("dealer-rules").expect()
    text = market.run("mongo-sync", "--dry-run", "--set=dealer-rules.nobs_min=20", env=live[1], json=False)
    assert "6 inserted" in text.expect().stdout and "stored" in text.stdout
