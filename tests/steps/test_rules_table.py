"""What dealer-rules reports, and the table that it leaves for other engines."""

from pyiceberg.table.snapshots import Operation
from support.sample import DAY, EXPECTED_RULES, RULES

EARLIER = "2026-03-09"
NO_RULES = "--set=dealer-rules.nobs_min=1000"


def test_pyiceberg_reads_a_first_run(market):
    result = market.run("dealer-rules").expect().json
    assert (result["market"], result["partition"], result["rules"]) == ("stellantis/us", "2026-03-10", 8)
    assert result["warnings"] == []
    assert market.verdicts() == EXPECTED_RULES
    assert market.rules()[3] == {
        "partition_date": DAY,
        "dealer_id": "d1",
        "base_model_id": "b1",
        "attribute_type": "PAINT_COLOR",
        "attribute_code": "RED",
        "rule": "must_have",
        "demand_rate": 0.95,
        "nobs": 20,
        "source": "inferred",
    }
    assert [str(snapshot.snapshot_id) for snapshot in market.table(RULES).snapshots()] == [result["snapshot_id"]]


def test_each_run_is_one_overwrite_that_replaces_its_day_and_no_other(market):
    market.fill(EARLIER).run("dealer-rules", day=EARLIER).expect()
    identity = market.table(RULES).metadata.table_uuid
    paint_only = {key: rule for key, rule in EXPECTED_RULES.items() if key[2] == "PAINT_COLOR"}
    runs = [([], EXPECTED_RULES), (["--set=dealer-rules.nobs_min=15"], paint_only), ([NO_RULES], {})]
    for count, (args, expected) in enumerate(runs, start=2):
        assert market.run("dealer-rules", *args).expect().json["rules"] == len(expected)
        table = market.table(RULES)
        summary = table.current_snapshot().summary
        assert (table.metadata.table_uuid, len(table.snapshots())) == (identity, count)
        assert (summary.operation, summary["total-records"]) == (Operation.OVERWRITE, str(8 + len(expected)))
        assert (market.verdicts(), market.verdicts(EARLIER)) == (expected, EXPECTED_RULES)
    rows_then = [table.scan(snapshot_id=entry.snapshot_id).to_arrow().num_rows for entry in table.history()]
    assert rows_then == [8, 16, 10, 8]


def test_a_first_run_with_zero_rules_leaves_a_readable_table(market):
    assert market.run("dealer-rules", NO_RULES).expect().json["rules"] == 0
    assert market.rules() == []


def test_pyiceberg_and_forecourt_take_turns_at_writing_the_table(market):
    market.run("dealer-rules").expect()
    theirs = market.table(RULES).scan().to_arrow().drop_columns("partition_date").slice(0, 3)
    market.table(RULES).delete("rule = 'must_have'")
    assert set(market.verdicts().values()) == {"must_not_have"}
    market.write(RULES, theirs, EARLIER)
    market.run("dealer-rules").expect()
    assert (market.verdicts(), len(market.rules(EARLIER))) == (EXPECTED_RULES, 3)


def test_the_result_counts_rules_by_path_and_verdict_and_cells_with_no_signal(market):
    market.inference["nobs_min"] = 15
    market.inference["overrides"] = [
        {
            "dealer_filter": {"region": "south"},
            "attribute_type": "PACKAGE",
            "attribute_code": "TOW",
            "rule": "must_have",
        }
    ]
    assert market.run("dealer-rules").expect().json["counts"] == {
        "attribute": {"must_have": 1, "must_not_have": 1, "no_signal": 0},
        # Two pairs of b1 with three codes each, and one of b2 with one.
        "option_code": {"must_have": 0, "must_not_have": 0, "no_signal": 7},
        "override": {"must_have": 1, "must_not_have": 0},
    }


def test_the_terminal_output_has_the_counts_by_path(market):
    text = market.run("dealer-rules", json=False).expect().stdout
    (line,) = [line for line in text.splitlines() if "option" in line.lower() and " 4 " in line]
    assert [word for word in line.split() if word.isdigit()][:3] == ["4", "2", "0"]


def test_the_default_deployment_is_branch_and_names_its_own_tables(market):
    market.run("dealer-rules", "--set=deployment=prod").expect()
    market.config["tables"] = {RULES: {"identifier": "scratch.rules"}}
    market.run("dealer-rules", NO_RULES).expect()
    assert market.catalog.load_table("scratch.rules").properties["forecourt.deployment"] == "branch"
    assert market.verdicts() == EXPECTED_RULES
