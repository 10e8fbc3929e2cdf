"""Columns are found by field id, whatever has happened to their names and types since a file was written."""

import uuid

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


def add_format_3_column(market, kind):
    table = Handmade(market, INVENTORY, version=3)
    table.metadata["last-column-id"] = id = table.metadata["last-column-id"] + 1
    table.metadata["schemas"][-1]["fields"].append({"id": id, "name": "extra", "type": kind, "required": False})
    table.commit()


@pytest.mark.parametrize("kind", ["variant", "timestamp_ns", "unknown", "geometry", "geography(srid:4269, karney)"])
def test_an_unused_column_of_a_format_3_type(market, plain, kind):
    add_format_3_column(market, kind)
    assert outcome(market) == plain


def test_a_column_of_an_unsupported_type_is_refused_by_name_when_it_is_used(market):
    add_format_3_column(market, "geometry")
    market.config["tables"] = {INVENTORY: {"columns": {"vin": "extra"}}}
    market.run("dealer-rules").expect(2, "consolidated_inventory", "vin")


def test_upper_case_names_need_no_mapping(market, plain):
    for asset in SAMPLE:
        rows = three_days(asset)
        store(
            market,
            asset,
            rows.rename_columns([name.upper() for name in rows.column_names]),
            {"PARTITION_DATE": "identity"},
        )
    assert outcome(market) == plain


def test_the_exact_name_wins_over_another_case(market, plain):
    store(market, INVENTORY, dated(INVENTORY).add_column(0, "VIN", pa.repeat("SAME", 30)))
    assert outcome(market) == plain


def test_two_names_in_other_cases_are_refused(market):
    store(market, INVENTORY, change(dated(INVENTORY).rename_columns({"vin": "Vin"}), VIN="SAME"))
    market.refuses(2, "dealer-rules", saying=["Vin", "VIN"])


def test_uuid_ids_read_as_their_usual_text(market, plain):
    ids = {dealer: uuid.UUID(f"f79c3e09-677c-4bbd-a479-3f349cb785e{dealer[1]}") for dealer in ("d1", "d2")}
    rows = dated(INVENTORY)
    dealers = pa.array([ids[dealer].bytes for dealer in rows["dealer_id"].to_pylist()], pa.uuid())
    store(market, INVENTORY, change(rows, dealer_id=dealers))
    # The other side of the join has them as text.
    store(market, DEALER_STATS, change(dated(DEALER_STATS), dealer_id=str(ids["d1"])))
    assert outcome(market)["rules"] == [row | {"dealer_id": str(ids[row["dealer_id"]])} for row in plain["rules"]]


def with_structs(rows, column, field, **more):
    builds = [[more | {field: id} for id in build] for build in rows["feature_ids"].to_pylist()]
    return rows.drop_columns("feature_ids").append_column(column, pa.array(builds))


@pytest.mark.parametrize(
    "column, field, columns",
    [
        ("feature_ids", "feature_id", {}),
        ("feature_ids", "id", {}),
        ("features", "code", {"feature_ids": "features.code"}),
    ],
    ids=["feature_id", "id", "mapped"],
)
def test_features_as_a_list_of_structs(market, plain, column, field, columns):
    store(market, INVENTORY, with_structs(dated(INVENTORY), column, field, label="f1"))
    market.config["tables"] = {INVENTORY: {"columns": columns}}
    assert outcome(market) == plain


def test_a_list_of_structs_with_no_id_is_refused(market):
    store(market, INVENTORY, with_structs(dated(INVENTORY), "feature_ids", "code", label="f1"))
    market.refuses(2, "dealer-rules", saying=["feature_ids", "code"])


def test_structs_that_gained_and_renamed_a_field(market, plain):
    def shaped(rows, field, **more):
        sites = pa.array([more | {field: dealer} for dealer in rows["dealer_id"].to_pylist()])
        return change(with_structs(rows, "feature_ids", field, **more).drop_columns("dealer_id"), site=sites)

    table = store(market, INVENTORY, shaped(dated(INVENTORY).slice(0, 15), "key"))
    for struct in (("site",), ("feature_ids", "element")):
        table.update_schema().rename_column((*struct, "key"), "id").commit()
        table.update_schema().add_column((*struct, "label"), StringType()).commit()
        table.update_schema().move_first((*struct, "label")).commit()
    table.append(shaped(dated(INVENTORY).slice(15), "id", label="f1"))
    market.config["tables"] = {INVENTORY: {"columns": {"dealer_id": "site.id"}}}
    assert outcome(market) == plain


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
