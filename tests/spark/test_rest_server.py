"""Commits through Iceberg's own REST server, which checks every requirement and applies the updates itself."""

import datetime as dt
import uuid

import pyarrow as pa
import pytest
from lakes.layouts import AFTER, BEFORE, BY_DAY, create, old_rules
from lakes.proxy import proxy
from lakes.races import once
from lakes.stacks import MappedMarket
from lakes.upkeep import maintain
from spark import install
from support.market import Market, finish
from support.process import free_port, listening, serve
from support.sample import DAY, HISTORY, RULES, SAMPLE

# The sample has 8 rules. This leaves 2.
FEWER = "--set=dealer-rules.nobs_min=11"


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("rest"), free_port()
    java = [install.java_home() / "bin" / "java", "-XX:TieredStopAtLevel=1", "-cp", f"{install.jars('rest')}/*"]
    command = [*java, install.HERE / "rest" / "Server.java", port, folder]
    with serve(command, ready=lambda: listening(port), log=folder / "server.log"):
        properties = {"type": "rest", "uri": f"http://127.0.0.1:{port}"}
        Market(folder, properties).fill()
        yield properties


@pytest.fixture
def market(catalog, tmp_path):
    """Reads the sample on any day, and writes to a new namespace. The binary goes through `gate`."""
    market, outputs = MappedMarket(tmp_path, catalog), f"out_{uuid.uuid4().hex}"
    market.config["deployment"] = "prod"
    market.config["tables"] = {asset: {"partition_column": None} for asset in SAMPLE}
    market.config["tables"] |= {RULES: {"identifier": f"{outputs}.rules"}, HISTORY: {"identifier": f"{outputs}.checks"}}
    with proxy(catalog["uri"]) as market.gate:
        market.config["catalog"]["uri"] = market.gate.url
        yield market


def is_commit(request):
    return request.method == "POST" and "/tables/" in request.path


def before_the_commit(market, rival):
    def action(request):
        rival()
        return market.gate.forward(request)

    return once(market.gate, is_commit, action)


def existing(market, version):
    create(market, RULES, old_rules(DAY).schema, BY_DAY, {"format-version": str(min(version, 2))})
    if version == 3:
        # PyIceberg will not ask for it.
        upgrade = {"requirements": [], "updates": [{"action": "upgrade-format-version", "format-version": 3}]}
        namespace, name = market.table(RULES).name()
        url = f"{market.catalog.uri}/v1/namespaces/{namespace}/tables/{name}"
        market.catalog._session.post(url, json=upgrade).raise_for_status()


@pytest.mark.parametrize("version", [None, 1, 3], ids=["new", "format-1", "format-3"])
def test_a_backfill_runs_side_by_side(market, version):
    if version:
        existing(market, version)
    days = [DAY + dt.timedelta(n) for n in range(8)]
    runs = [market.start("dealer-rules", day=day) for day in days]
    for result in [finish(run) for run in runs]:
        result.expect(0)
    table = market.table(RULES)
    assert sorted(table.scan().to_arrow()["partition_date"].to_pylist()) == sorted(days * 8)
    assert (table.format_version, len(table.snapshots())) == (version or 2, len(days))


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("rival_day", [DAY, AFTER], ids=["same-day", "other-day"])
def test_a_commit_that_is_overtaken_is_staged_again(market, plain, rival_day, version):
    existing(market, version)
    held = before_the_commit(market, lambda: market.run("dealer-rules", FEWER, day=rival_day))
    market.run("dealer-rules").expect(0)
    assert held[0].answer.status == 409
    assert market.rules() == plain["rules"]
    assert len(market.rules(AFTER)) == (2 if rival_day == AFTER else 0)


def test_a_commit_to_another_branch_takes_our_sequence_number(market, plain):
    market.run("dealer-rules", FEWER).expect(0)
    table = market.table(RULES)
    table.manage_snapshots().create_branch(table.current_snapshot().snapshot_id, "audit").commit()
    held = before_the_commit(market, lambda: table.append(old_rules(AFTER), branch="audit"))
    market.run("dealer-rules").expect(0)
    assert held[0].answer.status in (400, 409)
    assert (market.rules(), market.rules(AFTER)) == (plain["rules"], [])


def test_a_schema_change_during_a_commit_is_kept(market, plain):
    market.run("dealer-rules", FEWER).expect(0)
    note = pa.schema({"note": pa.string()})
    before_the_commit(market, lambda: market.table(RULES).update_schema().union_by_name(note).commit())
    market.run("dealer-rules").expect(0)
    assert market.rules() == [row | {"note": None} for row in plain["rules"]]


def test_a_commit_whose_answer_was_lost_is_not_repeated(market, plain):
    market.run("dealer-rules", FEWER).expect(0)
    lost = once(market.gate, is_commit, lambda request: market.gate.forward(request) and None)
    market.run("dealer-rules").expect(0)
    assert lost and len(market.table(RULES).snapshots()) == 2
    assert market.rules() == plain["rules"]


def test_maintain_is_overtaken_by_a_night(market, plain):
    for day in (BEFORE, DAY):
        market.run("dealer-rules", day=day).expect(0)
    held = before_the_commit(market, lambda: market.run("dealer-rules", FEWER, day=AFTER))
    assert maintain(market, f"--drop-day={BEFORE}")[RULES]["dropped_days"] == [str(BEFORE)]
    assert held[0].answer.status == 409
    assert [len(market.rules(day)) for day in (BEFORE, DAY, AFTER)] == [0, 8, 2]
