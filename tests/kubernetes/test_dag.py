"""The real binary, run as the rendered manifests say, drives the DAG to the right end."""

import json
import signal
import socket

import pytest
from kubernetes.argo import Workflow, retries
from kubernetes.chart import render
from kubernetes.node import Node
from support.process import HANG_SECONDS
from support.sample import CANDIDATES, DAY, EXPECTED_RULES, MODELS, RULES, candidates

OWN_STEP = {"name": "publish", "template": {"container": {"command": ["forecourt"], "args": ["--version"]}}}
STEPS = ["coverage-check", "dealer-rules", "mongo-sync"]
DOCUMENTS = sum(attribute_type == "OPTION_CODE" for _, _, attribute_type, _ in EXPECTED_RULES)


@pytest.fixture
def database(mongo, market):
    database = mongo.fresh_database()
    market.config["mongo"]["database"] = database.name
    return database


@pytest.fixture
def deploy(market, mongo, database, tmp_path):
    def deploy(uri=mongo.uri, **values):
        release = render({"config": market.config} | values)
        secrets = {"acme-mongo": {"MONGO_PPM_URI_DEV": uri}}
        return Workflow(release, Node(tmp_path, release.all("ConfigMap"), secrets))

    return deploy


def test_a_green_night_runs_every_step(deploy, market, database):
    market.coverage["blocking"] = True
    night = deploy(downstream=[OWN_STEP])
    assert night.submit() == "Succeeded"
    assert night.phases == dict.fromkeys([*STEPS, "publish"], "Succeeded")
    for step in STEPS:
        task = night.tasks[step]
        assert (task.outputs["verdict"], task.outputs["partition"]) == ("green", str(DAY))
        assert task.outputs["summary"] and "\n" not in task.outputs["summary"]
        assert task.outputs["summary"] in task.container.termination_message
    assert night.tasks["coverage-check"].gauges == {"forecourt_coverage_red": "0"}
    assert market.verdicts() == EXPECTED_RULES
    assert database.dealer_rules.count_documents({}) == DOCUMENTS


def test_a_red_check_that_is_not_blocking_halts_nothing_and_is_still_seen(deploy, market, database):
    market.write(CANDIDATES, candidates(m1=12))
    night = deploy(downstream=[OWN_STEP])
    assert night.submit() == "Succeeded"
    assert night.phases == dict.fromkeys([*STEPS, "publish"], "Succeeded")
    check = night.tasks["coverage-check"]
    assert (check.outputs["verdict"], check.gauges) == ("red", {"forecourt_coverage_red": "1"})
    assert "models_have_candidates" in check.outputs["summary"]
    assert database.dealer_rules.count_documents({}) == DOCUMENTS


def test_a_red_blocking_check_halts_the_rest_fails_the_workflow_and_is_not_retried(deploy, market, database):
    market.write(CANDIDATES, candidates(m1=12))
    market.coverage["blocking"] = True
    night = deploy(downstream=[OWN_STEP], report={"enabled": True})
    assert night.submit() == "Failed"
    halted = dict.fromkeys(["dealer-rules", "mongo-sync", "publish"], "Omitted")
    assert night.phases == {"coverage-check": "Failed", **halted, "report": "Succeeded"}
    check = night.tasks["coverage-check"]
    assert (check.codes, check.outputs["verdict"], check.gauges) == ([3], "red", {"forecourt_coverage_red": "1"})
    assert "models_have_candidates" in check.container.termination_message
    assert not market.exists(RULES)
    assert database.list_collection_names() == []

    (artifact,) = night.release.templates["report"]["outputs"]["artifacts"]
    assert artifact["archive"] == {"none": {}} and artifact["path"].endswith(".html")
    assert "m2" in night.tasks["report"].container.read(artifact["path"])


def test_a_check_that_cannot_run_fails_the_workflow_even_when_it_is_not_blocking(deploy, market):
    market.coverage["orderable_models_filter"] = "no_such_flag"
    night = deploy()
    assert night.submit() == "Failed"
    assert night.phases == {"coverage-check": "Failed", "dealer-rules": "Succeeded", "mongo-sync": "Succeeded"}
    check = night.tasks["coverage-check"]
    assert (check.codes, check.outputs["verdict"], check.gauges) == ([2], "error", {})
    assert "no_such_flag" in check.container.termination_message


def test_late_input_is_retried_and_every_step_keeps_the_scheduled_partition(deploy, market):
    market.config["timezone"] = "America/Detroit"
    market.coverage["blocking"] = True
    market.write(CANDIDATES, [])
    night = deploy()
    night.created = "2026-03-20T00:00:00Z"
    night.before_retry = lambda: market.write(CANDIDATES, candidates(m1=12, m2=6))
    # Still the evening of the 11th in Detroit, so the partition is the 10th.
    assert night.fire("2026-03-12T02:30:00Z") == "Succeeded"
    assert night.tasks["coverage-check"].codes == [5, 0]
    assert [night.tasks[step].outputs["partition"] for step in STEPS] == ["2026-03-10"] * 3


def test_input_that_never_comes_fails_after_the_last_retry(deploy, market):
    market.write(MODELS, [])
    task = deploy(workflow={"retry": {"limit": 2}}).call("coverage-check", {})
    assert (task.phase, task.codes, task.outputs["verdict"]) == ("Failed", [5, 5, 5], "error")


def test_a_date_wins_over_the_scheduled_time(deploy):
    task = deploy().call("coverage-check", {"date": str(DAY), "scheduled-at": "2026-07-01T00:00:00Z"})
    assert (task.phase, task.outputs["partition"]) == ("Succeeded", str(DAY))


def test_a_tag_that_argo_left_unresolved_is_refused(deploy):
    night = deploy()
    pod = night.pod("dealer-rules", {"scheduled-at": "{{workflow.scheduledTime}}"})
    night.node.start(pod).wait().expect(2, "workflow.scheduledTime")


def test_a_backfilled_day_writes_its_tables_and_neither_syncs_nor_moves_the_gauge(deploy, market, database):
    night = deploy(downstream=[OWN_STEP])
    night.created = "2026-07-01T00:00:00Z"
    assert night.call("backfill-day", {"date": str(DAY)}).phase == "Succeeded"
    assert list(night.tasks) == ["coverage-check", "dealer-rules"]
    assert night.tasks["coverage-check"].gauges == {}
    assert market.verdicts() == EXPECTED_RULES
    assert database.list_collection_names() == []


def test_logs_in_a_pod_are_json_lines(deploy):
    (attempt,) = deploy().call("dealer-rules", {}).attempts
    records = [json.loads(line) for line in attempt.stderr.splitlines()]
    assert records and all({"timestamp", "level"} <= record.keys() for record in records)


def test_sigterm_ends_a_step_with_a_code_that_is_retried(deploy, market):
    market.run("dealer-rules").expect(0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(HANG_SECONDS)
        night = deploy(uri=f"mongodb://127.0.0.1:{silent.getsockname()[1]}/?serverSelectionTimeoutMS=600000")
        container = night.node.start(night.pod("mongo-sync", {}))
        with silent.accept()[0]:
            container.process.send_signal(signal.SIGTERM)
            result = container.wait()
    assert result.code == 143
    assert retries(night.release.templates["mongo-sync"], result.code)
    assert "SIGTERM" in container.termination_message
    assert container.read("/tmp/outputs/verdict").strip() == "error"
