"""A rules table that something else created or maintains gets one day replaced, and keeps the rest."""

from decimal import Decimal

import pyarrow as pa
import pytest
from lakes.deletes import deletion_vectors, equality_deletes, position_deletes
from lakes.handmade import Handmade
from lakes.layouts import AFTER, BEFORE, BY_DAY, change, create, old_rules, on, store
from support.sample import DAY, RULES

THREE_DAYS = old_rules(BEFORE, DAY, AFTER)


@pytest.fixture(autouse=True)
def as_prod(market):
    """Only prod may write a table that something else created."""
    market.config["deployment"] = "prod"


def assert_replaces_only_the_day(market, plain, **more):
    """Runs twice, so that the second run meets what the first wrote. `more` is how the day's rows differ."""
    others = {day: market.rules(day) for day in (BEFORE, AFTER)}
    assert all(others.values())
    for _ in range(2):
        market.run("dealer-rules").expect(0)
        assert market.rules() == [row | more for row in plain["rules"]]
        assert {day: market.rules(day) for day in others} == others
    table = market.table(RULES)
    files = [task.file for task in table.scan().plan_files()]
    summary = table.current_snapshot().summary
    assert int(summary["total-records"]) == sum(file.record_count for file in files)
    assert int(summary["total-data-files"]) == len(files)


@pytest.mark.parametrize("version", ["1", "2"])
@pytest.mark.parametrize("transform", ["identity", "day", "month", None])
def test_any_partitioning_in_either_format(market, plain, transform, version):
    store(market, RULES, THREE_DAYS, {"partition_date": transform} if transform else {}, {"format-version": version})
    assert_replaces_only_the_day(market, plain)
    table = market.table(RULES)
    assert table.format_version == int(version)
    table.append(old_rules(DAY))
    assert len(market.rules()) == len(plain["rules"]) + 3


@pytest.mark.parametrize("spec", [BY_DAY | {"dealer_id": "bucket[4]"}, {"rule": "identity"}], ids=["too", "alone"])
def test_partitioned_by_another_column(market, plain, spec):
    store(market, RULES, THREE_DAYS, spec)
    assert_replaces_only_the_day(market, plain)
    found = market.table(RULES).scan(f"partition_date = '{DAY}' AND dealer_id = 'd2' AND rule = 'must_have'")
    assert sorted(found.to_arrow()["attribute_code"].to_pylist()) == ["BBB", "CCC"]


def test_extra_optional_columns_are_null_in_the_day_and_kept_in_the_rest(market, plain):
    rows = change(THREE_DAYS, note="kept", tags=pa.scalar(["a"]), audit=pa.scalar({"by": "x"}))
    rows = change(rows, seen=pa.scalar(7, pa.timestamp("us", "UTC")), cost=pa.scalar(3, pa.decimal128(9, 2)))
    store(market, RULES, rows.select(rows.column_names[::-1]), {})
    assert_replaces_only_the_day(market, plain, note=None, tags=None, audit=None, seen=None, cost=None)


def test_a_string_date(market, plain):
    store(market, RULES, change(THREE_DAYS, partition_date=pa.string()))
    assert_replaces_only_the_day(market, plain, partition_date=str(DAY))


def test_files_under_older_specs_and_schemas(market, plain):
    table = store(market, RULES, THREE_DAYS.rename_columns({"rule": "verdict"}).drop_columns("source"), {})
    table.update_schema().rename_column("verdict", "rule").commit()
    table.update_schema().union_by_name(THREE_DAYS.schema).commit()
    table.update_spec().add_identity("partition_date").commit()
    table.append(change(THREE_DAYS, dealer_id="d2"))
    assert_replaces_only_the_day(market, plain)


def test_manifests_that_another_engine_merged(market, plain):
    properties = {"commit.manifest-merge.enabled": "true", "commit.manifest.min-count-to-merge": "1"}
    table = create(market, RULES, THREE_DAYS.schema, BY_DAY, properties)
    for row in range(len(THREE_DAYS)):
        table.append(THREE_DAYS.slice(row, 1))
    assert len(table.current_snapshot().manifests(table.io)) == 1
    assert_replaces_only_the_day(market, plain)


@pytest.mark.parametrize("spec", [BY_DAY, {}], ids=["partitioned", "unpartitioned"])
def test_rows_that_were_deleted_by_position_stay_deleted(market, plain, spec):
    create(market, RULES, THREE_DAYS.schema, spec)
    table = Handmade(market, RULES)
    parts = {day: old_rules(day) for day in (BEFORE, DAY, AFTER)} if spec else {None: THREE_DAYS}
    files = {day: table.data(rows, partition=on(day)) for day, rows in parts.items()}
    table.commit(list(files.values()))
    table.commit([position_deletes(table, {file.path: [1]}, partition=on(day)) for day, file in files.items()])
    assert_replaces_only_the_day(market, plain)
    assert [row["attribute_code"] for row in market.rules(BEFORE)] == ["OLD0", "OLD2"]


def test_old_equality_deletes_hold_for_old_rows_and_spare_new_ones(market, plain):
    store(market, RULES, change(THREE_DAYS, attribute_code="AAA"), {})
    table = Handmade(market, RULES)
    table.commit([equality_deletes(table, pa.table({"partition_date": [DAY, BEFORE], "attribute_code": ["AAA"] * 2}))])
    market.run("dealer-rules").expect(0)
    # PyIceberg cannot read past equality deletes, so the binary does.
    today = market.run("dealer-rules", "--dry-run", "--against", DAY).expect(0).json["changes"]
    assert (today["unchanged"], today["added"], today["dropped"]) == (len(plain["rules"]), 0, 0)
    earlier = market.run("dealer-rules", "--dry-run", "--against", BEFORE).expect(0).json["changes"]
    assert earlier["added"] == len(plain["rules"])


@pytest.mark.parametrize("spec", [BY_DAY, {}], ids=["partitioned", "unpartitioned"])
def test_no_rules_clear_the_day(market, spec):
    store(market, RULES, THREE_DAYS, spec)
    market.inference["nobs_min"] = 1000
    assert market.run("dealer-rules").expect(0).json["rules"] == 0
    assert market.table(RULES).scan().to_arrow().sort_by("partition_date") == old_rules(BEFORE, AFTER)


@pytest.mark.parametrize("version", ["1", "2"])
def test_earlier_snapshots_tags_and_properties_survive(market, plain, version):
    table = store(market, RULES, THREE_DAYS, {}, {"owner": "ordering", "format-version": version})
    before = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_tag(before, "audited").commit()
    assert_replaces_only_the_day(market, plain)
    table.refresh()
    assert table.properties["owner"] == "ordering"
    assert table.snapshot_by_name("audited").snapshot_id == before
    assert table.scan(snapshot_id=before).to_arrow() == THREE_DAYS


def required(rows, name):
    return rows.cast(pa.schema(field.with_nullable(field.name != name) for field in rows.schema))


@pytest.mark.parametrize(
    "rows, word",
    [
        (required(change(THREE_DAYS, approver="x"), "approver"), "approver"),
        (THREE_DAYS.drop_columns("attribute_code"), "attribute_code"),
        (change(THREE_DAYS, dealer_id=7), "dealer_id"),
        (required(THREE_DAYS, "demand_rate"), "demand_rate"),
    ],
    ids=["extra-required", "missing", "other-type", "required-but-null"],
)
def test_a_table_that_cannot_hold_the_rules_is_left_alone(market, rows, word):
    pin = {"attribute_type": "OPTION_CODE", "attribute_code": "BBB", "rule": "must_have"}
    market.inference["overrides"] = [{"dealer_filter": {"dealer_code": "44394"}} | pin]
    before = store(market, RULES, rows).metadata_location
    market.run("dealer-rules").expect(2, word)
    assert market.table(RULES).metadata_location == before


@pytest.mark.parametrize("absent", [["source"], ["demand_rate", "nobs", "source"]], ids=["source", "all-three"])
def test_a_table_without_the_columns_that_only_explain_a_rule(market, plain, absent):
    store(market, RULES, THREE_DAYS.drop_columns(absent))
    rules = pa.Table.from_pylist(plain["rules"]).drop_columns(absent).to_pylist()
    assert_replaces_only_the_day(market, {"rules": rules})
    assert market.run("dealer-rules", "--dry-run").expect(0).json["changes"]["unchanged"] == len(rules)


def test_upper_case_names(market, plain):
    names = THREE_DAYS.column_names
    table = store(market, RULES, THREE_DAYS.rename_columns([name.upper() for name in names]), {})
    market.run("dealer-rules").expect(0)
    written = table.refresh().scan().to_arrow().rename_columns(names).to_pylist()
    expected = old_rules(BEFORE, AFTER).to_pylist() + plain["rules"]
    assert len(written) == len(expected) and all(row in written for row in expected)


@pytest.mark.parametrize("absent", [[], ["cost", "digest"]], ids=["in-the-file", "absent"])
def test_decimal_and_binary_partition_values_are_kept(market, plain, absent):
    values = {"cost": Decimal("-12.50"), "digest": b"\x00\xff"}
    rows = change(THREE_DAYS, cost=pa.scalar(values["cost"], pa.decimal128(9, 2)), digest=values["digest"])
    create(market, RULES, rows.schema, dict.fromkeys(values, "identity"))
    table = Handmade(market, RULES)
    table.commit([table.data(rows.drop_columns(absent), partition=values)])
    assert_replaces_only_the_day(market, plain, cost=None, digest=None)
    partitions = {tuple(task.file.partition[at] for at in (0, 1)) for task in market.table(RULES).scan().plan_files()}
    assert partitions == {tuple(values.values()), (None, None)}


@pytest.mark.parametrize("spec", [BY_DAY, {}], ids=["partitioned", "unpartitioned"])
def test_format_3_with_a_deletion_vector(market, plain, spec):
    create(market, RULES, THREE_DAYS.schema, spec)
    table = Handmade(market, RULES, version=3)
    parts = {day: old_rules(day) for day in (BEFORE, DAY, AFTER)} if spec else {None: THREE_DAYS}
    files = {day: table.data(rows, partition=on(day)) for day, rows in parts.items()}
    table.commit(list(files.values()))
    table.commit(*(deletion_vectors(table, {file.path: [1]}, partition=on(day)) for day, file in files.items()))
    assert_replaces_only_the_day(market, plain)
    metadata = Handmade(market, RULES).metadata
    first, second = metadata["snapshots"][-2:]
    assert first["first-row-id"] == len(THREE_DAYS) and second["added-rows"] >= len(plain["rules"])
    assert second["first-row-id"] == first["first-row-id"] + first["added-rows"]
    assert metadata["next-row-id"] == second["first-row-id"] + second["added-rows"]


def test_format_1_keeps_the_counts_of_other_manifests_and_can_be_upgraded(market, plain):
    table = create(market, RULES, THREE_DAYS.schema, BY_DAY, {"format-version": "1"})
    for day in (BEFORE, AFTER):
        table.append(old_rules(day))
    market.run("dealer-rules").expect(0)
    manifests = table.refresh().current_snapshot().manifests(table.io)
    assert sorted(manifest.added_rows_count for manifest in manifests) == [3, 3, 8]
    for manifest in manifests:
        counts = manifest.added_files_count, manifest.existing_files_count, manifest.deleted_files_count
        assert counts == (len(manifest.fetch_manifest_entry(table.io)), 0, 0)
    table.transaction().upgrade_table_version(2).commit_transaction()
    table.append(old_rules(DAY))
    assert_replaces_only_the_day(market, plain)


def test_format_1_with_a_dropped_partition_field(market, plain):
    table = store(market, RULES, THREE_DAYS, {"rule": "identity"} | BY_DAY, {"format-version": "1"})
    table.update_spec().remove_field("rule").commit()
    assert str(table.spec().fields[0].transform) == "void"
    assert_replaces_only_the_day(market, plain)
