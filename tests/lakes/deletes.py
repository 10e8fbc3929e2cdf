"""The three kinds of row-level delete, as the Iceberg and Puffin specifications lay them out."""

import json
import struct
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
from pyroaring import BitMap

from .handmade import EQUALITY_DELETES, POSITION_DELETES, File, Handmade

PATH_ID, POSITION_ID, ROW_POSITION_ID = 2147483546, 2147483545, 2147483645
PUFFIN_MAGIC, VECTOR_MAGIC = b"PFA1", bytes.fromhex("d1d33964")
Positions = Mapping[str, Iterable[int]]


def position_deletes(table: Handmade, positions: Positions, **entry: Any) -> File:
    """`positions` maps the paths of data files to row numbers."""
    columns = [("file_path", pa.string(), PATH_ID), ("pos", pa.int64(), POSITION_ID)]
    schema = pa.schema(pa.field(name, kind, False, {"PARQUET:field_id": str(id)}) for name, kind, id in columns)
    rows = [{"file_path": path, "pos": pos} for path in sorted(positions) for pos in sorted(positions[path])]
    return table.parquet(pa.Table.from_pylist(rows, schema), content=POSITION_DELETES, **entry)


def equality_deletes(table: Handmade, rows: pa.Table, by: Iterable[str] | None = None, **entry: Any) -> File:
    """Deletes what equals one of `rows` in the columns `by`, which are all of them unless given."""
    ids = [table.table.schema().find_field(name).field_id for name in by or rows.column_names]
    return table.data(rows, content=EQUALITY_DELETES, equality_ids=ids, **entry)


def deletion_vectors(table: Handmade, positions: Positions, **entry: Any) -> list[File]:
    """One Puffin file, with a vector for each data file."""
    content, blobs = PUFFIN_MAGIC, []
    for path, rows in positions.items():
        bitmap = BitMap(rows)
        bitmap.run_optimize()
        # One 32-bit bitmap, whose key (the high half of its positions) is 0.
        vector = VECTOR_MAGIC + struct.pack("<QI", 1, 0) + bitmap.serialize()
        blob = struct.pack(">I", len(vector)) + vector + struct.pack(">I", zlib.crc32(vector))
        blobs.append(
            {"type": "deletion-vector-v1", "fields": [ROW_POSITION_ID], "snapshot-id": -1, "sequence-number": -1}
            | {"offset": len(content), "length": len(blob)}
            | {"properties": {"referenced-data-file": path, "cardinality": str(len(bitmap))}}
        )
        content += blob
    footer = json.dumps({"blobs": blobs}).encode()
    content += PUFFIN_MAGIC + footer + struct.pack("<II", len(footer), 0) + PUFFIN_MAGIC
    puffin = table.put("deletes.puffin", content)
    return [
        table.entry(
            puffin,
            len(content),
            int(blob["properties"]["cardinality"]),
            content=POSITION_DELETES,
            file_format="PUFFIN",
            referenced_data_file=blob["properties"]["referenced-data-file"],
            content_offset=blob["offset"],
            content_size_in_bytes=blob["length"],
            **entry,
        )
        for blob in blobs
    ]
