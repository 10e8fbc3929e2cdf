"""`tables:` fits tables with other names and shapes."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from lakes.layouts import BEFORE, change, dated, grade, old_rules, outcome, store, three_days
from lakes.stacks import MappedMarket
from pyiceberg.expressions import EqualTo
from support.sample import CANDIDATES, DAY, DEALER_STATS, INVENTORY, MODELS, RULES


@pytest.fixture
def market(market):
    mapped = MappedMarket(market.folder)
    mapped.config["tables"] = {}
    return mapped


def test_another_identifier_partition_column_and_column_names(market, plain):
    market.drop(INVENTORY)
    columns = {"vin": "vehicle_id", "dealer_id": "model_id", "model_id": '"Model Id"'}
    market.config["tables"][INVENTORY] = {"identifier": "lake.us.stock", "partition_column": "ds", "columns": columns}
    names = {"vin": "vehicle_id", "dealer_id": "model_id", "model_id": "Model Id", "partition_date": "ds"}
    # Their own `vin` is not ours.
    store(market, INVENTORY, change(three_days(INVENTORY).rename_columns(names), vin="SAME"), {"ds": "month"})
    assert outcome(market) == plain


@pytest.mark.parametrize("name", ["as-of", "día", "1st day"])
def test_a_partition_field_whose_name_avro_does_not_allow(market, plain, name):
    market.config["deployment"] = "prod"
    for asset, rows in [(CANDIDATES, three_days(CANDIDATES)), (RULES, old_rules(BEFORE, DAY))]:
        market.config["tables"][asset] = {"partition_column": name}
        store(market, asset, rows.rename_columns({"partition_date": name}), {name: "identity"})
    assert grade(market) == plain["checks"]
    for _ in range(2):
        market.run("dealer-rules").expect(0)
    days = {day: len(market.table(RULES).scan(EqualTo(name, str(day))).to_arrow()) for day in (BEFORE, DAY)}
    assert days == {BEFORE: 3, DAY: 8}


def test_columns_computed_from_theirs(market, plain):
    rows = three_days(DEALER_STATS)
    rows = change(rows, percent=pc.multiply(rows["sales_hl90_take_rate"], 4), retail=15.0, fleet=5.0)
    store(market, DEALER_STATS, rows.drop_columns(["sales_hl90_take_rate", "nobs"]))
    columns = {"sales_hl90_take_rate": "percent / 4", "nobs": "retail + fleet"}
    market.config["tables"][DEALER_STATS] = {"columns": columns}
    store(market, MODELS, change(dated(MODELS), model_year="2026", guide="Y").drop_columns("code_guides_exists"))
    columns = {"model_year": "CAST(model_year AS INT)", "code_guides_exists": "guide = 'Y'"}
    market.config["tables"][MODELS] = {"columns": columns}
    store(market, CANDIDATES, change(dated(CANDIDATES), model_id=pc.utf8_upper(dated(CANDIDATES)["model_id"])))
    market.config["tables"][CANDIDATES] = {"columns": {"model_id": "lower(model_id)"}}
    assert outcome(market) == plain


def test_a_table_without_dates_is_read_whole(market, plain):
    for asset in (MODELS, INVENTORY):
        store(market, asset, dated(asset).drop_columns("partition_date"), {})
    market.run("dealer-rules").expect(2, "partition_date")
    market.config["tables"] = {asset: {"partition_column": None} for asset in (MODELS, INVENTORY)}
    assert outcome(market) == plain


def test_a_constant_column_keeps_the_number_of_rows(market):
    market.config["tables"][CANDIDATES] = {"columns": {"model_id": "'m1'"}}
    counts = grade(market)[1]["metadata"]["below_floor_breakdown"]
    assert {row["model_id"]: row["candidates"] for row in counts} == {"m1": 18, "m2": 0}


def test_the_rules_are_written_under_their_names(market, plain):
    names = {"partition_date": "ds", "rule": "verdict", "dealer_id": "shop"}
    mapping = {"identifier": "app.rules", "partition_column": "ds", "columns": {"rule": "verdict", "dealer_id": "shop"}}
    market.config["tables"][RULES] = mapping
    market.run("dealer-rules").expect(0)
    assert market.run("dealer-rules", "--dry-run", "--against", DAY).expect(0).json["changes"]["unchanged"] == 8
    market.run("dealer-rules").expect(0)
    expected = pa.Table.from_pylist(plain["rules"]).rename_columns(names).to_pylist()
    written = market.table(RULES).scan().to_arrow().to_pylist()
    assert len(written) == len(expected) and all(row in written for row in expected)


@pytest.mark.parametrize(
    "asset, mapping, words",
    [
        (INVENTORY, {"identifier": "lake.nowhere"}, ["lake.nowhere"]),
        (INVENTORY, {"partition_column": "ds"}, ["ds", "partition_date"]),
        (INVENTORY, {"partition_column": "feature_ids"}, ["feature_ids"]),
        (INVENTORY, {"columns": {"vin": "vehicle_id"}}, ["vehicle_id", "feature_ids"]),
        (INVENTORY, {"columns": {"vin": "max(vin)"}}, ["vin"]),
        (INVENTORY, {"columns": {"feature_ids": "vin"}}, ["feature_ids"]),
        (DEALER_STATS, {"columns": {"nobs": "CAST(dealer_id AS INT)"}}, ["country_by_dealer_base_model"]),
        (RULES, {"columns": {"rule": "upper(verdict)"}}, ["rule"]),
    ],
    ids=["table", "date", "date-type", "column", "aggregate", "type", "failing-cast", "written-expression"],
)
def test_a_mapping_that_does_not_fit_is_named(market, asset, mapping, words):
    market.config["tables"][asset] = mapping
    market.run("dealer-rules").expect(2, *words)
    assert not market.exists(RULES)
