"""Single steps as Jobs, from kubectl and from `forecourt submit`."""

import datetime as dt

import pytest
from cluster.servers import eventually
from cluster.site import run_out_of_memory
from kubernetes.chart import main
from kubernetes.cluster import RBAC
from support.market import finish
from support.sample import CANDIDATES, DAY, EXPECTED_RULES, MODELS, SAMPLE, candidates


def test_kubectl_runs_a_step_and_a_blocking_failure_ends_the_job_at_once(site, market):
    market.coverage["blocking"] = True
    market.config["partition_lag_days"] = (dt.datetime.now(dt.UTC).date() - DAY).days
    market.fill(DAY + dt.timedelta(1))
    for day in (DAY, DAY + dt.timedelta(1)):  # Midnight may pass.
        market.write(CANDIDATES, candidates(m1=12), day)
    site.install(market)
    site.namespace.run("kubectl", "create", "job", "now", "--from=cronjob/acme-coverage-check")

    def failure():
        return [c["reason"] for c in site.jobs()[0]["status"].get("conditions", []) if c["type"] == "Failed"]

    assert eventually(failure, "the Job to fail") == ["PodFailurePolicy"]
    assert [pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] for pod in site.pods()] == [3]


def test_submit_runs_a_step_with_a_date_and_settings_and_shows_its_output(site, market):
    site.install(market)
    result = finish(site.submit("dealer-rules", f"--date={DAY}", "--set", "dealer-rules.nobs_min=11")).expect(0)
    printed = [line for line in site.log(*site.pods()).splitlines() if not line.startswith("{")]
    assert printed and all(line in result.stdout for line in printed)
    # Each pair has ten vehicles, so only the attribute rules clear the raised minimum.
    assert market.verdicts() == {key: rule for key, rule in EXPECTED_RULES.items() if key[2] != "OPTION_CODE"}


def test_submit_exits_with_the_steps_code_and_says_why_even_if_it_may_not_read_the_log(site, market):
    market.write(CANDIDATES, candidates(m1=12))
    site.install(market)
    arguments = ["coverage-check", f"--date={DAY}", "--set", "coverage-check.blocking=true"]
    assert "cannot follow" not in finish(site.submit(*arguments)).expect(3, "models_have_candidates").stderr

    path = site.namespace.path("roles/acme-submit", RBAC)
    role = site.cluster.api("GET", path)
    site.cluster.api("PUT", path, role | {"rules": [r for r in role["rules"] if r["resources"] != ["pods/log"]]})
    finish(site.submit(*arguments)).expect(3, "models_have_candidates", "cannot follow the log")


def test_submit_follows_a_retry_and_exits_with_the_last_attempts_code(site, market):
    market.write(MODELS, [])
    site.install(market)
    submit = site.submit("coverage-check", "--scheduled-at=2026-03-11T12:00:00Z")
    eventually(lambda: [pod for pod in site.pods() if pod["status"]["phase"] == "Failed"], "the first attempt")
    market.write(MODELS, SAMPLE[MODELS])
    result = finish(submit).expect(0)
    first, *_, last = site.pods()
    assert all(line in result.stdout for pod in (first, last) for line in site.log(pod).splitlines()[-1:])
    assert main(first)["args"] == main(last)["args"]


def test_submit_explains_a_pod_that_was_killed_for_memory(site, market):
    limit = run_out_of_memory(market)
    site.install(market, jobs={"backoffLimit": 0})
    finish(site.submit("dealer-rules", f"--date={DAY}")).expect(137, "memory", limit, "op_tags")


STUCK = {
    # A closed port on the node's own loopback.
    "cannot be pulled": {"image": {"repository": "127.0.0.1:1/absent"}},
    'CreateContainerConfigError: secret "absent"': {"mongo": {"secretName": "absent"}},
    "Unschedulable: 0/1 nodes": {"pod": {"nodeSelector": {"pool": "gone"}}},
}


@pytest.mark.parametrize(("reason", "values"), STUCK.items(), ids=["image", "secret", "node"])
def test_submit_explains_a_pod_that_cannot_start(site, market, reason, values):
    site.install(market, **values)
    notes = site.submit("mongo-sync", "--start-timeout=100").stderr
    assert any(line.startswith("waiting:") and reason in line for line in notes)
