"""Markets with a past: a month of inventory, or three years of commits."""

import datetime as dt
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from compare import run_product
from lake import DAYS, INPUTS, MONTH, Market, local
from lakes.handmade import File, Handmade
from support.tools import binary

INVENTORY = INPUTS["inventory"]
# A vehicle stays this long, so 3% are new each day.
DAYS_IN_STOCK = 33
LOOKBACK_DAYS = 28
NIGHTS = 3 * 365


def inventory_on(market: Market, day: dt.date) -> pa.Table:
    return pq.read_table(market.files(INVENTORY, day), partitioning=None).drop_columns("partition_date")


def earlier_inventories(market: Market, days: int) -> Iterator[tuple[dt.date, pa.Table]]:
    """The days before the first, newest first. A vehicle that has left differs from its successor in its VIN."""
    rows = inventory_on(market, DAYS[0])
    ages = np.random.default_rng(0).integers(0, DAYS_IN_STOCK, len(rows))
    predecessors = pc.utf8_replace_slice(rows["vin"], 0, 1, "2")
    for back in range(1, days + 1):
        vins = pc.if_else(ages < back, predecessors, rows["vin"])
        yield DAYS[0] - dt.timedelta(back), rows.set_column(rows.schema.get_field_index("vin"), "vin", vins)


def look_back(market: Market) -> None:
    market.rules["lookback_days"] = LOOKBACK_DAYS
    for day, rows in earlier_inventories(market, LOOKBACK_DAYS - 1):
        market.append(INVENTORY, day, rows)


def one_row_group(market: Market) -> None:
    """Thirty days of inventory in an unpartitioned table, compacted into one row group."""
    days = sorted([*earlier_inventories(market, 28), *((day, inventory_on(market, day)) for day in DAYS)])
    month = pa.concat_tables(
        rows.append_column("partition_date", pa.repeat(pa.scalar(day), len(rows))) for day, rows in days
    )
    market.catalog.drop_table(market.identifier(INVENTORY))
    table = market.catalog.create_table(market.identifier(INVENTORY), month.schema)
    path = Path(local(table.location())) / MONTH
    pq.write_table(month.cast(table.schema().as_arrow()), path, row_group_size=len(month), compression="zstd")
    table.add_files([f"file://{path}"])


def three_years(market: Market) -> None:
    """Every input has a snapshot and a manifest for each night, none expired, and both steps have run on each."""
    nights = [DAYS[0] - dt.timedelta(back) for back in range(NIGHTS, 0, -1)]
    for asset in INPUTS.values():
        append_nightly(market, asset, nights)
    market.save_config()
    for night in nights:
        for step in ("coverage-check", "dealer-rules"):
            run_product(str(binary()), market, step, night, "--allow-unusual-inputs")


def append_nightly(market: Market, asset: str, nights: list[dt.date]) -> None:
    """The nights' files are links to one, which leaves the day to the partition. Only the last list is written."""
    table = Handmade(market, asset)
    rows = pq.read_table(market.files(asset, DAYS[0]), partitioning=None).drop_columns("partition_date")
    first = table.data(rows, {"compression": "zstd"})
    for night in nights:
        os.link(local(first.path), local(path := f"{first.path}.{night}.parquet"))
        entry = first.data_file | {"file_path": path, "partition": {"partition_date": night}}
        table.manifests.append(table.manifest([File(entry, first.spec_id)]))
        last = table.metadata["snapshots"][-1]
        snapshot = {"snapshot-id": table.next_snapshot, "sequence-number": table.next_sequence}
        table.metadata["snapshots"].append(last | snapshot | {"parent-snapshot-id": last["snapshot-id"]})
        table.metadata["snapshot-log"].append({key: (last | snapshot)[key] for key in ("snapshot-id", "timestamp-ms")})
        table.metadata["last-sequence-number"] = snapshot["sequence-number"]
    table.commit()
