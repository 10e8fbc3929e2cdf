"""`forecourt submit` up to the Job that it creates. tests/cluster has the Jobs that run."""

from contextlib import ExitStack

import pytest
import yaml
from kubernetes.chart import example, main
from kubernetes.cluster import BATCH, ON_CALL
from support.market import finish, start
from support.sample import DAY

SUBMITTERS = {"submitters": [{"kind": "Group", "name": "on-call", "apiGroup": "rbac.authorization.k8s.io"}]}


class Site:
    """A namespace of its own, in which on-call has only the chart's role for submitters."""

    def __init__(self, cluster, folder, stack):
        self.folder, self.stack = folder, stack
        self.namespace = cluster.namespace()
        self.kubeconfig = cluster.kubeconfig(ON_CALL, self.namespace.name)

    def deploy(self, config, name="acme"):
        self.release = self.namespace.deploy({"config": config, "rbac": SUBMITTERS}, name)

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


def test_submit_explains_a_job_whose_pod_is_refused(site):
    change = [{"op": "remove", "path": "/spec/jobTemplate/spec/template/spec/securityContext/runAsNonRoot"}]
    path = site.namespace.path("cronjobs/acme-dealer-rules", BATCH)
    site.namespace.cluster.api("PATCH", path, change, "application/json-patch+json")
    notes = site.submit("dealer-rules").stderr
    assert "violates PodSecurity" in next(line for line in notes if line.startswith("waiting:"))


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
    assert any(arg.startswith("--scheduled-at=2") for arg in main(job["spec"]["template"])["args"])
    # Argo CD 2 prunes what has this label and no owner.
    assert "app.kubernetes.io/instance" not in job["metadata"]["labels"]


def test_submit_asks_for_the_release_when_there_are_several(site, values):
    site.deploy(values["config"], "other")
    finish(site.submit("dealer-rules")).expect(2, "acme", "other", "--release")
    finish(site.submit("dealer-rules", "--release=missing")).expect(2, "missing")
    assert site.jobs() == []
    finish(site.submit("dealer-rules", "--release=other", "--detach")).expect(0)
    assert [job["metadata"]["labels"]["forecourt/release"] for job in site.jobs()] == ["other"]


def test_submit_keeps_a_secret_out_of_the_jobs_manifest(site):
    finish(site.submit("dealer-rules", "--set=catalog.token=hunter2")).expect(2, "catalog.token", "Secret")
    assert site.jobs() == []


def test_submit_says_when_it_is_not_allowed(site):
    finish(site.submit("dealer-rules", "--namespace=default")).expect(2, "forbidden")
