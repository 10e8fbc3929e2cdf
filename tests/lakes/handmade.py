"""Iceberg commits written from the specification, for what other engines write and PyIceberg cannot."""

import io
import json
import sqlite3
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Any

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest
from pyiceberg.conversions import to_bytes
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.schema import Schema
from pyiceberg.types import StructType
from pyiceberg.utils.schema_conversion import AvroSchemaConversion
from support.market import Market

DATA, POSITION_DELETES, EQUALITY_DELETES = range(3)
EXISTING, ADDED, DELETED = range(3)
TOTALS = [
    ("total-data-files", DATA, "files_count"),
    ("total-records", DATA, "rows_count"),
    ("total-delete-files", POSITION_DELETES, "files_count"),
]
Record = dict[str, Any]


@dataclass
class File:
    """A manifest entry. `sequence` is its data sequence number, or None to inherit the commit's."""

    data_file: Record
    spec_id: int
    status: int = ADDED
    sequence: int | None = None

    @property
    def path(self) -> str:
        return self.data_file["file_path"]


@dataclass
class Avro:
    """A manifest or a manifest list, taken apart."""

    schema: Record
    records: list[Record]
    header: dict[str, str]

    @classmethod
    def parse(cls, content: bytes) -> "Avro":
        reader = fastavro.reader(io.BytesIO(content))
        header = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}
        return cls(json.loads(reader.metadata["avro.schema"]), list(reader), header)

    def encode(self) -> bytes:
        buffer = io.BytesIO()
        fastavro.writer(buffer, self.schema, self.records, metadata=self.header)
        return buffer.getvalue()

    def fields(self, *path: str) -> list[Record]:
        """The schema's fields in a nested record."""
        fields = self.schema["fields"]
        for name in path:
            fields = next(field for field in fields if field["name"] == name)["type"]["fields"]
        return fields

    def rename(self, *path: str, to: str) -> None:
        """Renames a field in the schema and the records. Its id stays."""
        *parents, name = path
        next(field for field in self.fields(*parents) if field["name"] == name)["name"] = to
        for record in self.records:
            for parent in parents:
                record = record[parent]
            record[to] = record.pop(name)


@cache
def entry_schema(version: int, partition: StructType) -> Record:
    fields = manifest.data_file_with_partition(partition, version).fields
    if version == 2:
        fields += (manifest.DATA_FILE_TYPE[3].field_by_name("referenced_data_file"),)
    schema = manifest.manifest_entry_schema_with_data_file(version, StructType(*fields))
    return AvroSchemaConversion().iceberg_to_avro(schema, "manifest_entry")


class Handmade:
    """Takes over a table in a SQLite catalog. Edit `metadata` freely; `commit` and `publish` store it."""

    def __init__(self, market: Market, asset: str, version: int | None = None):
        self.market, self.table = market, market.table(asset)
        self.metadata = json.loads(self.read(self.table.metadata_location))
        self.codec = "deflate"
        snapshot = self.table.current_snapshot()
        self.manifests = Avro.parse(self.read(snapshot.manifest_list)).records if snapshot else []
        if version == 3:
            self.metadata |= {"format-version": 3, "next-row-id": 0}

    @property
    def version(self) -> int:
        return self.metadata["format-version"]

    def read(self, path: str) -> bytes:
        with self.table.io.new_input(path).open() as file:
            return file.read()

    def put(self, name: str, content: bytes) -> str:
        path = f"{self.table.location()}/{uuid.uuid4().hex}-{name}"
        with self.table.io.new_output(path).create() as file:
            file.write(content)
        return path

    def entry(self, path: str, size: int, count: int, spec_id: int | None = None, **data_file: Any) -> File:
        known = {"file_path": path, "file_size_in_bytes": size, "record_count": count}
        usual = {"content": DATA, "file_format": "PARQUET", "partition": {}, "block_size_in_bytes": 0}
        file = File(usual | known | data_file, self.table.spec().spec_id if spec_id is None else spec_id)
        # In the tables that forecourt creates, the day's partition field has another name than its column.
        if "partition_date" in (partition := file.data_file["partition"]):
            file.data_file["partition"] = {"part_partition_date": partition["partition_date"]} | partition
        return file

    def parquet(self, rows: pa.Table, options: Record | None = None, name: str = "d.parquet", **entry: Any) -> File:
        """Writes `rows` as they are, with the options of `pyarrow.parquet.write_table`."""
        buffer = io.BytesIO()
        pq.write_table(rows, buffer, **{"store_schema": False} | (options or {}))
        return self.entry(self.put(name, buffer.getvalue()), buffer.tell(), len(rows), **entry)

    def with_ids(self, rows: pa.Table) -> pa.Table:
        """Gives the columns the table's types and field ids."""
        fields = [self.table.schema().find_field(name) for name in rows.column_names]
        return rows.cast(schema_to_pyarrow(Schema(*fields)))

    def data(self, rows: pa.Table, options: Record | None = None, **entry: Any) -> File:
        return self.parquet(self.with_ids(rows), options, **entry)

    def avro(self, name: str, schema: Record, records: list[Record], header: Record) -> tuple[str, int]:
        buffer = io.BytesIO()
        header = {key: str(value) for key, value in header.items()} | {"format-version": str(self.version)}
        fastavro.writer(buffer, schema, records, codec=self.codec, metadata=header)
        return self.put(name, buffer.getvalue()), buffer.tell()

    def manifest(self, files: Sequence[File], store: bool = True) -> Record:
        """The manifest list's record of a new manifest. Without `store`, the manifest itself is not written."""
        spec, sequence = self.table.specs()[files[0].spec_id], self.next_sequence
        partition, deletes = spec.partition_type(self.table.schema()), files[0].data_file["content"] != DATA
        path, length = f"{self.table.location()}/{uuid.uuid4().hex}-unwritten.avro", 4000
        if store:
            header = {
                "schema": self.table.schema().model_dump_json(),
                "partition-spec": json.dumps([field.model_dump() for field in spec.fields]),
                "partition-spec-id": spec.spec_id,
                "content": "deletes" if deletes else "data",
            }
            entries = [
                {"status": f.status, "snapshot_id": self.next_snapshot, "data_file": f.data_file}
                | {"sequence_number": f.sequence, "file_sequence_number": f.sequence}
                for f in files
            ]
            path, length = self.avro("m.avro", entry_schema(self.version, partition), entries, header)
        record = {"manifest_path": path, "manifest_length": length, "partition_spec_id": spec.spec_id}
        record |= {"content": int(deletes), "added_snapshot_id": self.next_snapshot, "sequence_number": sequence}
        record |= {"min_sequence_number": min(f.sequence or sequence for f in files), "partitions": []}
        for status, word in enumerate(["existing", "added", "deleted"]):
            counts = [f.data_file["record_count"] for f in files if f.status == status]
            record |= {f"{word}_files_count": len(counts), f"{word}_rows_count": sum(counts)}
        for field in partition.fields:
            values = [f.data_file["partition"][field.name] for f in files]
            summary = {"contains_null": None in values}
            if present := [value for value in values if value is not None]:
                summary["lower_bound"] = to_bytes(field.field_type, min(present))
                summary["upper_bound"] = to_bytes(field.field_type, max(present))
            record["partitions"].append(summary)
        return record

    def edit_manifests(self, edit: Callable[[Avro], Any]) -> None:
        """Commits an edited copy of each manifest."""
        for record in self.manifests:
            avro = Avro.parse(self.read(record["manifest_path"]))
            edit(avro)
            content = avro.encode()
            record |= {"manifest_path": self.put("m.avro", content), "manifest_length": len(content)}
        self.commit()

    def edit_list(self, edit: Callable[[Avro], Any]) -> None:
        """Gives the last snapshot an edited copy of its manifest list."""
        snapshot = self.metadata["snapshots"][-1]
        avro = Avro.parse(self.read(snapshot["manifest-list"]))
        edit(avro)
        snapshot["manifest-list"] = self.put("list.avro", avro.encode())
        self.publish()

    @property
    def next_sequence(self) -> int:
        return self.metadata.get("last-sequence-number", 0) + 1

    @property
    def next_snapshot(self) -> int:
        return 1000 + len(self.metadata["snapshots"])

    def commit(self, *manifests: Sequence[File]) -> None:
        """Adds a snapshot: `self.manifests`, and a new manifest for each list of files."""
        self.manifests += [self.manifest(files) for files in manifests]
        snapshot_id, parent = self.next_snapshot, self.metadata.get("current-snapshot-id")
        snapshot = {"snapshot-id": snapshot_id, "timestamp-ms": int(time.time() * 1000)}
        snapshot |= {"summary": {"operation": "overwrite"}, "schema-id": self.metadata["current-schema-id"]}
        for total, content, word in TOTALS:
            counted = [record for record in self.manifests if record.get("content", DATA) == content]
            snapshot["summary"][total] = str(sum(r[f"added_{word}"] + r[f"existing_{word}"] for r in counted))
        if parent not in (None, -1):
            snapshot["parent-snapshot-id"] = parent
        if self.version >= 2:
            snapshot["sequence-number"] = self.metadata["last-sequence-number"] = self.next_sequence
        if self.version >= 3:
            snapshot["first-row-id"] = self.metadata["next-row-id"]
            for record in self.manifests:
                if record["content"] == DATA and record.get("first_row_id") is None:
                    record["first_row_id"] = self.metadata["next-row-id"]
                    self.metadata["next-row-id"] += record["added_rows_count"] + record["existing_rows_count"]
            snapshot["added-rows"] = self.metadata["next-row-id"] - snapshot["first-row-id"]
        schema = manifest.MANIFEST_LIST_FILE_SCHEMAS[self.version]
        schema = AvroSchemaConversion().iceberg_to_avro(schema, "manifest_file")
        snapshot["manifest-list"], _ = self.avro("list.avro", schema, self.manifests, {"snapshot-id": snapshot_id})
        self.metadata["snapshots"].append(snapshot)
        self.metadata["snapshot-log"].append({key: snapshot[key] for key in ("snapshot-id", "timestamp-ms")})
        self.metadata["refs"]["main"] = {"snapshot-id": snapshot_id, "type": "branch"}
        self.metadata |= {"current-snapshot-id": snapshot_id, "last-updated-ms": snapshot["timestamp-ms"]}
        self.publish()

    def publish(self, name: str = "v.metadata.json", encode: Callable[[bytes], bytes] = bytes) -> None:
        location = self.put(name, encode(json.dumps(self.metadata).encode()))
        with closing(sqlite3.connect(self.market.catalog.engine.url.database)) as catalog, catalog:
            update = "UPDATE iceberg_tables SET metadata_location = ? WHERE table_namespace = ? AND table_name = ?"
            catalog.execute(update, (location, *self.table.name()))
