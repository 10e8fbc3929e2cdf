"""What the REST specification and its Java server ask of a client, and SeaweedFS does not."""

import json

from lakes.proxy import json_answer
from lakes.stacks import amend_tables, assert_runs
from support.sample import HISTORY, RULES


def bad_request(message):
    return json_answer(400, {"error": {"message": message, "type": "ValidationException", "code": 400}})


def test_a_new_table_is_asked_for_in_format_2(lake):
    for step in ("coverage-check", "dealer-rules"):
        lake.run(step).expect(0)
    asked = [json.loads(request.body) for request in lake.service.requests if lake.is_create(request)]
    assert [table["properties"].get("format-version") for table in asked] == ["2", "2"]
    assert [lake.table(asset).format_version for asset in (HISTORY, RULES)] == [2, 2]


def test_a_sequence_number_that_another_branch_took_is_retried(lake, plain):
    """`main` has not moved, so no requirement fails, and Java's server answers 400 and not 409."""
    lake.run("dealer-rules", "--set", "dealer-rules.nobs_min=11").expect(0)
    numbers = []

    def handle(request):
        if lake.is_commit(request):
            table = lake.table(RULES)
            if not numbers:
                table.append(table.scan().to_arrow(), branch="audit")
            [snapshot] = (update["snapshot"] for update in json.loads(request.body)["updates"] if "snapshot" in update)
            number, last = snapshot["sequence-number"], table.last_sequence_number
            numbers.append(number)
            if number <= last:
                message = f"Cannot add snapshot with sequence number {number} older than last sequence number {last}"
                return bad_request(message)
        return lake.service.forward(request)

    lake.service.handle = handle
    assert_runs(lake, plain)
    assert numbers == [2, 3]
    assert {name: lake.table(RULES).snapshot_by_name(name).sequence_number for name in ("audit", "main")} == {
        "audit": 2,
        "main": 3,
    }


def test_another_400_is_not_retried(lake):
    lake.run("dealer-rules").expect(0)
    lake.service.requests.clear()
    refusal = bad_request("Invalid sort order")
    lake.service.handle = lambda request: refusal if lake.is_commit(request) else lake.service.forward(request)
    result = lake.run("dealer-rules")
    assert result.code in (1, 2) and "Invalid sort order" in result.stderr
    assert sum(map(lake.is_commit, lake.service.requests)) == 1


def test_config_values_that_are_not_text(lake, plain):
    prefix = lake.config["catalog"].pop("prefix")
    odd = {"rest-page-size": 100, "ratio": 0.5, "s3.path-style-access": True, "s3.session-token": None, "token": None}

    def handle(request):
        if request.path.startswith("/v1/config"):
            return json_answer(200, {"defaults": odd, "overrides": odd | {"prefix": prefix}})
        return lake.service.forward(request)

    lake.service.handle = handle
    amend_tables(lake, lambda location: {"config": odd, "storage-credentials": [{"prefix": location, "config": odd}]})
    assert_runs(lake, plain)
    assert not any("x-amz-security-token" in request.headers for request in lake.storage.requests)
    assert not any("authorization" in request.headers for request in lake.service.requests)
