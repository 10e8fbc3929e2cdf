"""Edits that give a table's manifests and metadata the shapes that other writers leave."""

import json
from collections.abc import Callable

import pyarrow as pa
from support.market import Market

from .handmade import Avro, Handmade
from .layouts import BEFORE, BY_DAY, change, store


def renamed_partition_field(table: Handmade) -> None:
    """As ClickHouse writes it."""
    table.edit_manifests(lambda avro: avro.rename("data_file", "partition", "partition_date", to="other"))


def swapped_partition_fields(table: Handmade) -> None:
    def swap(avro: Avro) -> None:
        for old, new in [("partition_date", "spare"), ("since", "partition_date"), ("spare", "since")]:
            avro.rename("data_file", "partition", old, to=new)

    table.edit_manifests(swap)


def older_names_in_the_list(table: Handmade) -> None:
    def rename(avro: Avro) -> None:
        for word in ("added", "existing", "deleted"):
            avro.rename(f"{word}_files_count", to=f"{word}_data_files_count")

    table.edit_list(rename)


def no_header(table: Handmade) -> None:
    table.edit_manifests(lambda avro: avro.header.clear())


def header_of_another_spec(table: Handmade) -> None:
    table.edit_manifests(lambda avro: avro.header.update({"partition-spec": "[]", "partition-spec-id": "0"}))


def header_with_ids_from_0(table: Handmade) -> None:
    """As Spark's `add_files` writes it."""

    def renumber(avro: Avro) -> None:
        schema, spec = json.loads(avro.header["schema"]), json.loads(avro.header["partition-spec"])
        for id, field in enumerate(schema["fields"]):
            field["id"] = id
        for field in spec:
            field["source-id"] -= 1
        avro.header |= {"schema": json.dumps(schema), "partition-spec": json.dumps(spec)}

    table.edit_manifests(renumber)


def header_with_the_avro_schema(table: Handmade) -> None:
    table.edit_manifests(lambda avro: avro.header.update(schema=json.dumps(avro.schema)))


def null_snapshot_ids(table: Handmade) -> None:
    def inherit(avro: Avro) -> None:
        next(field for field in avro.fields() if field["name"] == "snapshot_id")["type"] = ["null", "long"]
        for record in avro.records:
            record["snapshot_id"] = None

    table.edit_manifests(inherit)


def bounds_on_nested_and_dropped_columns(table: Handmade) -> None:
    schema = table.table.schema()
    ids = [schema.find_field(name).field_id for name in ("site", "tags", "tags.element")] + [999]

    def add(avro: Avro) -> None:
        for record in avro.records:
            for bounds in ("lower_bounds", "upper_bounds"):
                known = {bound["key"] for bound in record["data_file"][bounds]}
                record["data_file"][bounds] += [{"key": id, "value": b"\x01\xff\x00"} for id in ids if id not in known]

    table.edit_manifests(add)


def no_operation(table: Handmade) -> None:
    del table.metadata["snapshots"][-1]["summary"]["operation"]
    table.publish()


def overstated_totals(table: Handmade) -> None:
    table.metadata["snapshots"][-1]["summary"] |= {"total-records": "1000", "total-data-files": "50"}
    table.publish()


def no_partition_field_ids(table: Handmade) -> None:
    table.metadata["partition-spec"] = table.metadata["partition-specs"][-1]["fields"]
    for field in table.metadata["partition-spec"]:
        del field["field-id"]
    del table.metadata["last-partition-id"]
    table.publish()


SHAPES = [
    renamed_partition_field,
    swapped_partition_fields,
    older_names_in_the_list,
    no_header,
    header_of_another_spec,
    header_with_ids_from_0,
    header_with_the_avro_schema,
    null_snapshot_ids,
    bounds_on_nested_and_dropped_columns,
    no_operation,
    overstated_totals,
]
CASES = [(shape, version) for shape in SHAPES for version in (1, 2)] + [(no_partition_field_ids, 1)]


def reshape(market: Market, asset: str, rows: pa.Table, shape: Callable[[Handmade], None], version: int) -> None:
    """Stores the rows, with the further columns that some shapes need, and then gives the table that shape."""
    rows = change(rows, since=BEFORE, site=pa.scalar({"floor": 1}), tags=pa.scalar(["a"]))
    store(market, asset, rows, BY_DAY | {"since": "identity"}, {"format-version": str(version)})
    shape(Handmade(market, asset))
