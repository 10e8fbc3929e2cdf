"""Columns are found by field id, whatever has happened to their names and types since a file was written."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from lakes.handmade import Handmade
from lakes.layouts import change, create, dated, on, outcome, store, three_days
from pyiceberg.types import BooleanType, DoubleType, LongType, StringType
from support.sample import (
    CANDIDATES,
    DAY,
    DEALER_STATS,
    EXPECTED_RULES,
    FEATURES,
    INVENTORY,
    MODELS,
    NATIONAL_STATS,
    RULES,
    SAMPLE,
)

IDS = ("dealer_id", "model_id", "base_model_id", "feature_id", "feature_ids", "vin")


def rename(table, **names):
    for old, new in names.items():
        table.update_schema().rename_column(old, new).commit()


def test_columns_that_swapped_names_after_the_last_write(market, plain):
    names = {"vin": "dealer_id", "dealer_id": "vin", "feature_ids": "build", "partition_date": "ds"}
    table = store(market, INVENTORY, three_days(INVENTORY).rename_columns(names), {"ds": "month"})
    rename(table, vin="spare", dealer_id="vin", spare="dealer_id", build="feature_ids", ds="partition_date")
    assert outcome(market) == plain


def test_columns_that_moved_or_were_dropped(market, plain):
    rows = dated(INVENTORY)
    table = store(market, INVENTORY, rows.slice(0, 15).add_column(0, "lot", pa.repeat("x", 15)))
    table.update_schema().delete_column("lot").move_first("feature_ids").commit()
    table.append(rows.slice(15))
    assert outcome(market) == plain


def test_a_column_added_again_does_not_bring_back_its_old_values(market, plain):
    # Read by name, the old rows would be one vehicle. With no VIN, each is a vehicle of its own.
    rows = dated(INVENTORY)
    table = store(market, INVENTORY, change(rows.slice(0, 15), vin="SAME"))
    table.update_schema().delete_column("vin").commit()
    table.update_schema().add_column("vin", StringType()).commit()
    table.append(rows.slice(15))
    assert outcome(market) == plain


def test_a_dropped_column_is_missing_although_the_files_have_it(market):
    market.table(INVENTORY).update_schema().delete_column("feature_ids").commit()
    market.run("dealer-rules").expect(2, "feature_ids", "consolidated_inventory")


def test_promoted_columns(market, plain):
    for asset, column, old, new, promoted in [
        (MODELS, "model_year", pa.int32(), pa.int64(), LongType()),
        (DEALER_STATS, "nobs", pa.float32(), pa.float64(), DoubleType()),
    ]:
        table = store(market, asset, change(dated(asset).slice(0, 1), **{column: old}))
        table.update_schema().update_column(column, promoted).commit()
        table.append(change(dated(asset).slice(1), **{column: new}))
    assert outcome(market) == plain


def test_required_columns_and_unused_columns_of_any_type(market, plain):
    unused = {
        "price": pa.scalar(1, pa.decimal128(9, 2)),
        "seen": pa.scalar(0, pa.timestamp("us", "UTC")),
        "address": pa.scalar({"vin": "SAME", "dealer_id": "d3"}),
        "tags": pa.scalar([("a", 1)], pa.map_(pa.string(), pa.int64())),
        "photo": b"\xff\x00",
    }
    for asset in (MODELS, INVENTORY, CANDIDATES):
        rows = dated(asset)
        rows = rows.cast(pa.schema(field.with_nullable(False) for field in rows.schema))
        store(market, asset, change(rows, **unused).select([*unused, *rows.column_names]))
    assert outcome(market) == plain


def test_a_format_3_default_fills_files_older_than_its_column(market, plain):
    table = store(market, MODELS, dated(MODELS).drop_columns("code_guides_exists"))
    table.update_schema().add_column("code_guides_exists", BooleanType()).commit()
    table = Handmade(market, MODELS, version=3)
    table.metadata["schemas"][-1]["fields"][-1] |= {"initial-default": True, "write-default": False}
    table.commit()
    assert outcome(market) == plain


def add_format_3_columns(market, *kinds):
    table = Handmade(market, INVENTORY, version=3)
    for kind in kinds:
        table.metadata["last-column-id"] = id = table.metadata["last-column-id"] + 1
        table.metadata["schemas"][-1]["fields"].append({"id": id, "name": f"c{id}", "type": kind, "required": False})
    table.commit()


def test_unused_columns_of_format_3_types(market, plain):
    add_format_3_columns(market, "variant", "timestamp_ns")
    assert outcome(market) == plain


def test_a_column_of_an_unsupported_type_is_refused_by_name(market):
    add_format_3_columns(market, "geometry")
    market.run("dealer-rules").expect(2, "consolidated_inventory", "geometry")


def numbered(rows, kind):
    """d1 becomes 1, and so on. VINs become the row number."""

    def number(text):
        return pc.utf8_slice_codeunits(text, 1).cast(kind)

    for name in set(IDS) & set(rows.column_names):
        column = rows[name].combine_chunks()
        if name == "feature_ids":
            column = pa.ListArray.from_arrays(column.offsets, number(column.values))
        else:
            column = pa.array(range(len(rows)), kind) if name == "vin" else number(column)
        rows = change(rows, **{name: column})
    return rows


@pytest.mark.parametrize("kind", [pa.int32(), pa.int64()], ids=str)
def test_integer_ids_stay_integers(market, plain, kind):
    for asset in SAMPLE:
        store(market, asset, numbered(dated(asset), kind))
    result = outcome(market)
    assert result["rules"] == numbered(pa.Table.from_pylist(plain["rules"]), kind).to_pylist()
    counts = result["checks"][1]["metadata"]["below_floor_breakdown"]
    assert {row["model_id"]: row["candidates"] for row in counts} == {1: 12, 2: 6}
    written = market.table(RULES).schema().as_arrow()
    assert (written.field("dealer_id").type, written.field("base_model_id").type) == (pa.int64(),) * 2


def test_ids_of_different_types_are_refused_rather_than_left_unmatched(market):
    for asset, step in [(CANDIDATES, "coverage-check"), (FEATURES, "dealer-rules")]:
        store(market, asset, numbered(dated(asset), pa.int64()))
        market.run(step).expect(2, "_id")


def test_a_null_list_is_an_unknown_build_and_a_null_element_is_nothing(market, plain):
    # By hand, because PyIceberg may store a null list as an empty one.
    rows = [row | {"feature_ids": [None, *row["feature_ids"]]} for row in SAMPLE[INVENTORY]]
    rows = dated(INVENTORY, rows=[rows[0] | {"vin": "unknown", "feature_ids": None}, *rows])
    create(market, INVENTORY, rows.schema)
    table = Handmade(market, INVENTORY)
    table.commit([table.data(rows, partition=on(DAY))])
    assert outcome(market) == plain


def test_decimal_rates_and_integer_counts(market):
    rates = {"sales_hl90_take_rate": pa.decimal128(5, 4)}
    store(market, DEALER_STATS, change(dated(DEALER_STATS), nobs=pa.int64(), **rates))
    store(market, NATIONAL_STATS, change(dated(NATIONAL_STATS), **rates))
    market.run("dealer-rules").expect(0)
    assert market.verdicts() == EXPECTED_RULES
