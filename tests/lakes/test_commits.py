"""Commits under races, lost answers and kills."""

import datetime as dt
import itertools
import signal
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import pyarrow as pa
import pytest
from lakes.layouts import AFTER, BEFORE
from lakes.proxy import Answer
from lakes.races import once
from sqlalchemy import make_url
from support.market import finish
from support.sample import DAY, HISTORY, RULES

EVERY_CATALOG = pytest.mark.parametrize("lake", ["postgres", "rest", "glue"], indirect=True)
# The sample has 8 rules. These leave 2, and none.
FEWER, NONE = ("--set", "dealer-rules.nobs_min=11"), ("--set", "dealer-rules.nobs_min=99")


def overtake(lake, matches, *args, day):
    """Holds a run at the request that matches, until another run has started and finished."""
    rivals = []

    def action(request):
        rivals.append(lake.run("dealer-rules", *args, day=day))
        return lake.gate.forward(request)

    once(lake.gate, matches, action)
    return rivals


def one_at_a_time(proxy):
    lock = threading.Lock()

    def handle(request):
        with lock:
            return proxy.forward(request)

    proxy.handle = handle


def commits(lake):
    return len(lake.table(RULES).snapshots())


@EVERY_CATALOG
def test_a_backfill_runs_side_by_side_from_no_table(lake):
    lake.ignore_dates()
    if lake.kind == "rest":
        # SeaweedFS 4.18 accepts two simultaneous commits on one base and keeps only one, from any client.
        one_at_a_time(lake.service)
    days = [DAY + dt.timedelta(n) for n in range(5)]
    runs = [lake.start("dealer-rules", day=day) for day in days]
    for result in [finish(run) for run in runs]:
        result.expect(0)
    stored = lake.table(RULES).scan().to_arrow()["partition_date"].to_pylist()
    assert sorted(stored) == sorted(days * 8)
    assert commits(lake) == len(days)


@EVERY_CATALOG
def test_losing_the_race_to_create_the_table(lake):
    lake.ignore_dates()
    rivals = overtake(lake, lake.is_create, *FEWER, day=AFTER)
    lake.run("dealer-rules").expect(0)
    assert [rival.code for rival in rivals] == [0]
    assert (len(lake.rules(DAY)), len(lake.rules(AFTER))) == (8, 2)


@pytest.mark.parametrize(
    "lake, rival_day",
    [("postgres", AFTER), ("rest", AFTER), ("glue", AFTER), ("sqlite", DAY), ("rest", DAY)],
    indirect=["lake"],
    ids=str,
)
def test_a_commit_that_is_overtaken_is_staged_again(lake, plain, rival_day):
    lake.ignore_dates()
    lake.run("dealer-rules", day=BEFORE).expect(0)
    rivals = overtake(lake, lake.is_commit, *FEWER, day=rival_day)
    lake.run("dealer-rules").expect(0)
    assert [rival.code for rival in rivals] == [0]
    assert lake.rules() == plain["rules"]
    assert (len(lake.rules(BEFORE)), len(lake.rules(AFTER))) == (8, 2 if rival_day == AFTER else 0)


def test_an_overtaken_rewrite_of_a_shared_file_keeps_the_other_runs_day(lake):
    lake.ignore_dates()
    for day in (DAY, AFTER):
        lake.run("dealer-rules", day=day).expect(0)
    table = lake.table(RULES)
    table.update_spec().remove_field(table.spec().fields[0].name).commit()
    table.overwrite(table.scan().to_arrow().combine_chunks())
    assert len(list(table.scan().plan_files())) == 1
    rivals = overtake(lake, lake.is_commit, *FEWER, day=AFTER)
    lake.run("dealer-rules", *NONE).expect(0)
    assert [rival.code for rival in rivals] == [0]
    assert (len(lake.rules(DAY)), len(lake.rules(AFTER))) == (0, 2)


def test_an_empty_day_that_is_overtaken_still_ends_empty(lake):
    lake.run("dealer-rules", *FEWER).expect(0)
    rivals = overtake(lake, lake.is_commit, day=DAY)
    lake.run("dealer-rules", *NONE).expect(0)
    assert [rival.json["rules"] for rival in rivals] == [8]
    assert lake.rules() == []


def test_the_other_deployment_winning_the_race_to_create_is_refused(lake):
    rivals = overtake(lake, lake.is_create, "--set", "deployment=prod", *FEWER, day=DAY)
    lake.run("dealer-rules").expect(4)
    assert [rival.code for rival in rivals] == [0]
    assert len(lake.rules()) == 2


@pytest.mark.parametrize("lake", ["sqlite", "rest"], indirect=True)
def test_a_schema_change_during_a_commit_is_kept(lake, plain):
    lake.run("dealer-rules", *FEWER).expect(0)

    def action(request):
        lake.table(RULES).update_schema().union_by_name(pa.schema({"note": pa.string()})).commit()
        return lake.gate.forward(request)

    once(lake.gate, lake.is_commit, action)
    lake.run("dealer-rules").expect(0)
    assert lake.rules() == [row | {"note": None} for row in plain["rules"]]


def test_runs_for_one_day_on_local_disk_leave_one_runs_rows(market):
    runs = [market.start("dealer-rules", *args) for args in [(), FEWER] * 3]
    results = [finish(run).expect(0).json for run in runs]
    last = market.table(RULES).current_snapshot().snapshot_id
    assert [len(market.verdicts())] == [result["rules"] for result in results if int(result["snapshot_id"]) == last]


@pytest.mark.parametrize(
    "lake, answer",
    [("rest", None), ("rest", Answer(504)), ("glue", None)],
    indirect=["lake"],
    ids=["dropped", "504", "glue"],
)
def test_a_commit_whose_answer_was_lost_is_not_repeated(lake, plain, answer):
    lake.run("dealer-rules", *FEWER).expect(0)
    lost = once(lake.gate, lake.is_commit, lambda request: lake.gate.forward(request) and answer)
    result = lake.run("dealer-rules").expect(0).json
    assert lost and commits(lake) == 2
    assert int(result["snapshot_id"]) == lake.table(RULES).current_snapshot().snapshot_id
    assert lake.rules() == plain["rules"]


def test_a_lost_answer_does_not_undo_the_run_that_came_after(lake):
    lake.run("dealer-rules", *NONE).expect(0)

    def action(request):
        lake.gate.forward(request)
        lake.run("dealer-rules", *FEWER)

    once(lake.gate, lake.is_commit, action)
    assert lake.run("dealer-rules").expect(0).json["rules"] == 8
    assert len(lake.rules()) == 2


@pytest.mark.parametrize("arrives", ["never", "late"])
def test_a_commit_that_was_held_up_on_its_way_lands_once(lake, plain, arrives):
    lake.run("dealer-rules", *FEWER).expect(0)
    attempts = []

    def handle(request):
        if lake.is_commit(request):
            attempts.append(request)
            if len(attempts) == 1:
                return None
            if len(attempts) == 2 and arrives == "late":
                lake.gate.forward(attempts[0])
        return lake.gate.forward(request)

    lake.gate.handle = handle
    lake.run("dealer-rules").expect(0)
    assert len(attempts) >= 2 and commits(lake) == 2
    assert lake.rules() == plain["rules"]


@pytest.mark.parametrize("lake", ["rest", "glue"], indirect=True)
def test_a_lost_answer_to_creating_the_table(lake):
    lost = once(lake.gate, lake.is_create, lambda request: lake.gate.forward(request) and None)
    lake.run("coverage-check").expect(0)
    assert lost and [row["record"] for row in lake.read(HISTORY)].count("check") == 2


@contextmanager
def losing_relay(port, answer):
    """A TCP relay that hangs up in place of passing on `answer`, once. Yields its port, and what it lost."""
    lost = []

    def pump(source, sink, watched):
        with suppress(OSError):
            while data := source.recv(65536):
                if watched and answer in data and not lost:
                    lost.append(data)
                    break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as server:
                threading.Thread(target=pump, args=(self.request, server, False), daemon=True).start()
                pump(server, self.request, True)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield relay.server_address[1], lost
        finally:
            relay.shutdown()


@pytest.mark.parametrize("lake", ["postgres"], indirect=True)
def test_a_commit_whose_answer_postgres_lost_is_not_repeated(lake, plain):
    lake.run("dealer-rules", *FEWER).expect(0)
    url = make_url(lake.config["catalog"]["uri"])
    with losing_relay(url.port, b"UPDATE 1\0") as (port, lost):
        lake.config["catalog"]["uri"] = lake.config["catalog"]["uri"].replace(f":{url.port}/", f":{port}/")
        lake.run("dealer-rules").expect(0)
    assert lost and commits(lake) == 2
    assert lake.rules() == plain["rules"]


@pytest.mark.parametrize("lake", ["sqlite", "rest"], indirect=True)
def test_a_run_killed_after_each_write_leaves_the_old_day_or_the_new(lake, plain):
    lake.run("dealer-rules", *FEWER).expect(0)
    old = lake.rules()

    def run_until(last_write):
        writes = itertools.count(1)

        def through(proxy):
            def handle(request):
                answer = proxy.forward(request)
                if request.method in ("PUT", "POST", "DELETE") and next(writes) == last_write:
                    run.kill()
                return answer

            proxy.handle = handle

        for proxy in (lake.storage, lake.gate):
            through(proxy)
        run = lake.start("dealer-rules")
        return finish(run)

    for last_write in range(1, 30):
        result = run_until(last_write)
        assert lake.rules() in (old, plain["rules"])
        if result.code != -signal.SIGKILL:
            break
    result.expect(0)
    assert last_write > 4, "a commit writes at least data, a manifest, a list and metadata"
    assert lake.rules() == plain["rules"]
