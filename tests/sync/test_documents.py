"""What a sync writes, and what it leaves alone."""

import copy

import pytest
from support.sample import DAY, DEALERS, EXPECTED_RULES, INVENTORY, MODELS, RULES, SAMPLE, model, vehicles
from sync.model import MUST, MUST_NOT, OWNER, assert_includes, document, fields, key, scope
from sync.proxy import WRITES, name
from sync.stage import D1, D2, IDLE, LAST_NIGHT, LAST_NIGHT_COUNTS, WANTED, counts, write_rules

IDLE_RULE = {("d3", "b1", "OPTION_CODE", "AAA"): MUST}


def test_each_option_code_rule_becomes_one_document_under_the_dealers_oem_id(stage):
    batch = stage.sync().json["sync_batch_id"]
    assert stage.verdicts() == WANTED
    assert stage.collection.find_one(fields(key(D2, "AAA")), {"_id": 0}) == {
        "dealer_id": "01007",
        "model_key": "DT_LARAMIE",
        "attribute_type": "OPTION_CODE",
        "attribute_code": "AAA",
        "rule": "must_not_have",
        "sync_batch_id": batch,
        "sync_owner": "stellantis/us",
        "isDealerSet": False,
    }


def test_the_rules_that_dealer_rules_wrote_are_synced(stage):
    stage.market.drop(RULES)
    stage.market.run("dealer-rules").expect(0)
    stage.sync()


def test_a_rule_without_a_verdict_is_not_synced(stage):
    write_rules(stage.market, EXPECTED_RULES | {("d1", "b1", "OPTION_CODE", "BBB"): None})
    stage.sync()


def test_json_names_the_run_and_counts_every_outcome(stage):
    stage.seed(LAST_NIGHT)
    result = stage.sync()
    assert counts(result) == LAST_NIGHT_COUNTS
    assert (result.json["market"], result.json["partition"], result.json["warnings"]) == (OWNER, str(DAY), [])
    tables = (RULES, DEALERS, MODELS, INVENTORY)
    snapshots = {stage.market.identifier(t): str(stage.market.table(t).current_snapshot().snapshot_id) for t in tables}
    assert result.json["snapshots"] == snapshots


def test_every_attempt_stamps_a_new_batch_id(stage):
    first, second = stage.sync(), stage.sync()
    assert first.json["sync_batch_id"] != second.json["sync_batch_id"]
    assert stage.collection.distinct("sync_batch_id") == [second.json["sync_batch_id"]]
    assert second.json["unchanged"] == 6


def test_without_restamping_a_document_that_is_right_keeps_its_batch_id(stage):
    stage.settings["restamp_unchanged"] = False
    before = stage.seed(LAST_NIGHT)
    batch = stage.sync().json["sync_batch_id"]
    after = stage.documents()
    assert after[key(D1, "AAA")] == before[key(D1, "AAA")]
    assert after[key(D1, "CCC")]["sync_batch_id"] == batch


def test_without_restamping_a_night_with_no_change_sends_no_write(stage):
    stage.settings["restamp_unchanged"] = False
    stage.seed(document(at, rule) for at, rule in WANTED.items())
    assert [command for command in stage.commands() if name(command) in WRITES] == []


def test_every_write_asks_for_a_majority(stage):
    stage.seed(LAST_NIGHT)
    writes = [command for command in stage.commands() if name(command) in (*WRITES, "findAndModify")]
    assert {name(command) for command in writes} == {*WRITES, "findAndModify"}
    assert {command["writeConcern"]["w"] for command in writes} == {"majority"}


def test_fields_that_the_app_added_survive_an_update_and_a_restamp(stage):
    added = {"note": "call first", "audit": {"by": ["app"]}}
    stage.seed([document(key(D1, "AAA"), MUST, **added), document(key(D1, "CCC"), MUST, **added)])
    stage.sync()
    assert stage.collection.count_documents(added) == 2


def test_is_dealer_set_is_written_on_insert_only(stage):
    stage.seed([document(key(D1, "CCC"), MUST, without=["isDealerSet"])])
    stage.sync()
    assert "isDealerSet" not in stage.documents()[key(D1, "CCC")]


def test_a_locked_document_is_skipped_and_never_overwritten_or_retired(stage):
    before = stage.seed(document(key(D1, code), MUST, isDealerSet=True) for code in ("AAA", "CCC", "OLD"))
    result = stage.sync()
    assert (result.json["skipped_locked"], result.json["retired"]) == (2, 0)
    assert_includes(stage.documents(), before)


def test_a_document_that_is_no_longer_wanted_is_retired_with_or_without_a_batch_id(stage):
    stage.seed(
        [
            document(key(D1, "OLD")),
            document(key(D1, "NONE"), without=["sync_batch_id"]),
            document(key(D1, "NULL"), sync_batch_id=None),
            document(key(D1, "NUMBER"), sync_batch_id=7),
            document(key(D1, "AAA", "DISCONTINUED")),
        ]
    )
    assert stage.sync().json["retired"] == 5


def test_documents_left_by_the_dagster_job_are_adopted(stage):
    stage.seed(document(key(D1, code), without=["sync_owner"]) for code in ("AAA", "CCC", "OLD"))
    assert counts(stage.sync()) == {"inserted": 4, "updated": 1, "unchanged": 1, "skipped_locked": 0, "retired": 1}
    assert stage.collection.count_documents({"sync_owner": OWNER}) == 6


def test_other_types_owners_and_dealers_are_out_of_scope(stage):
    before = stage.seed(
        [
            document(key(D1, "RED", attribute_type="PAINT_COLOR")),
            document(key(D1, "OLD"), sync_owner="stellantis/ca"),
            document(key("99999", "OLD"), without=["sync_owner"]),
        ]
    )
    stage.sync()
    assert_includes(stage.documents(), before)


def test_an_inactive_dealer_is_neither_synced_nor_retired(stage):
    write_rules(stage.market, EXPECTED_RULES | IDLE_RULE)
    inactive = vehicles(1, "d3", "m1", [], dc_active_first_seen=None)
    stage.market.write(INVENTORY, SAMPLE[INVENTORY] + inactive)
    stage.seed([document(key(IDLE, "OLD"))])
    stage.sync()
    assert stage.verdicts() == WANTED | {key(IDLE, "OLD"): MUST}


def test_one_vehicle_makes_a_dealer_active_and_its_documents_retire_though_it_has_no_rules(stage):
    stock = vehicles(3, "d3", "m1", [], dc_active_first_seen=None) + vehicles(1, "d3", "m2", [])
    stage.market.write(INVENTORY, SAMPLE[INVENTORY] + stock)
    stage.seed([document(key(IDLE, "OLD"))])
    assert stage.sync(in_scope=scope({D1, D2, IDLE})).json["retired"] == 1


def test_a_sync_with_no_active_dealer_warns(stage):
    stage.market.write(INVENTORY, vehicles(1, "d1", "m1", [], dc_active_first_seen=None))
    stage.seed(LAST_NIGHT)
    [warning] = stage.sync(wanted={}, in_scope=scope([])).json["warnings"]
    assert "dc_active_first_seen" in warning


def test_without_an_active_column_every_dealer_is_synced_and_inventory_is_not_needed(stage):
    del stage.settings["active_dealers_column"]
    stage.market.drop(INVENTORY)
    write_rules(stage.market, EXPECTED_RULES | IDLE_RULE)
    stage.sync(wanted=WANTED | {key(IDLE, "AAA"): MUST})


def test_without_an_active_column_scope_is_every_listed_dealer_and_whatever_has_this_markets_stamp(stage):
    del stage.settings["active_dealers_column"]
    kept = key("88888", "OLD")
    legacy = [document(at, without=["sync_owner"]) for at in (key(IDLE, "OLD"), kept)]
    stage.seed([*legacy, document(key("99999", "OLD"))])
    stage.sync(in_scope=scope({D1, D2, IDLE}, or_stamped=True))
    assert stage.verdicts() == WANTED | {kept: MUST}


def test_dealer_id_field_names_the_oem_id_and_an_integer_stays_an_integer(stage):
    stage.market.drop(DEALERS)
    stage.market.write(DEALERS, [{"dealer_id": "d1", "bac": 7}, {"dealer_id": "d2", "bac": 2**40}])
    stage.settings["dealer_id_field"] = "bac"
    stage.seed([document(key(7, "AAA")), document(key(7.0, "OLD"))])
    wanted = {({D1: 7, D2: 2**40}[at[0]], *at[1:]): rule for at, rule in WANTED.items()}
    stage.sync(wanted=wanted, in_scope=scope({7, 2**40}))


def test_the_model_key_is_the_fields_as_text_joined_by_the_separator(stage):
    stage.settings |= {"base_model_id_fields": ["model_year", "model_code"], "model_key_separator": "|"}
    keys = {"DT_LARAMIE": "2026|DT", "JL_SPORT": "2026|JL"}
    stage.sync(wanted={key(dealer, code, keys[model]): rule for (dealer, model, _, code), rule in WANTED.items()})


def test_models_of_one_base_model_that_agree_on_the_key_give_one_document(stage):
    stage.market.write(MODELS, [*SAMPLE[MODELS], model("m3", year=2027, trim_identifier="LARAMIE")])
    stage.sync()


def test_two_dealers_that_share_an_oem_id_and_agree_give_one_document(stage):
    del stage.settings["active_dealers_column"]
    stage.market.write(DEALERS, [*SAMPLE[DEALERS][:2], {"dealer_id": "d3", "dealer_code": D1, "region": "south"}])
    write_rules(stage.market, EXPECTED_RULES | IDLE_RULE)
    stage.sync()


def test_keys_that_look_like_query_syntax_are_plain_text(stage):
    codes = ["$ne", "a.b", ".*", "Ü 車", "aaa"]
    write_rules(stage.market, EXPECTED_RULES | {("d1", "b1", "OPTION_CODE", code): MUST for code in codes})
    stage.seed([document(key(D1, "$ne"), MUST_NOT, sync_batch_id="$rule"), document(key(D1, "$gt"))])
    stage.sync(wanted=WANTED | {key(D1, code): MUST for code in codes})


@pytest.mark.parametrize(("yes", "no"), [("MH", "MNH"), (True, False), (1, -1)])
def test_the_verdict_field_and_its_two_values_are_configurable(stage, yes, no):
    stage.settings |= {"rule_field": "verdict", "must_have_value": yes, "must_not_have_value": no}
    stage.seed(document(key(D1, code), without=["rule"], verdict=yes) for code in ("AAA", "CCC"))
    result = stage.run().expect(0)
    assert (result.json["unchanged"], result.json["updated"]) == (1, 1)
    found = {at: (each["verdict"], type(each["verdict"]), "rule" in each) for at, each in stage.documents().items()}
    assert found == {at: (yes if rule == MUST else no, type(yes), False) for at, rule in WANTED.items()}


@pytest.fixture
def second(stage):
    """The collection of a second sync component, named `by_code`."""
    component = copy.deepcopy(stage.market.config["components"][2])
    component["attributes"] |= {"name": "by_code", "collection": "second", "base_model_id_fields": ["model_code"]}
    stage.market.config["components"].append(component)
    return stage.database.second


def test_every_sync_component_runs_into_its_own_collection(stage, second):
    result = stage.run().expect(0)
    syncs = [(sync["name"], sync["collection"], sync["inserted"]) for sync in result.json["syncs"]]
    assert syncs == [("option_code_rules_mongo", "dealer_rules", 6), ("by_code", "second", 6)]
    assert result.json["inserted"] == 12
    assert stage.verdicts() == WANTED
    assert sorted(second.distinct("model_key")) == ["DT", "JL"]


def test_name_picks_one_sync_component(stage, second):
    stage.run("--name", "by_code").expect(0)
    assert (stage.collection.count_documents({}), second.count_documents({})) == (0, 6)


def test_a_guard_on_the_second_component_stops_the_first_from_writing(stage, second):
    second.insert_one(document(key(D1, "AAA", "DT"), sync_owner="stellantis/ca"))
    stage.run_without_writing(4)


@pytest.mark.parametrize(
    ("deployment", "own", "other"),
    [("prod", "MONGO_PPM_URI", "MONGO_PPM_URI_DEV"), ("branch", "MONGO_PPM_URI_DEV", "MONGO_PPM_URI")],
)
def test_each_deployment_uses_its_own_uri_and_never_the_other(stage, deployment, own, other):
    stage.market.config["deployment"] = deployment
    stage.market.run("mongo-sync", env={other: stage.mongo.uri}).expect(2, own)
    assert stage.everything() == {}
    stage.market.run("mongo-sync", env={own: stage.mongo.uri, other: "not a uri"}).expect(0)
    assert stage.verdicts() == WANTED


def test_the_database_may_come_from_the_uri(stage):
    del stage.market.config["mongo"]
    stage.sync(uri=f"{stage.mongo.uri}/{stage.database.name}")


def test_the_configured_database_wins_over_the_uris(stage):
    stage.sync(uri=f"{stage.mongo.uri}/elsewhere")
    assert "elsewhere" not in stage.mongo.client.list_database_names()


def test_a_night_larger_than_one_batch_is_written_whole(stage):
    codes = {f"C{n:05}": MUST if n % 3 else MUST_NOT for n in range(9000)}
    write_rules(stage.market, {("d1", "b1", "OPTION_CODE", code): rule for code, rule in codes.items()})
    stage.seed(document(key(D1, f"C{n:05}")) for n in range(6000, 11500))
    result = stage.sync("--allow-mass-flip", wanted={key(D1, code): rule for code, rule in codes.items()})
    assert list(counts(result).values()) == [6000, 1000, 2000, 0, 2500]
