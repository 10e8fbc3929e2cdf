"""Runs `maintain`, and makes a table look as old as a test needs."""

import os
import time
from pathlib import Path
from typing import Any

from support.market import Market
from support.sample import HISTORY, RULES

from .handmade import Handmade

DAY_MS = 86_400_000


def maintain(market: Market, *args: Any, **options: Any) -> dict[str, dict[str, Any]]:
    """The result for each table, by asset."""
    assets = {market.identifier(asset): asset for asset in (RULES, HISTORY)}
    tables = market.run("maintain", *args, **options).expect(0).json["tables"]
    return {assets[table["table"]]: table for table in tables}


def local(location: str) -> Path:
    return Path(location.removeprefix("file:").removeprefix("//"))


def files(market: Market, asset: str) -> set[Path]:
    """Everything under the table's location."""
    return {path for path in local(market.table(asset).location()).rglob("*") if path.is_file()}


def needed(market: Market, asset: str) -> set[Path]:
    """What PyIceberg needs to read every snapshot, and the metadata files that the log lists."""
    table = market.table(asset)
    paths = {table.metadata_location} | {entry.metadata_file for entry in table.metadata.metadata_log}
    for snapshot in table.snapshots():
        paths.add(snapshot.manifest_list)
        for manifest in snapshot.manifests(table.io):
            paths.add(manifest.manifest_path)
            paths |= {entry.data_file.file_path for entry in manifest.fetch_manifest_entry(table.io)}
    return set(map(local, paths))


def backdate(path: Path, hours: float) -> Path:
    then = time.time() - hours * 3600
    os.utime(path, (then, then))
    return path


def age(market: Market, asset: str, days: int) -> None:
    """Moves every snapshot, and every file on local disk, that many days into the past."""
    table = Handmade(market, asset)
    for log in ("snapshots", "snapshot-log", "metadata-log"):
        for entry in table.metadata.get(log, []):
            entry["timestamp-ms"] -= days * DAY_MS
    table.publish()
    for path in files(market, asset):
        backdate(path, days * 24)
