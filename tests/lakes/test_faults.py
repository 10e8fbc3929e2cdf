"""Passing faults of storage and catalogs are retried, and lasting ones are exit 75 with the table as it was."""

from contextlib import ExitStack
from dataclasses import replace

import pytest
from lakes.proxy import Answer, json_answer
from lakes.stacks import stack
from support.market import finish
from support.process import free_port
from support.sample import INVENTORY, RULES

SLOW_DOWN = Answer(503, b"<Error><Code>SlowDown</Code></Error>")
THROTTLED = json_answer(400, {"__type": "ThrottlingException", "Message": "Rate exceeded"})
CONFLICT = json_answer(409, {"error": {"message": "Changed", "type": "CommitFailedException", "code": 409}})
FORBIDDEN = json_answer(403, {"error": {"message": "Read only", "type": "ForbiddenException", "code": 403}})
LASTING = {
    "conflicts": ("service", lambda request: request.method == "POST", CONFLICT),
    "commits": ("service", lambda request: request.method == "POST", Answer(503)),
    "reads": ("storage", lambda request: request.path.endswith(".parquet"), SLOW_DOWN),
    "writes": ("storage", lambda request: request.method == "PUT", None),
}


def broken_off(answer):
    return replace(answer, body=answer.body[:9], headers=answer.headers | {"content-length": str(len(answer.body))})


def fail_once(proxy, kind, fault):
    """The first request of each `kind(request)` gets `fault`, which may be a function of the real answer."""
    failed = set()

    def handle(request):
        if kind(request) in failed:
            return proxy.forward(request)
        failed.add(kind(request))
        return fault(proxy.forward(request)) if callable(fault) else fault

    proxy.handle = handle
    return failed


def fail_always(proxy, matches, fault):
    """Returns the list of the requests that got `fault`."""
    failures = []

    def handle(request):
        if not matches(request):
            return proxy.forward(request)
        failures.append(request)
        return fault

    proxy.handle = handle
    return failures


def file_kind(request):
    return request.method, request.path.rpartition(".")[2], "/snap-" in request.path


@pytest.mark.parametrize("lake", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    "fault", [SLOW_DOWN, None, lambda _: None, broken_off], ids=["503", "dropped", "answer-lost", "broken-off"]
)
def test_storage_fails_once_for_each_kind_of_file(lake, plain, fault):
    failed = fail_once(lake.storage, file_kind, fault)
    lake.run("dealer-rules").expect(0)
    assert {("GET", "parquet", False), ("PUT", "parquet", False), ("GET", "json", False)} <= failed
    assert lake.rules() == plain["rules"]


@pytest.mark.parametrize(
    "lake, fault",
    [("rest", Answer(503)), ("rest", Answer(429)), ("rest", None), ("rest", broken_off), ("glue", THROTTLED)],
    ids=["503", "429", "dropped", "broken-off", "glue-throttled"],
    indirect=["lake"],
)
def test_the_catalog_fails_once_for_each_kind_of_call(lake, plain, fault):
    def call(request):
        return request.method, request.headers["x-amz-target"], request.path.count("/"), lake.is_create(request)

    failed = fail_once(lake.service, call, fault)
    lake.run("dealer-rules").expect(0)
    assert len(failed) >= 4
    assert lake.rules() == plain["rules"]
    assert len(lake.table(RULES).snapshots()) == 1


def test_lasting_faults_are_exit_75_and_change_nothing(catalogs, market, plain, tmp_path):
    """The runs go side by side, because each spends its time waiting to retry."""
    market.config["catalog"]["uri"] = f"postgresql://lake:hunter2@127.0.0.1:{free_port()}/lake"
    postgres_down, disturbed = market.start("dealer-rules"), []
    with ExitStack() as stacks:
        for name, (part, matches, fault) in LASTING.items():
            lake = stacks.enter_context(stack(tmp_path / name, catalogs("rest")))
            lake.run("dealer-rules").expect(0)
            failures = fail_always(getattr(lake, part), matches, fault)
            disturbed.append((name, lake, failures, lake.start("dealer-rules", "--set", "dealer-rules.nobs_min=11")))
        for name, lake, failures, run in disturbed:
            assert finish(run).code == 75, name
            assert len(failures) > 2, name
            assert lake.rules() == plain["rules"], name
    assert "hunter2" not in finish(postgres_down).expect(75).stderr


@pytest.mark.parametrize(("exists", "code"), [(True, 2), (False, 1)], ids=["nothing written", "table created"])
def test_a_commit_that_is_forbidden_is_not_retried(lake, exists, code):
    if exists:
        lake.run("dealer-rules").expect(0)
    failures = fail_always(lake.service, lake.is_commit, FORBIDDEN)
    lake.run("dealer-rules").expect(code, "403")
    assert len(lake.table(RULES).snapshots()) == int(exists)
    assert len(failures) == 1


def test_an_object_that_is_missing_is_named(lake):
    [task] = lake.table(INVENTORY).scan().plan_files()
    name = task.file.file_path.rpartition("/")[2]
    missing = Answer(404, b"<Error><Code>NoSuchKey</Code></Error>")
    fail_always(lake.storage, lambda request: request.path.endswith(name), missing)
    lake.run("dealer-rules").expect(2, name)
