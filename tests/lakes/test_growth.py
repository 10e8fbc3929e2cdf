"""The tables that we write stay small and cheap to rewrite, night after night."""

import datetime as dt
import re
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from lakes.handmade import Handmade
from lakes.layouts import AFTER, BEFORE, BY_DAY, change, create, old_rules, store
from lakes.upkeep import files, local
from support.market import finish
from support.sample import DAY, HISTORY, RULES, SAMPLE

DELETE, KEEP = "write.metadata.delete-after-commit.enabled", "write.metadata.previous-versions-max"
MERGE, AT = "commit.manifest-merge.enabled", "commit.manifest.min-count-to-merge"
MB = 1_000_000


@pytest.fixture
def market(market):
    """Prod, with the sample standing for any day."""
    market.config |= {"deployment": "prod", "tables": {asset: {"partition_column": None} for asset in SAMPLE}}
    return market


def nights(count):
    return [DAY - dt.timedelta(n) for n in reversed(range(count))]


def manifests(market):
    table = market.table(RULES)
    return table.current_snapshot().manifests(table.io)


def versions(market, asset):
    """The metadata files that are on disk, and those that the table knows."""
    table = market.table(asset)
    known = [table.metadata_location, *(entry.metadata_file for entry in table.metadata.metadata_log)]
    return {path for path in files(market, asset) if path.name.endswith(".metadata.json")}, set(map(local, known))


@pytest.mark.parametrize("asset, step", [(HISTORY, "coverage-check"), (RULES, "dealer-rules")])
def test_a_table_that_we_create_keeps_three_earlier_metadata_files(market, asset, step):
    for _ in range(6):
        market.run(step).expect(0)
    assert {DELETE: "true", KEEP: "3"}.items() <= market.table(asset).properties.items()
    stored, known = versions(market, asset)
    assert stored == known and len(stored) == 4


@pytest.mark.parametrize("delete, left", [({DELETE: "true"}, 2), ({DELETE: "false"}, 5), ({}, 5)], ids=str)
def test_another_writers_table_loses_metadata_files_only_if_it_asks(market, delete, left):
    create(market, RULES, old_rules(DAY).schema, {}, {KEEP: "1"} | delete)
    for _ in range(4):
        market.run("dealer-rules").expect(0)
    stored, known = versions(market, RULES)
    assert known <= stored and (len(known), len(stored)) == (2, left)


@pytest.mark.parametrize("version", ["1", "2"])
@pytest.mark.parametrize("spec", [BY_DAY, {"partition_date": "month"}, {}], ids=["day", "month", "unpartitioned"])
def test_merged_manifests_keep_each_files_snapshot_and_sequence_number(market, plain, spec, version):
    table = create(market, RULES, old_rules(DAY).schema, spec, {AT: "3", "format-version": version})
    written = {}
    for day in [*nights(6), BEFORE]:
        market.run("dealer-rules", day=day).expect(0)
        snapshot = table.refresh().current_snapshot()
        written[day] = snapshot.snapshot_id, snapshot.sequence_number or 0
        assert len(manifests(market)) <= 3
    entries = [entry for manifest in manifests(market) for entry in manifest.fetch_manifest_entry(table.io)]
    assert {(entry.snapshot_id, entry.sequence_number or 0) for entry in entries} == set(written.values())
    for day in written:
        assert market.rules(day) == [row | {"partition_date": day} for row in plain["rules"]]


def test_manifests_are_not_merged_if_the_table_says_so(market):
    create(market, RULES, old_rules(DAY).schema, BY_DAY, {AT: "2", MERGE: "false"})
    for day in nights(5):
        market.run("dealer-rules", day=day).expect(0)
    assert len(manifests(market)) == 5


def test_manifests_of_different_specs_are_not_merged_into_one(market):
    table = store(market, RULES, old_rules(AFTER), {"partition_date": "month"}, {AT: "2"})
    table.update_spec().remove_field(table.spec().fields[0].name).add_identity("partition_date").commit()
    for day in nights(4):
        market.run("dealer-rules", day=day).expect(0)
    assert {manifest.partition_spec_id for manifest in manifests(market)} == {1, 2}
    assert [len(market.rules(day)) for day in [*nights(4), AFTER]] == [8, 8, 8, 8, 3]


def test_a_year_of_nights_has_under_10_mb_of_metadata(market):
    year = nights(365)
    for day in year:
        market.run("dealer-rules", day=day).expect(0)
    size = sum(path.stat().st_size for path in files(market, RULES) if path.suffix != ".parquet")
    assert size < 10 * MB
    assert len(manifests(market)) <= 30
    assert sorted(market.table(RULES).scan().to_arrow()["partition_date"].to_pylist()) == sorted(year * 8)


def test_a_rewritten_file_keeps_its_bounds(market):
    table = store(market, RULES, old_rules(BEFORE, DAY, AFTER), {})
    [old] = [task.file for task in table.scan().plan_files()]
    market.run("dealer-rules").expect(0)
    [copy] = [task.file for task in table.refresh().scan(f"partition_date = '{AFTER}'").plan_files()]
    assert (dict(copy.lower_bounds), dict(copy.upper_bounds)) == (dict(old.lower_bounds), dict(old.upper_bounds))
    assert copy.record_count == 6 and set((copy.value_counts or {}).values()) <= {6}
    assert list(table.scan(f"partition_date > '{AFTER}'").plan_files()) == []


def peak_memory(run):
    peak = 0
    while run.poll() is None:
        with suppress(OSError, TypeError):
            peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())[1]) * 1024
        time.sleep(0.01)
    finish(run).expect(0)
    return peak


def test_a_rerun_streams_the_file_that_it_rewrites(market):
    count, width = 540_000, 1000
    rows = old_rules(BEFORE, DAY, AFTER).take(np.arange(count) % 9)
    rows = change(rows, note=pa.array(str(n).ljust(width) for n in range(count)))
    create(market, RULES, rows.schema, {})
    floor = peak_memory(market.start("dealer-rules"))
    table = Handmade(market, RULES)
    table.commit([table.data(rows, {"row_group_size": 20_000, "compression": "zstd"})])
    assert peak_memory(market.start("dealer-rules")) - floor < count * width / 3
    stored = market.table(RULES).scan(selected_fields=("partition_date",)).to_arrow()["partition_date"]
    assert Counter(stored.to_pylist()) == {BEFORE: count // 3, DAY: 8, AFTER: count // 3}
