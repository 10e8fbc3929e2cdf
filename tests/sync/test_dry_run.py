"""Seeing the plan: --dry-run and --changes."""

import json

from sync.model import MUST, MUST_NOT, document, key
from sync.proxy import name
from sync.stage import D1, D2, LAST_NIGHT, LAST_NIGHT_COUNTS, counts, guards

FIELDS = ("change", "dealer_id", "model_key", "attribute_code", "from", "to")
CHANGES = [
    {"collection": "dealer_rules"} | dict(zip(FIELDS, change, strict=True))
    for change in [
        ("insert", D2, "DT_LARAMIE", "CCC", None, MUST),
        ("insert", D1, "JL_SPORT", "DDD", None, MUST),
        ("retire", D2, "DT_LARAMIE", "OLD", MUST_NOT, None),
        ("retire", D1, "DT_LARAMIE", "OLD", MUST, None),
        ("update", D1, "DT_LARAMIE", "CCC", MUST, MUST_NOT),
    ]
]


def in_order(changes):
    return sorted(changes, key=lambda change: (change["change"], change["dealer_id"]))


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_dry_run_creates_no_collection_index_or_lease(stage):
    result = stage.run_without_writing(0, "--dry-run")
    assert (result.json["dry_run"], result.json["inserted"]) == (True, 6)


def test_a_dry_run_sends_only_reads(stage):
    stage.seed(LAST_NIGHT)
    reads = {"find", "getMore", "distinct", "aggregate", "listIndexes", "listCollections", "ping"}
    assert {"find"} <= {name(command) for command in stage.commands("--dry-run")} <= reads


def test_a_dry_run_shows_counts_the_most_affected_dealers_and_samples(stage):
    stage.seed(LAST_NIGHT)
    result = stage.run_without_writing(0, "--dry-run")
    assert counts(result) == LAST_NIGHT_COUNTS
    [sync] = result.json["syncs"]
    assert sync["most_affected"] == [
        {"dealer_id": D1, "inserted": 1, "updated": 1, "retired": 1},
        {"dealer_id": D2, "inserted": 1, "updated": 0, "retired": 1},
    ]
    assert in_order(sync["samples"]) == CHANGES


def test_a_dry_run_for_people_names_the_dealers_and_the_changes(stage):
    stage.seed(LAST_NIGHT)
    text = stage.run_without_writing(0, "--dry-run", json=False).stdout
    assert [word for word in ("dealer_rules", D1, D2, "JL_SPORT", "OLD", "retire") if word not in text] == []


def test_changes_lists_the_same_lines_on_a_dry_run_and_a_real_one(stage, tmp_path):
    stage.seed(LAST_NIGHT)
    path = tmp_path / "changes.jsonl"
    stage.run_without_writing(0, "--dry-run", "--changes", path)
    assert in_order(lines(path)) == CHANGES
    stage.sync("--changes", path)
    assert in_order(lines(path)) == CHANGES
    stage.sync("--changes", path)
    assert lines(path) == []


def test_a_dry_run_that_a_guard_would_refuse_exits_4_and_still_lists_every_change(stage, tmp_path):
    stage.seed(document(key(D1, f"OLD{n}")) for n in range(1001))
    result = stage.run_without_writing(4, "--dry-run", "--changes", tmp_path / "changes.jsonl")
    assert guards(result) == ["mass_retire"]
    retired = [line["attribute_code"] for line in lines(tmp_path / "changes.jsonl") if line["change"] == "retire"]
    assert sorted(retired) == sorted(f"OLD{n}" for n in range(1001))
    assert len(result.json["syncs"][0]["samples"]) < 100


def test_a_changes_file_that_cannot_be_written_stops_the_run_before_any_write(stage, tmp_path):
    stage.run_without_writing(2, "--changes", tmp_path / "absent" / "changes.jsonl").expect(2, "changes.jsonl")
