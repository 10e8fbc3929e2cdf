"""Whole nights, and what each verdict does to them."""

import datetime as dt
import json
from zoneinfo import ZoneInfo

from cluster.servers import controller_gauge, eventually, s3
from cluster.site import DOCUMENTS, OWN_STEP, STEPS, sized, tag
from kubernetes.chart import main
from support.sample import CANDIDATES, DAY, EXPECTED_RULES, RULES, candidates


def every_minute_for_now(market):
    """A schedule that fires only if it is read in the market's zone, where the date is not UTC's."""
    zone = "Pacific/Kiritimati" if dt.datetime.now(dt.UTC).hour >= 10 else "Pacific/Pago_Pago"
    now = dt.datetime.now(ZoneInfo(zone))
    market.config |= {"timezone": zone, "partition_lag_days": (now.date() - DAY).days}
    return {"cron": [f"* {now.hour},{now.hour + 1} * * *"], "suspend": False}


def gauge(market):
    return controller_gauge(f"stellantis/{market.config['market']}")


def warnings(site):
    events = site.namespace.list("events?fieldSelector=type=Warning,involvedObject.kind=Pod")
    return [event for event in events if event["reason"] in ("CheckFailed", "GuardRefused", "StepFailed")]


def test_the_schedule_fires_and_the_night_ends_in_mongodb(site, market):
    market.coverage["blocking"] = True
    tag(market, "coverage-check", {"ecs/cpu": 256, "ecs/memory": 300})
    tag(market, "dealer-rules", sized("400Mi"))
    site.install(market, schedule=every_minute_for_now(market), downstream=[OWN_STEP], report={"enabled": True})
    night = site.scheduled()
    assert night.wait() == "Succeeded"
    assert night.phases(*STEPS, "publish", "report") == ["Succeeded"] * 5
    assert market.verdicts() == EXPECTED_RULES
    assert site.documents(market) == DOCUMENTS

    pods = {task: night.pods(task)[0] for task in [*STEPS, "report"]}
    assert {task: main(pod)["resources"]["limits"] for task, pod in pods.items()} == {
        "coverage-check": {"cpu": "250m", "memory": "300Mi"},
        "dealer-rules": {"memory": "400Mi"},
        "mongo-sync": {"memory": "1Gi"},
        "report": {"memory": "400Mi"},
    }
    for step in STEPS:
        outputs = night.outputs(step)
        assert (outputs["verdict"], outputs["partition"]) == ("green", str(DAY))
        (status,) = [status for status in pods[step]["status"]["containerStatuses"] if status["name"] == "main"]
        assert outputs["summary"] and outputs["summary"] in status["state"]["terminated"]["message"]
    records = [json.loads(line) for line in site.log(pods["dealer-rules"]).splitlines() if line.startswith("{")]
    assert records and all({"timestamp", "level"} <= record.keys() for record in records)
    assert (gauge(market), warnings(site)) == (["0"], [])


def test_a_manual_run_queues_behind_the_scheduled_one(site, market, gate):
    site.install(market, uri=gate.uri, schedule=every_minute_for_now(market))
    scheduled = site.scheduled()
    gate.wait_for_a_sync()
    manual = site.night()
    eventually(lambda: "Mutex/forecourt-acme" in str([n.get("message") for n in manual.refresh().nodes]), "the queue")
    assert manual.pods() == []
    gate.open()
    assert (scheduled.wait(), manual.wait()) == ("Succeeded", "Succeeded")
    assert manual.pods()[0]["metadata"]["creationTimestamp"] >= scheduled.task("mongo-sync")["finishedAt"]
    # Argo CD 2 prunes what has this label and no owner.
    assert "app.kubernetes.io/instance" not in manual.state["metadata"]["labels"]
    assert scheduled.state["metadata"]["labels"]["forecourt/release"] == "acme"


def test_a_red_blocking_check_halts_the_rest_fails_the_workflow_and_is_not_retried(site, market):
    market.write(CANDIDATES, candidates(m1=12))
    market.coverage["blocking"] = True
    site.install(market, downstream=[OWN_STEP], report={"enabled": True})
    night = site.night()
    assert night.wait() == "Failed"
    assert night.phases(*STEPS, "publish", "report") == ["Failed", "Omitted", "Omitted", "Omitted", "Succeeded"]
    assert (night.codes("coverage-check"), night.outputs("coverage-check")["verdict"]) == ([3], "red")
    assert "models_have_candidates" in night.attempts("coverage-check")[0]["message"]
    assert (market.exists(RULES), site.documents(market), gauge(market)) == (False, 0, ["1"])

    (stored,) = night.task("report")["outputs"]["artifacts"]
    assert stored["s3"]["key"].endswith("/report.html")
    page = s3().get_object(Bucket="artifacts", Key=stored["s3"]["key"])["Body"].read().decode()
    assert "<html" in page and "m2" in page


def test_a_red_advisory_check_halts_nothing_and_is_still_seen(site, market):
    market.write(CANDIDATES, candidates(m1=12))
    site.install(market, downstream=[OWN_STEP])
    night = site.night()
    assert night.wait() == "Succeeded"
    assert night.phases(*STEPS, "publish") == ["Succeeded"] * 4
    outputs = night.outputs("coverage-check")
    assert outputs["verdict"] == "red" and "models_have_candidates" in outputs["summary"]
    assert (site.documents(market), gauge(market)) == (DOCUMENTS, ["1"])
    (event,) = warnings(site)
    assert event["reason"] == "CheckFailed"
    assert event["involvedObject"]["uid"] == night.pods("coverage-check")[0]["metadata"]["uid"]


def test_a_check_that_cannot_run_fails_the_workflow_even_when_it_is_advisory(site, market):
    market.coverage["orderable_models_filter"] = "no_such_flag"
    site.install(market)
    night = site.night()
    assert night.wait() == "Failed"
    assert night.phases(*STEPS) == ["Failed", "Succeeded", "Succeeded"]
    assert (night.codes("coverage-check"), night.outputs("coverage-check")["verdict"]) == ([2], "error")
    assert "no_such_flag" in night.attempts("coverage-check")[0]["message"]
    assert gauge(market) == []
