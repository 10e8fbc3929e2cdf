"""Single steps as Jobs, with the real API server and Job controller, and the tests in the kubelet's place."""

import datetime as dt
from contextlib import ExitStack

import pytest
import yaml
from kubernetes.chart import example, main
from kubernetes.cluster import BATCH, ON_CALL
from kubernetes.kubelet import kubelet_for
from kubernetes.node import Node
from support.market import finish, start
from support.process import wait_until
from support.sample import CANDIDATES, DAY, EXPECTED_RULES, candidates

SUBMITTERS = {"submitters": [{"kind": "Group", "name": "on-call", "apiGroup": "rbac.authorization.k8s.io"}]}


class Site:
    """A namespace of its own, in which on-call has only the chart's role for submitters."""

    def __init__(self, cluster, folder, stack):
        self.folder, self.stack = folder, stack
        self.namespace = cluster.namespace()
        self.kubelet = stack.enter_context(kubelet_for(self.namespace))
        self.kubeconfig = cluster.kubeconfig(ON_CALL, self.namespace.name)

    def deploy(self, config, name="acme"):
        self.release = self.namespace.deploy({"config": config, "rbac": SUBMITTERS}, name)
        self.node = Node(self.folder, self.release.all("ConfigMap"))

    def submit(self, *args):
        process = start("submit", *args, cwd=self.folder, env={"KUBECONFIG": self.kubeconfig})
        self.stack.callback(process.kill)
        return process

    def jobs(self):
        return self.namespace.list("jobs", BATCH)


@pytest.fixture
def empty_site(cluster, tmp_path):
    with ExitStack() as stack:
        yield Site(cluster, tmp_path, stack)


@pytest.fixture
def site(empty_site, values):
    empty_site.deploy(values["config"])
    return empty_site


def test_kubectl_runs_a_step_and_a_blocking_failure_ends_the_job_at_once(empty_site, market):
    site = empty_site
    market.coverage["blocking"] = True
    market.config["partition_lag_days"] = (dt.datetime.now(dt.UTC).date() - DAY).days
    for day in (DAY, DAY + dt.timedelta(1)):  # Midnight may pass.
        market.fill(day).write(CANDIDATES, candidates(m1=12), day)
    site.deploy(market.config)
    site.namespace.run("kubectl", "create", "job", "now", "--from=cronjob/acme-coverage-check")
    site.kubelet.run(site.kubelet.next_pod(), site.node).expect(3)

    def failure():
        return [c["reason"] for c in site.jobs()[0]["status"].get("conditions", []) if c["type"] == "Failed"]

    wait_until(failure, "the Job to fail")
    assert failure() == ["PodFailurePolicy"]
    assert len(site.namespace.list("pods")) == 1


def test_submit_runs_a_step_with_a_date_and_settings_and_shows_its_output(empty_site, market):
    site = empty_site
    site.deploy(market.config)
    submit = site.submit("dealer-rules", f"--date={DAY}", "--set", "dealer-rules.nobs_min=11")
    in_pod = site.kubelet.run(site.kubelet.next_pod(), site.node).expect(0)
    result = finish(submit).expect(0)
    assert in_pod.stdout in result.stdout
    # Each pair has ten vehicles, so only the attribute rules clear the raised minimum.
    assert market.verdicts() == {key: rule for key, rule in EXPECTED_RULES.items() if key[2] != "OPTION_CODE"}


def test_submit_exits_with_the_steps_code_and_says_why(empty_site, market):
    site = empty_site
    market.write(CANDIDATES, candidates(m1=12))
    site.deploy(market.config)
    submit = site.submit("coverage-check", f"--date={DAY}", "--set", "coverage-check.blocking=true")
    site.kubelet.run(site.kubelet.next_pod(), site.node).expect(3)
    finish(submit).expect(3, "models_have_candidates")


def test_submit_follows_a_retry_and_exits_with_the_last_attempts_code(site):
    submit = site.submit("dealer-rules")
    first = site.kubelet.next_pod()
    site.kubelet.end(first, 75, log="first attempt\n")
    second = site.kubelet.next_pod()
    site.kubelet.end(second, 0, log="second attempt\n")
    result = finish(submit).expect(0)
    assert "first attempt" in result.stdout and "second attempt" in result.stdout
    assert main(first)["args"] == main(second)["args"]
    assert any(arg.startswith("--scheduled-at=2") for arg in main(first)["args"])


def test_submit_explains_a_pod_that_was_killed_for_memory(site):
    submit = site.submit("dealer-rules")
    for _ in range(1 + site.release.jobs["dealer-rules"]["backoffLimit"]):
        site.kubelet.end(site.kubelet.next_pod(), 137, reason="OOMKilled")
    finish(submit).expect(137, "memory", "1Gi", "op_tags")


def test_logs_that_cannot_be_fetched_do_not_change_the_exit_code(site):
    submit = site.submit("mongo-sync")
    site.kubelet.end(site.kubelet.next_pod(), 4, log=None, message="refused: too many would be retired")
    finish(submit).expect(4, "too many would be retired", "log")


def why_waiting(submit):
    return next(line for line in submit.stderr if line.startswith("waiting:"))


STUCK = {
    "ImagePullBackOff": {"state": {"waiting": {"reason": "ImagePullBackOff", "message": "the cause"}}},
    "CreateContainerConfigError": {
        "state": {"waiting": {"reason": "CreateContainerConfigError", "message": "the cause"}}
    },
    "Unschedulable": {
        "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "the cause"}]
    },
}


@pytest.mark.parametrize("reason", STUCK)
def test_submit_explains_a_pod_that_cannot_start(site, reason):
    submit = site.submit("mongo-sync")
    site.kubelet.report(site.kubelet.next_pod(), **STUCK[reason])
    assert f"{reason}: the cause" in why_waiting(submit)


def test_submit_explains_a_job_whose_pod_is_refused(site):
    change = [{"op": "remove", "path": "/spec/jobTemplate/spec/template/spec/securityContext/runAsNonRoot"}]
    path = site.namespace.path("cronjobs/acme-dealer-rules", BATCH)
    site.namespace.cluster.api("PATCH", path, change, "application/json-patch+json")
    assert "violates PodSecurity" in why_waiting(site.submit("dealer-rules"))


def test_submit_deletes_a_job_that_does_not_start_in_time(site):
    finish(site.submit("dealer-rules", "--start-timeout=1")).expect(1, "did not start", "deleted")
    assert site.jobs() == []


def test_submit_does_not_choose_among_several_syncs(empty_site):
    empty_site.deploy(example("toyota-ca")["config"])
    finish(empty_site.submit("mongo-sync")).expect(2, "--name")
    assert empty_site.jobs() == []


def test_print_shows_the_cronjobs_own_pod_with_the_flags_added_and_creates_nothing(empty_site):
    site = empty_site
    site.deploy(example("toyota-ca")["config"])
    flags = ["--name=fleet_app", f"--date={DAY}", "--set=vars.a=$(POD_NAME)", "--allow-older", "--dry-run"]
    job = yaml.safe_load(finish(site.submit("mongo-sync", *flags, "--print")).expect(0).stdout)
    assert site.jobs() == []
    container, rendered = main(job["spec"]["template"]), main(site.release.job_pod("mongo-sync-fleet-app"))
    assert container["resources"]["limits"] == {"cpu": "500m", "memory": "1Gi"}
    assert container["args"][: len(rendered["args"])] == rendered["args"]
    added = " ".join(container["args"][len(rendered["args"]) :])
    for expected in (f"--date={DAY}", "vars.a=$$(POD_NAME)", "--allow-older", "--dry-run"):
        assert expected in added
    site.namespace.create("jobs?fieldValidation=Strict", job, BATCH)


def test_detach_names_the_job_and_leaves_it_running(site):
    result = finish(site.submit("dealer-rules", "--detach")).expect(0)
    (job,) = site.jobs()
    assert job["metadata"]["name"] in result.stdout


def test_submit_asks_for_the_release_when_there_are_several(site, values):
    site.deploy(values["config"], "other")
    finish(site.submit("dealer-rules")).expect(2, "acme", "other", "--release")
    finish(site.submit("dealer-rules", "--release=missing")).expect(2, "missing")
    assert site.jobs() == []
    finish(site.submit("dealer-rules", "--release=other", "--detach")).expect(0)
    assert [job["metadata"]["labels"]["app.kubernetes.io/instance"] for job in site.jobs()] == ["other"]


def test_submit_keeps_a_secret_out_of_the_jobs_manifest(site):
    finish(site.submit("dealer-rules", "--set=catalog.token=hunter2")).expect(2, "catalog.token", "Secret")
    assert site.jobs() == []


def test_submit_says_when_it_is_not_allowed(site):
    finish(site.submit("dealer-rules", "--namespace=default")).expect(2, "forbidden")
