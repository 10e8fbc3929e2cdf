"""However a table is partitioned and versioned, a step reads one day's rows and no others."""

import gzip
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from lakes.handmade import Handmade
from lakes.layouts import AFTER, BEFORE, BY_DAY, change, create, dated, grade, on, outcome, store, three_days
from support.sample import CANDIDATES, DAY, DEALER_STATS, INVENTORY, MODELS, SAMPLE, candidates

# One is counted, one has lists, and one fails on a repeated row.
TELLING = [CANDIDATES, INVENTORY, DEALER_STATS]


@pytest.mark.parametrize("transform", ["identity", "day", "month", "year", "bucket[2]", "void", None])
def test_a_date_column_under_any_transform(market, plain, transform):
    for asset in SAMPLE if transform in ("month", None) else TELLING:
        store(market, asset, three_days(asset), {"partition_date": transform} if transform else {})
    assert outcome(market) == plain


@pytest.mark.parametrize("transform", ["identity", "truncate[7]", "bucket[2]", None])
def test_an_iso_string_column_under_any_transform(market, plain, transform):
    for asset in TELLING:
        rows = change(three_days(asset), partition_date=pa.string())
        store(market, asset, rows, {"partition_date": transform} if transform else {})
    assert outcome(market) == plain


@pytest.mark.parametrize("spec", [{"model_id": "bucket[4]"} | BY_DAY, {"model_id": "identity"}], ids=["too", "alone"])
def test_partitioned_by_another_column(market, plain, spec):
    for asset in (CANDIDATES, INVENTORY):
        store(market, asset, three_days(asset), spec)
    assert outcome(market) == plain


@pytest.mark.parametrize("version", [1, 2])
def test_an_evolved_spec_with_the_day_spread_over_every_spec(market, plain, version):
    for asset in TELLING:
        rows = three_days(asset)
        parts = [rows.take(list(range(start, len(rows), 3))) for start in range(3)]
        table = store(market, asset, parts[0], {}, {"format-version": str(version)})
        table.update_spec().add_field("partition_date", "month", "month").commit()
        table.append(parts[1])
        table.update_spec().remove_field("month").add_identity("partition_date").commit()
        # Format 1 keeps the removed field, always null, and PyIceberg cannot write under that.
        table = Handmade(market, asset)
        days = {day: parts[2].filter(pc.field("partition_date") == day) for day in (BEFORE, DAY, AFTER)}
        table.commit([table.data(part, partition=on(day) | {"month": None}) for day, part in days.items()])
    assert outcome(market) == plain


@pytest.mark.parametrize("statistics", [True, False])
def test_row_groups_that_straddle_days(market, plain, statistics):
    for asset in TELLING:
        rows = three_days(asset)
        create(market, asset, rows.schema, {})
        table = Handmade(market, asset)
        table.commit([table.data(rows, {"row_group_size": 4, "write_statistics": statistics})])
    assert outcome(market) == plain


@pytest.mark.parametrize("spec", [BY_DAY, {}], ids=["partitioned", "unpartitioned"])
def test_rows_without_a_date_belong_to_no_day(market, plain, spec):
    for asset in TELLING:
        undated = change(dated(asset, AFTER), partition_date=pa.scalar(None, pa.date32()))
        store(market, asset, pa.concat_tables([dated(asset), undated]), spec)
    assert outcome(market) == plain


def test_rows_older_than_the_partition_column_belong_to_no_day(market, plain):
    for asset in TELLING:
        table = store(market, asset, dated(asset, BEFORE).drop_columns("partition_date"), {})
        table.update_schema().union_by_name(dated(asset).schema).commit()
        table.append(dated(asset))
    assert outcome(market) == plain


def test_partition_columns_that_are_absent_from_the_files(market, plain):
    for asset in (MODELS, CANDIDATES, INVENTORY):
        rows = change(three_days(asset), note="kept")
        create(market, asset, rows.schema, BY_DAY | {"model_id": "identity"})
        table, files = Handmade(market, asset), []
        for partition in rows.group_by(["partition_date", "model_id"]).aggregate([]).to_pylist():
            part = [row for row in rows.to_pylist() if partition.items() <= row.items()]
            part = pa.Table.from_pylist(part, rows.schema).drop_columns(list(partition))
            files.append(table.data(part, partition=partition))
        table.commit(files)
    assert outcome(market) == plain


def test_format_1(market, plain):
    for asset in SAMPLE:
        store(market, asset, three_days(asset), BY_DAY, {"format-version": "1"})
    assert outcome(market) == plain


def test_format_1_upgraded_to_2(market, plain):
    for asset in TELLING:
        rows = dated(asset)
        table = store(market, asset, rows.slice(0, 2), BY_DAY, {"format-version": "1"})
        table.transaction().upgrade_table_version(2).commit_transaction()
        table.append(rows.slice(2))
    assert outcome(market) == plain


@pytest.mark.parametrize("version", [1, 3])
def test_formats_1_and_3_as_other_engines_write_them(market, plain, version):
    for asset in SAMPLE:
        create(market, asset, dated(asset).schema, BY_DAY, {"format-version": str(min(version, 2))})
        table = Handmade(market, asset, version)
        table.commit([table.data(dated(asset, day), partition=on(day)) for day in (BEFORE, DAY, AFTER)])
    assert outcome(market) == plain


def test_format_1_upgraded_to_3(market, plain):
    for asset in TELLING:
        store(market, asset, three_days(asset), BY_DAY, {"format-version": "1"})
        table = Handmade(market, asset, version=3)
        table.metadata["last-sequence-number"] = 0
        table.publish()
    assert outcome(market) == plain


@pytest.mark.parametrize(
    "value, predicate",
    [(pa.scalar(Decimal("-12.50"), pa.decimal128(9, 2)), "lot = -12.5"), (b"\x00\xff", "lot IS NOT NULL")],
    ids=["decimal", "binary"],
)
def test_partition_values_of_other_types_that_are_absent_from_the_files(market, plain, value, predicate):
    rows = change(dated(MODELS), lot=value)
    create(market, MODELS, rows.schema, BY_DAY | {"lot": "identity"})
    table = Handmade(market, MODELS)
    lot = rows["lot"][0].as_py()
    table.commit([table.data(rows.drop_columns("lot"), partition=on(DAY) | {"lot": lot})])
    market.coverage["orderable_models_filter"] = predicate
    assert outcome(market) == plain


def test_gzipped_metadata_and_every_common_manifest_compression(market, plain):
    for asset, codec in zip(TELLING, ["null", "snappy", "zstandard"], strict=True):
        create(market, asset, dated(asset).schema)
        table = Handmade(market, asset)
        table.codec = codec
        table.commit([table.data(dated(asset), partition=on(DAY))])
        table.publish("v.gz.metadata.json", gzip.compress)
    assert outcome(market) == plain


def test_only_the_current_snapshot_of_main_counts(market, plain):
    market.write(CANDIDATES, candidates(m1=40))
    market.write(CANDIDATES, SAMPLE[CANDIDATES])
    table = market.table(CANDIDATES)
    good = table.current_snapshot().snapshot_id
    table.append(dated(CANDIDATES))
    table.manage_snapshots().rollback_to_snapshot(good).commit()
    table.manage_snapshots().create_branch(good, "audit").commit()
    table.append(dated(CANDIDATES), branch="audit")
    assert grade(market) == plain["checks"]


def test_a_table_that_was_never_written_is_late_input(market):
    create(market, MODELS, dated(MODELS).schema)
    market.run("coverage-check").expect(5, "models")
