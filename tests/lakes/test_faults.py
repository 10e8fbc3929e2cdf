"""Passing faults of storage and catalogs are retried, and lasting ones are exit 75 with the table as it was."""

from dataclasses import replace

import pytest
from lakes.proxy import Answer, json_answer
from support.process import free_port
from support.sample import RULES

SLOW_DOWN = Answer(503, b"<Error><Code>SlowDown</Code></Error>")
THROTTLED = json_answer(400, {"__type": "ThrottlingException", "Message": "Rate exceeded"})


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


@pytest.mark.parametrize("failing", ["reads", "writes", "commits", "conflicts"])
def test_a_lasting_fault_is_exit_75_and_changes_nothing(lake, plain, failing):
    lake.run("dealer-rules").expect(0)
    conflict = json_answer(409, {"error": {"message": "Changed", "type": "CommitFailedException", "code": 409}})
    proxy, matches, fault = {
        "reads": (lake.storage, lambda request: request.path.endswith(".parquet"), SLOW_DOWN),
        "writes": (lake.storage, lambda request: request.method == "PUT", None),
        "commits": (lake.service, lake.is_commit, Answer(503)),
        "conflicts": (lake.service, lake.is_commit, conflict),
    }[failing]
    proxy.requests.clear()
    proxy.handle = lambda request: fault if matches(request) else proxy.forward(request)
    lake.run("dealer-rules", "--set", "dealer-rules.nobs_min=11").expect(75)
    assert len([request for request in proxy.requests if matches(request)]) > 2
    assert lake.rules() == plain["rules"]


def test_postgres_being_down_is_exit_75(market):
    market.config["catalog"]["uri"] = f"postgresql://lake:hunter2@127.0.0.1:{free_port()}/lake"
    assert "hunter2" not in market.run("dealer-rules").expect(75).stderr


def test_a_commit_that_is_forbidden_is_not_retried(lake):
    forbidden = json_answer(403, {"error": {"message": "Read only", "type": "ForbiddenException", "code": 403}})
    lake.service.handle = lambda request: forbidden if lake.is_commit(request) else lake.service.forward(request)
    lake.run("dealer-rules").expect(2, "403")
    assert len([request for request in lake.service.requests if lake.is_commit(request)]) == 1


def test_an_object_that_is_missing_is_named(lake):
    def handle(request):
        gone = "consolidated_inventory" in request.path and request.path.endswith(".parquet")
        return lake.storage.forward(request) if not gone else Answer(404, b"<Error><Code>NoSuchKey</Code></Error>")

    lake.storage.handle = handle
    [task] = lake.table("consolidated/inventory").scan().plan_files()
    lake.run("dealer-rules").expect(2, task.file.file_path.rpartition("/")[2])
