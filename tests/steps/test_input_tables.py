"""Input tables that are missing, empty, of the wrong shape, or named differently."""

import pyarrow as pa
import pytest
from support.process import free_port
from support.sample import (
    ATTRIBUTES,
    CANDIDATES,
    DEALER_STATS,
    DEALERS,
    EXPECTED_RULES,
    FEATURES,
    INVENTORY,
    MODELS,
    NATIONAL_STATS,
    SAMPLE,
    to_arrow,
)


def reshape(market, asset, change):
    market.drop(asset)
    market.write(asset, change(to_arrow(asset, SAMPLE[asset])))


@pytest.mark.parametrize(("step", "asset"), [("coverage-check", CANDIDATES), ("dealer-rules", FEATURES)])
def test_a_missing_table_is_named_with_the_tables_found(market, step, asset):
    market.drop(asset)
    market.refuses(2, step, saying=[market.identifier(asset), "consolidated_models"])


@pytest.mark.parametrize(
    ("step", "asset", "column", "found"),
    [("coverage-check", MODELS, "model_year", "trim_identifier"), ("dealer-rules", INVENTORY, "feature_ids", "vin")],
)
def test_a_missing_column_is_named_with_the_columns_found(market, step, asset, column, found):
    reshape(market, asset, lambda rows: rows.drop_columns(column))
    market.refuses(2, step, saying=[market.identifier(asset), column, found])


@pytest.mark.parametrize(
    ("step", "asset", "column", "value"),
    [
        ("coverage-check", MODELS, "model_year", "MY26"),
        ("coverage-check", CANDIDATES, "model_id", 1.5),
        ("coverage-check", CANDIDATES, "model_id", 1),
        ("dealer-rules", INVENTORY, "feature_ids", "f1,f2"),
        ("dealer-rules", DEALER_STATS, "sales_hl90_take_rate", "95%"),
    ],
)
def test_a_column_of_the_wrong_type_is_named(market, step, asset, column, value):
    reshape(market, asset, lambda rows: rows.drop_columns(column).append_column(column, pa.repeat(value, len(rows))))
    market.refuses(2, step, saying=[column])


@pytest.mark.parametrize("asset", [MODELS, INVENTORY, FEATURES, ATTRIBUTES, DEALER_STATS, NATIONAL_STATS])
def test_an_empty_input_exits_5_and_keeps_the_stored_rules(market, asset):
    market.run("dealer-rules").expect()
    market.write(asset, [])
    market.refuses(5, "dealer-rules", saying=[market.identifier(asset), "2026-03-10"])


def test_a_step_needs_only_the_tables_that_its_configuration_uses(market):
    market.drop(DEALERS)
    market.drop(CANDIDATES)
    assert market.run("dealer-rules").expect().json["rules"] == 8


def test_a_step_needs_only_the_columns_that_it_uses(market):
    reshape(market, INVENTORY, lambda rows: rows.select(["model_id"]))
    reshape(market, MODELS, lambda rows: rows.drop_columns(["base_model_id", "model_code", "trim_identifier"]))
    assert market.run("coverage-check").expect().json["checks"][0]["metadata"]["models_in_scope"] == 2


def test_integer_ids_keep_their_type(market):
    for asset in (INVENTORY, DEALER_STATS):
        ids = pa.array([int(row["dealer_id"][1:]) for row in SAMPLE[asset]])
        reshape(market, asset, lambda rows, ids=ids: rows.drop_columns("dealer_id").append_column("dealer_id", ids))
    market.run("dealer-rules").expect()
    assert market.verdicts() == {(int(key[0][1:]), *key[1:]): rule for key, rule in EXPECTED_RULES.items()}


def test_a_tables_entry_fits_another_name_partition_column_and_columns(market):
    rows = to_arrow(INVENTORY, SAMPLE[INVENTORY]).rename_columns({"vin": "vehicle_id"})
    market.catalog.create_namespace("lake")
    today = rows.append_column("ds", pa.repeat("2026-03-10", len(rows)))
    table = market.catalog.create_table("lake.inventory_us", today.schema)
    table.append(today)
    table.append(pa.Table.from_pylist([row | {"ds": "2026-03-09", "dealer_id": "d3"} for row in today.to_pylist()]))
    market.drop(INVENTORY)
    mapping = {"identifier": "lake.inventory_us", "partition_column": "ds", "columns": {"vin": "vehicle_id"}}
    market.config["tables"] = {INVENTORY: mapping}
    market.run("dealer-rules").expect()
    assert market.verdicts() == EXPECTED_RULES


def test_a_null_partition_column_reads_the_whole_table(market):
    market.write(FEATURES, [])
    market.write(FEATURES, SAMPLE[FEATURES], "2020-01-01")
    market.config["tables"] = {FEATURES: {"partition_column": None}}
    assert market.run("dealer-rules").expect().json["rules"] == 8


def test_a_missing_sqlite_catalog_is_named_and_not_created(market):
    missing = market.folder / "typo.db"
    market.config["catalog"]["uri"] = f"sqlite:///{missing}"
    market.refuses(2, "dealer-rules", saying=["typo.db"])
    assert not missing.exists()


def test_an_unreachable_catalog_exits_75_and_is_named_without_its_password(market):
    address = f"127.0.0.1:{free_port()}"
    market.config["catalog"]["uri"] = f"postgresql://etl:hunter2@{address}/lake"
    result = market.refuses(75, "dealer-rules", saying=[address], env={"FORECOURT_LOG": "debug"})
    assert "hunter2" not in result.stdout + result.stderr
