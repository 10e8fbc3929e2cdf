"""Input that cannot be synced is refused with nothing written."""

import pytest
from support.process import free_port
from support.sample import DEALERS, EXPECTED_RULES, INVENTORY, MODELS, RULES, SAMPLE, model
from sync.model import MUST, MUST_NOT
from sync.stage import D1, LAST_NIGHT, NEXT_DAY, write_rules

FIRST, SECOND, THIRD = SAMPLE[DEALERS]


@pytest.fixture
def version():
    """None of this depends on the server."""
    return "mongo8"


@pytest.fixture(autouse=True)
def filled_collection(stage):
    stage.seed(LAST_NIGHT)


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([], id="not listed"),
        pytest.param([SECOND | {"dealer_code": None}], id="null"),
        pytest.param([SECOND | {"dealer_code": ""}], id="empty"),
        pytest.param([SECOND | {"dealer_code": "  "}], id="blank"),
        pytest.param([SECOND, SECOND | {"dealer_code": "01008"}], id="two"),
    ],
)
def test_a_dealer_to_be_synced_needs_exactly_one_oem_id(stage, rows):
    stage.market.write(DEALERS, [FIRST, *rows])
    stage.run_without_writing(2).expect(2, "d2", "dealer_code")


def test_a_repeated_dealer_row_and_an_unresolvable_dealer_that_is_not_synced_are_harmless(stage):
    stage.market.write(DEALERS, [FIRST, FIRST, SECOND, THIRD | {"dealer_code": None}])
    write_rules(stage.market, EXPECTED_RULES | {("d3", "b1", "OPTION_CODE", "AAA"): MUST})
    stage.sync()


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([], id="not listed"),
        pytest.param([model("m2", "b2", trim_identifier=None)], id="null part"),
        pytest.param([model("m2", "b2"), model("m3", "b2", trim_identifier="RUBICON")], id="ambiguous"),
    ],
)
def test_a_base_model_to_be_synced_needs_exactly_one_whole_key(stage, rows):
    stage.market.write(MODELS, [SAMPLE[MODELS][0], *rows])
    stage.run_without_writing(2).expect(2, "b2")


def test_a_broken_key_of_a_model_without_rules_is_harmless(stage):
    stage.market.write(MODELS, [*SAMPLE[MODELS], model("m3", "b3", trim_identifier=None)])
    stage.sync()


def test_two_dealers_with_one_oem_id_may_not_differ_on_a_verdict(stage):
    stage.market.write(DEALERS, [FIRST, SECOND | {"dealer_code": D1}])
    stage.run_without_writing(2).expect(2, D1, "AAA")


def test_two_base_models_with_one_key_may_not_differ_on_a_verdict(stage):
    stage.market.write(MODELS, [*SAMPLE[MODELS], model("m3", "b3", trim_identifier="LARAMIE")])
    write_rules(stage.market, EXPECTED_RULES | {("d1", "b3", "OPTION_CODE", "AAA"): MUST_NOT})
    stage.run_without_writing(2).expect(2, "DT_LARAMIE", "AAA")


def test_an_unknown_verdict_in_the_rules_table_is_refused(stage):
    write_rules(stage.market, EXPECTED_RULES | {("d1", "b1", "OPTION_CODE", "AAA"): "maybe"})
    stage.run_without_writing(2).expect(2, "maybe")


def test_a_partition_without_rules_is_exit_5(stage):
    stage.run_without_writing(5, day=NEXT_DAY).expect(5, str(NEXT_DAY))


def test_no_flag_lets_an_empty_partition_wipe_the_collection(stage):
    write_rules(stage.market, {})
    result = stage.run_without_writing(5, "--allow-mass-retire", "--allow-new-shape", "--allow-older")
    assert "acceptance_dealer_rules" in result.stderr


@pytest.mark.parametrize("asset", [DEALERS, MODELS, INVENTORY])
def test_an_input_that_has_not_arrived_is_exit_5(stage, asset):
    stage.market.write(asset, [])
    stage.run_without_writing(5).expect(5, stage.market.identifier(asset))


def test_a_missing_rules_table_is_named(stage):
    stage.market.drop(RULES)
    stage.run_without_writing(2).expect(2, "acceptance_dealer_rules")


@pytest.mark.parametrize(
    "setting", ["dealer_id_field=nope", "active_dealers_column=nope", "base_model_id_fields=[nope]"]
)
def test_a_missing_column_is_named(stage, setting):
    stage.run_without_writing(2, "--set", f"mongo-sync.{setting}").expect(2, "nope")


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("rule_field", "isDealerSet"),
        ("rule_field", "dealer_id"),
        ("rule_field", "sync_batch_id"),
        ("rule_field", "$set"),
        ("must_have_value", MUST_NOT),
        ("max_retire_fraction", 1.5),
        ("base_model_id_fields", []),
        ("collection", "forecourt_sync"),
    ],
)
def test_a_setting_that_would_damage_the_collection_is_refused(stage, setting, value):
    stage.settings[setting] = value
    stage.run_without_writing(2).expect(2, setting)


def test_two_components_may_not_share_a_collection(stage):
    components = stage.market.config["components"]
    components.append(components[2] | {"attributes": stage.settings | {"name": "again"}})
    stage.run_without_writing(2).expect(2, "dealer_rules")


def test_an_unknown_name_lists_the_known_ones(stage):
    stage.run_without_writing(2, "--name", "nope").expect(2, "nope", "option_code_rules_mongo")


def test_a_date_before_the_start_date_is_refused(stage):
    stage.settings["start_date"] = str(NEXT_DAY)
    stage.run_without_writing(2).expect(2, "start_date")


def test_a_database_must_be_named_somewhere(stage):
    del stage.market.config["mongo"]
    stage.run_without_writing(2).expect(2, "mongo.database")


def test_an_unreachable_server_is_a_passing_fault_that_names_it(stage):
    address = f"127.0.0.1:{free_port()}"
    stage.run(uri=f"mongodb://{address}/?serverSelectionTimeoutMS=200").expect(75, address)
