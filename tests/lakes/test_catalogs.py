"""The three steps on each catalog, with the files on S3."""

import json
import sqlite3
from contextlib import closing

import pytest
from lakes.layouts import grade
from lakes.proxy import json_answer
from lakes.stacks import glue_action
from support.sample import EXPECTED_RULES, HISTORY, RULES


@pytest.mark.parametrize("lake", ["sqlite", "postgres", "rest", "glue"], indirect=True)
def test_the_three_steps_run_and_pyiceberg_reads_their_output(lake, mongo, plain):
    database = mongo.fresh_database()
    lake.config["mongo"]["database"] = database.name
    lake.inference["nobs_min"] = 11
    assert lake.run("dealer-rules").expect(0).json["rules"] == len(lake.rules()) == 2
    del lake.inference["nobs_min"]

    assert grade(lake) == plain["checks"]
    lake.run("coverage-check").expect(0)
    assert [row["passed"] for row in lake.read(HISTORY) if row["record"] == "check"] == [True, True]
    result = lake.run("dealer-rules").expect(0).json
    assert lake.rules() == plain["rules"]
    assert int(result["snapshot_id"]) == lake.table(RULES).current_snapshot().snapshot_id
    lake.run("mongo-sync", env={"MONGO_PPM_URI_DEV": mongo.uri}).expect(0)
    synced = sorted((doc["attribute_code"], doc["rule"]) for doc in database.dealer_rules.find())
    assert synced == sorted((key[3], rule) for key, rule in EXPECTED_RULES.items() if key[2] == "OPTION_CODE")
    assert "forecourt.last-sync.option_code_rules_mongo" in lake.table(HISTORY).properties

    # And PyIceberg can go on writing to it.
    lake.table(RULES).delete("dealer_id = 'd1'")
    assert {row["dealer_id"] for row in lake.rules()} == {"d2"}


@pytest.mark.parametrize("lake", ["postgres", "rest", "glue"], indirect=True)
def test_a_missing_table_is_named(lake):
    lake.config["tables"]["consolidated/models"] = {"identifier": "stellantis_us.modles"}
    lake.run("coverage-check").expect(2, "stellantis_us.modles")


@pytest.mark.parametrize("lake", ["postgres"], indirect=True)
def test_a_wrong_postgres_password_is_not_retried_or_shown(lake):
    lake.config["catalog"]["uri"] = lake.config["catalog"]["uri"].replace("p%40ss%20word", "hunter2")
    assert "hunter2" not in lake.run("dealer-rules").expect(2, "password").stderr


def test_a_sql_catalog_from_before_views_existed(market, plain):
    with closing(sqlite3.connect(market.folder / "catalog.db")) as catalog:
        if "iceberg_type" in [column[1] for column in catalog.execute("PRAGMA table_info(iceberg_tables)")]:
            catalog.execute("ALTER TABLE iceberg_tables DROP COLUMN iceberg_type")
    market.run("dealer-rules").expect(0)
    assert market.rules() == plain["rules"]


def test_a_sql_catalog_sees_only_the_tables_under_its_name(market):
    market.config["catalog"]["name"] = "other"
    market.run("dealer-rules").expect(2, "other")


def test_the_rest_catalogs_own_settings_override_ours(lake, plain):
    prefix, lake.config["catalog"]["prefix"] = lake.config["catalog"]["prefix"], "stale"

    def handle(request):
        if request.path.startswith("/v1/config?warehouse="):
            return json_answer(200, {"defaults": {"s3.secret-access-key": "wrong"}, "overrides": {"prefix": prefix}})
        return lake.service.forward(request)

    lake.service.handle = handle
    lake.run("dealer-rules").expect(0)
    assert lake.rules() == plain["rules"]


@pytest.mark.parametrize("lake", ["glue"], indirect=True)
def test_a_glue_commit_keeps_the_rest_of_the_entry(lake):
    lake.run("dealer-rules").expect(0)
    glue, name = lake.catalog.glue, {"DatabaseName": lake.outputs}
    entry = glue.get_table(**name, Name="rules")["Table"]
    assert {"Name": "rule", "Type": "string"}.items() <= entry["StorageDescriptor"]["Columns"][5].items()
    entry = {key: entry[key] for key in ("Name", "TableType", "Parameters", "StorageDescriptor")}
    entry["Parameters"]["team"] = "ordering"
    glue.update_table(**name, TableInput=entry | {"Description": "Read by the app"})
    lake.run("dealer-rules").expect(0)
    after = glue.get_table(**name, Name="rules")["Table"]
    assert (after["Description"], after["Parameters"]["team"]) == ("Read by the app", "ordering")
    assert after["Parameters"]["previous_metadata_location"] == entry["Parameters"]["metadata_location"]
    assert after["StorageDescriptor"]["Columns"] == entry["StorageDescriptor"]["Columns"]


@pytest.mark.parametrize("lake", ["glue"], indirect=True)
def test_glue_calls_are_signed_with_glues_keys_for_its_catalog_id(lake):
    lake.config["catalog"]["glue.id"] = "123456789012"
    lake.run("dealer-rules").expect(0)
    assert {"GetTable", "CreateTable"} <= {glue_action(request) for request in lake.service.requests}
    for request in lake.service.requests:
        assert "Credential=glue-key/" in request.headers["authorization"]
        assert "/us-east-1/glue/aws4_request" in request.headers["authorization"]
        assert json.loads(request.body)["CatalogId"] == "123456789012"
