"""`maintain` removes what is old or mistaken, and nothing that anyone still needs."""

import datetime as dt

import pyarrow.parquet as pq
import pytest
from lakes.deletes import position_deletes
from lakes.handmade import Handmade
from lakes.layouts import AFTER, BEFORE, change, old_rules, on, store
from lakes.races import once
from lakes.upkeep import age, backdate, files, local, maintain, needed
from support.sample import DAY, HISTORY, RULES, SAMPLE

NOTHING = {"skipped": None, "dropped_days": [], "expired_snapshots": 0, "removed_files": 0, "removed_bytes": 0}
# The sample has 8 rules. This leaves 2.
FEWER = "--set=dealer-rules.nobs_min=11"


@pytest.fixture
def market(market):
    """Prod, with the sample standing for any day."""
    market.config |= {"deployment": "prod", "tables": {asset: {"partition_column": None} for asset in SAMPLE}}
    return market


def write(market, *days):
    """Returns the last snapshot's id."""
    for day in days:
        market.run("dealer-rules", day=day).expect(0)
    return market.table(RULES).current_snapshot().snapshot_id


def figures(result):
    return {key: result[key] for key in NOTHING}


def days(market, asset=RULES):
    return sorted(set(market.table(asset).scan().to_arrow()["partition_date"].to_pylist()))


def snapshots(market):
    return {snapshot.snapshot_id for snapshot in market.table(RULES).snapshots()}


def stray(market, name, hours):
    path = local(market.table(RULES).location()) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"12345")
    return backdate(path, hours)


def test_young_tables_are_left_as_they_are(market):
    market.run("coverage-check").expect(0)
    write(market, BEFORE, DAY, DAY)
    before = market.footprint()
    assert {asset: figures(result) for asset, result in maintain(market).items()} == {RULES: NOTHING, HISTORY: NOTHING}
    assert market.footprint() == before


def test_tables_that_do_not_exist_are_not_created(market):
    before = market.footprint()
    assert all(result["skipped"] for result in maintain(market).values())
    assert market.footprint() == before


def test_old_snapshots_go_with_the_files_that_only_they_need(market, plain):
    write(market, BEFORE, DAY, DAY)
    age(market, RULES, days=2)
    young = write(market, DAY)
    age(market, RULES, days=6)
    current = write(market, AFTER)
    assert maintain(market)[RULES]["expired_snapshots"] == 3
    assert snapshots(market) == {young, current}
    left = files(market, RULES)
    assert needed(market, RULES) <= left
    assert {path for path in left - needed(market, RULES) if path.suffix != ".json"} == set()
    assert sum(pq.read_metadata(path).num_rows for path in left if path.suffix == ".parquet") == 3 * 8
    assert (days(market), market.rules()) == ([BEFORE, DAY, AFTER], plain["rules"])
    assert {entry.snapshot_id for entry in market.table(RULES).history()} == {young, current}


def test_snapshot_days_sets_how_old(market):
    write(market, BEFORE, DAY)
    age(market, RULES, days=8)
    market.config["maintain"] = {"snapshot_days": 9}
    assert maintain(market)[RULES]["expired_snapshots"] == 0
    assert maintain(market, "--set=maintain.snapshot_days=7")[RULES]["expired_snapshots"] == 1


def test_the_current_snapshot_a_tag_and_a_branch_stay_however_old(market, plain):
    tagged, _, branched = (write(market, DAY) for _ in range(3))
    table = market.table(RULES)
    table.manage_snapshots().create_tag(tagged, "audited").commit()
    table.manage_snapshots().create_branch(branched, "trial").commit()
    table.append(old_rules(AFTER), branch="trial")
    head, current = table.snapshot_by_name("trial").snapshot_id, write(market, DAY)
    age(market, RULES, days=400)
    maintain(market)
    assert snapshots(market) == {tagged, head, current}
    table.refresh()
    assert [len(table.scan(snapshot_id=id).to_arrow()) for id in (tagged, head, current)] == [8, 11, 8]
    write(market, DAY)
    assert market.rules() == plain["rules"]


def test_a_night_still_knows_the_days_whose_snapshots_expired(market):
    write(market, BEFORE, DAY)
    before = market.run("dealer-rules", "--dry-run", day=DAY).expect(0).json["audit"]
    age(market, RULES, days=30)
    assert maintain(market)[RULES]["expired_snapshots"] == 1
    assert before["baseline"] == str(BEFORE)
    assert market.run("dealer-rules", "--dry-run", day=DAY).expect(0).json["audit"] == before


def test_orphans_go_once_they_are_old_enough(market):
    write(market, DAY)
    kept = {backdate(path, 1000) for path in files(market, RULES)} | {stray(market, "data/young.parquet", 71)}
    for name in ("data/old.parquet", "data/a=b c/old%20.parquet", "metadata/old.avro"):
        stray(market, name, 73)
    assert figures(maintain(market)[RULES]) == NOTHING | {"removed_files": 3, "removed_bytes": 15}
    assert files(market, RULES) == kept
    assert maintain(market, "--set=maintain.orphan_hours=70")[RULES]["removed_files"] == 1


@pytest.mark.parametrize("spelling", ["file://", "file:", ""])
def test_data_deletes_and_statistics_are_no_orphans_in_any_spelling(market, spelling):
    write(market, DAY)
    market.table(RULES).update_spec().remove_field("part_partition_date").commit()
    table = Handmade(market, RULES)
    data = table.data(old_rules(BEFORE), name="a%20b c.parquet", partition=on(BEFORE))
    data.data_file["file_path"] = data.path.replace("file://", spelling)
    deletes = position_deletes(table, {data.path: [0]})
    table.commit([data], [deletes])
    snapshot = {"snapshot-id": table.metadata["current-snapshot-id"], "file-size-in-bytes": 4}
    paths = [table.put(name, b"PFA1") for name in ("table.stats", "partitions.parquet")]
    blobs = {"file-footer-size-in-bytes": 4, "blob-metadata": []}
    table.metadata["statistics"] = [snapshot | blobs | {"statistics-path": paths[0]}]
    table.metadata["partition-statistics"] = [snapshot | {"statistics-path": paths[1]}]
    table.publish()
    age(market, RULES, days=30)
    assert maintain(market)[RULES]["expired_snapshots"] == 1
    assert set(map(local, [*paths, data.path, deletes.path])) <= files(market, RULES)
    assert [row["attribute_code"] for row in market.rules(BEFORE)] == ["OLD1", "OLD2"]


def test_files_outside_the_location_stay(market):
    write(market, BEFORE)
    market.table(RULES).update_spec().remove_field("part_partition_date").commit()
    table = Handmade(market, RULES)
    data, location = table.data(old_rules(DAY)), local(table.table.location())
    # Its path starts as the table's does.
    beside = location.with_name(f"{location.name}_old")
    beside.mkdir()
    borrowed = backdate(local(data.path).rename(beside / "borrowed.parquet"), 1000)
    data.data_file["file_path"] = f"file://{borrowed}"
    table.commit([data])
    (location / "link").symlink_to(beside)
    write(market, DAY)
    age(market, RULES, days=30)
    assert maintain(market)[RULES]["expired_snapshots"] == 2
    assert borrowed.exists()


@pytest.mark.parametrize("folder", ["/inner", "/data/inner", ""], ids=["inside", "among-the-data", "same-location"])
def test_another_table_in_the_location_stays(market, folder):
    write(market, DAY)
    rows, location = old_rules(DAY), market.table(RULES).location() + folder
    other = market.catalog.create_table(f"{market.namespace}.other", rows.schema, location)
    other.append(rows)
    before = {backdate(path, 1000) for path in files(market, RULES)}
    maintain(market)
    assert files(market, RULES) == before
    assert other.scan().to_arrow() == rows


def test_nothing_is_removed_when_a_manifest_cannot_be_read(market):
    write(market, BEFORE, DAY)
    table = market.table(RULES)
    manifest = local(table.current_snapshot().manifests(table.io)[0].manifest_path)
    manifest.write_bytes(b"")
    before = {backdate(path, 1000) for path in files(market, RULES)}
    market.run("maintain").expect(2, manifest.name)
    assert files(market, RULES) == before


@pytest.mark.parametrize("lake", ["sqlite", "rest"], indirect=True)
def test_a_commit_that_is_under_way_keeps_its_files(lake, plain):
    lake.run("dealer-rules", FEWER).expect(0)
    results = []

    def action(request):
        results.append(maintain(lake, "--set=maintain.orphan_hours=1"))
        return lake.gate.forward(request)

    once(lake.gate, lake.is_commit, action)
    lake.run("dealer-rules").expect(0)
    assert [figures(result[RULES]) for result in results] == [NOTHING]
    assert lake.rules() == plain["rules"]


@pytest.mark.parametrize("lake", ["sqlite"], indirect=True)
def test_a_snapshot_that_is_tagged_during_the_expiry_stays(lake):
    first = write(lake, DAY)
    write(lake, DAY, DAY)
    age(lake, RULES, days=30)

    def action(request):
        lake.table(RULES).manage_snapshots().create_tag(first, "audited").commit()
        return lake.gate.forward(request)

    once(lake.gate, lake.is_commit, action)
    result = maintain(lake)[RULES]
    assert len(lake.table(RULES).scan(snapshot_id=first).to_arrow()) == 8
    assert result["expired_snapshots"] == 1


def test_a_mistaken_day_is_dropped_from_both_tables(market, plain):
    mistake, absent = dt.date(2062, 3, 10), dt.date(2026, 1, 1)
    market.run("coverage-check").expect(0)
    market.table(HISTORY).append(change(market.table(HISTORY).scan().to_arrow(), partition_date=mistake))
    write(market, BEFORE, DAY)
    market.table(RULES).append(old_rules(mistake))
    result = maintain(market, "--drop-day", mistake, "--drop-day", BEFORE, "--drop-day", absent)
    assert result[RULES]["dropped_days"] == [str(BEFORE), str(mistake)]
    assert result[HISTORY]["dropped_days"] == [str(mistake)]
    assert (days(market), days(market, HISTORY), market.rules()) == ([DAY], [DAY], plain["rules"])


@pytest.mark.parametrize("spec", [{"partition_date": "day"}, {}], ids=["partitioned", "compacted"])
def test_keep_days_counts_back_from_the_partition(market, spec):
    stored = [DAY - dt.timedelta(n) for n in (40, 31, 30, 0, -1)]
    store(market, RULES, old_rules(*stored), spec, {"forecourt.deployment": "prod"})
    assert maintain(market)[RULES]["dropped_days"] == []
    market.config["maintain"] = {"keep_days": 30}
    assert maintain(market)[RULES]["dropped_days"] == [str(day) for day in stored[:2]]
    assert market.table(RULES).scan().to_arrow().sort_by("partition_date") == old_rules(*stored[2:])


def test_keep_days_never_drops_the_newest_day(market):
    write(market, BEFORE, DAY)
    market.config["maintain"] = {"keep_days": 30}
    assert maintain(market, day=DAY + dt.timedelta(100))[RULES]["dropped_days"] == [str(BEFORE)]
    assert days(market) == [DAY]


def overdue(market):
    """Leaves the rules table with an old snapshot and an old orphan."""
    write(market, BEFORE, DAY)
    age(market, RULES, days=30)
    stray(market, "data/old.parquet", 1000)


def test_a_dry_run_changes_nothing_and_foretells_the_run(market):
    overdue(market)
    before = market.footprint()
    foretold = maintain(market, "--dry-run")[RULES]
    assert maintain(market, "--dry-run", "--drop-day", BEFORE)[RULES]["dropped_days"] == [str(BEFORE)]
    assert market.footprint() == before
    sizes = {path: path.stat().st_size for path in files(market, RULES)}
    result = maintain(market)[RULES]
    assert figures(result) == figures(foretold) and result["expired_snapshots"] == 1
    # A commit also removes the metadata file that falls out of the log, which is not counted.
    gone = [sizes[path] for path in sizes.keys() - files(market, RULES)]
    assert 2 <= result["removed_files"] <= len(gone) <= result["removed_files"] + 1
    assert 5 < result["removed_bytes"] <= sum(gone)


@pytest.mark.parametrize(
    "deployment, properties, word",
    [
        ("branch", {}, "prod"),
        ("prod", {"forecourt.deployment": "branch"}, "branch"),
        ("prod", {"forecourt.deployment": None}, ""),
        ("prod", {"gc.enabled": "false"}, "gc.enabled"),
    ],
    ids=["prods", "a-branchs", "unstamped", "gc-disabled"],
)
def test_a_table_that_is_not_ours_to_clean_is_skipped(market, deployment, properties, word):
    overdue(market)
    table = Handmade(market, RULES)
    properties = table.metadata["properties"] | properties
    table.metadata["properties"] = {key: value for key, value in properties.items() if value}
    table.publish()
    market.config["deployment"] = deployment
    before = market.footprint()
    result = figures(maintain(market, "--drop-day", BEFORE)[RULES])
    assert result["skipped"] and word in result["skipped"]
    assert result | {"skipped": None} == NOTHING
    assert market.footprint() == before


@pytest.mark.parametrize("setting, value", [("orphan_hours", 0), ("snapshot_days", -1), ("keep_days", -1), ("keep", 1)])
def test_a_setting_that_could_do_harm_is_refused(market, setting, value):
    write(market, DAY)
    market.config["maintain"] = {setting: value}
    market.refuses(2, "maintain", saying=[setting])


@pytest.mark.parametrize("flag", ["--set=maintain.keep_days=1", f"--drop-day={DAY - dt.timedelta(9)}"])
def test_a_table_with_no_day_column_has_no_day_to_drop(market, flag):
    market.config["tables"][RULES] = {"partition_column": None}
    write(market, DAY - dt.timedelta(9), DAY)
    assert maintain(market, flag)[RULES]["dropped_days"] == []
    assert len(market.table(RULES).scan().to_arrow()) == 8


def test_a_table_that_was_registered_from_ours_and_written_since_keeps_its_files(market):
    write(market, DAY)
    twin = market.catalog.register_table(f"{market.namespace}.twin", market.table(RULES).metadata_location)
    twin.append(twin.scan().to_arrow())
    for path in local(twin.location()).rglob("*.*"):
        backdate(path, 100)
    assert maintain(market)[RULES]["removed_files"] == 0
    assert len(twin.refresh().scan().to_arrow()) == 16
