"""`validate` reports every problem at once, and changes nothing."""

import pytest
from support.process import free_port
from support.sample import DEALERS, FEATURES, HISTORY, RULES

KEY = ["dealer_id", "model_key", "attribute_type", "attribute_code"]


def messages(result, level):
    return "\n".join(finding["message"] for finding in result.json["findings"] if finding["level"] == level)


def test_what_a_first_run_would_create_is_a_note(market, live):
    collection, env = live
    result = market.run("validate", env=env).expect()
    assert result.json["valid"] is True
    assert messages(result, "error") == ""
    for missing in ("acceptance_dealer_rules", "checks_coverage_history", "index"):
        assert missing in messages(result, "note")
    assert not market.exists(RULES) and not market.exists(HISTORY)
    assert collection.database.list_collection_names() == []


def test_a_market_that_has_run_has_nothing_to_warn_of(market, live):
    market.coverage["mutually_inclusive_attribute_types"] = ["PACKAGE"]
    _, env = live
    market.run("run", env=env).expect()
    result = market.run("validate", env=env).expect()
    assert {finding["level"] for finding in result.json["findings"]} <= {"ok", "note"}


def test_problems_with_tables_columns_the_predicate_and_the_index_come_at_once(market, live):
    collection, env = live
    collection.create_index(KEY, name="not_unique")
    market.drop(FEATURES)
    market.drop(DEALERS)
    market.write(DEALERS, [{"dealer_id": "d1", "oem_code": "44394"}])
    market.coverage["orderable_models_filter"] = "order_guide_exists"
    result = market.run("validate", env=env).expect(2)
    assert result.json["valid"] is False
    for culprit in ("consolidated_features", "dealer_code", "order_guide_exists", "not_unique"):
        assert culprit in messages(result, "error")


def test_problems_in_several_components_come_at_once(market):
    market.coverage["active_model_year"] = 2
    market.inference["must_have_threshold"] = 0.01
    market.sync["op_tags"] = {"ecs/cpu": "plenty"}
    errors = messages(market.run("validate", "--offline").expect(2), "error")
    for culprit in ("active_model_years", "must_have_threshold", "ecs/cpu"):
        assert culprit in errors


def test_an_override_that_matches_nothing_is_a_warning(market, live):
    pin = {"attribute_type": "TRANSMISSION_TYPE", "attribute_code": "MANUAL", "rule": "must_not_have"}
    market.inference["overrides"] = [pin | {"dealer_filter": {"dealer_code": code}} for code in ("44394", "99999")]
    warnings = messages(market.run("validate", env=live[1]).expect(), "warning")
    assert "99999" in warnings and "44394" not in warnings


def test_planned_keys_that_miss_the_live_ones_are_a_warning(market, live):
    _, env = live
    market.run("run", env=env).expect()
    market.sync["model_key_separator"] = "-"
    assert "0 of 6" in messages(market.run("validate", env=env).expect(), "warning")


def test_a_missing_uri_is_named(market):
    assert "MONGO_PPM_URI_DEV" in messages(market.run("validate").expect(2), "error")


def test_offline_needs_neither_the_catalog_nor_mongodb(market):
    market.config["catalog"] = {"type": "rest", "uri": f"http://127.0.0.1:{free_port()}"}
    assert market.run("validate", "--offline").expect().json["valid"] is True


@pytest.mark.parametrize("predicate", ["a b", "model_id IN (SELECT 1)", "a AND"])
def test_offline_still_parses_the_predicate(market, predicate):
    market.coverage["orderable_models_filter"] = predicate
    assert "orderable_models_filter" in messages(market.run("validate", "--offline").expect(2), "error")


def test_the_effective_settings_have_every_layer_and_no_secret(market):
    market.config["catalog"] |= {"uri": "postgresql://app:hunter2@127.0.0.1/lake", "s3.secret-access-key": "hunter3"}
    env = {"FORECOURT_DEALER_RULES__NOBS_MIN": 23}
    for json in (True, False):
        text = market.run("validate", "--offline", "--set=timezone=America/Detroit", env=env, json=json).expect().stdout
        lines = text.replace('"', "").replace(" ", "")
        for setting in ("nobs_min:23", "timezone:America/Detroit", "max_retire_fraction:0.5"):
            assert setting in lines
        assert "hunter" not in text


def test_a_file_that_does_not_parse_is_a_finding_too(market):
    (market.folder / "broken.yaml").write_text("oem: [")
    result = market.run("validate", "--config=broken.yaml").expect(2)
    assert result.json["valid"] is False
    assert "broken.yaml" in messages(result, "error")
