"""A user's own steps in the night, and the night's steps in a user's own workflow."""

import json

import yaml
from cluster.servers import S3_URL, s3
from cluster.site import IMAGE, OWN_TEMPLATE
from kubernetes.chart import WORKFLOWS, example, main
from kubernetes.cluster import ARGO, RBAC
from support.sample import DAY


def only_the_check(market):
    del market.config["components"][1:]


def test_a_step_that_reads_the_checks_outputs_runs_when_the_check_is_not_blocking(site, market):
    only_the_check(market)
    (publish,) = example("toyota-ca")["downstream"]
    publish["template"]["container"] |= {"image": IMAGE, "command": ["forecourt", "completions", "bash"]}
    site.install(market, downstream=[publish])
    night = site.argo("submit", "--from=cronworkflow/acme", f"--parameter=date={DAY}")
    assert night.wait() == "Succeeded"
    assert main(*night.pods("publish-candidates"))["args"] == [f"--date={DAY}"]


def test_resource_and_data_templates_run_under_the_restricted_level(site, market):
    only_the_check(market)
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create", "get"]}
    site.namespace.create("roles", {"metadata": {"name": "notes"}, "rules": [rule]}, RBAC)
    site.namespace.run(
        "kubectl", "create", "rolebinding", "notes", "--role=notes", f"--serviceaccount={site.namespace.name}:acme"
    )
    manifest = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "note-"}})
    resource = {"resource": {"action": "create", "manifest": manifest}}
    keys = {"accessKeySecret": {"name": "lake", "key": "id"}, "secretKeySecret": {"name": "lake", "key": "secret"}}
    files = {"endpoint": S3_URL.removeprefix("http://"), "insecure": True, "bucket": "artifacts", "key": "notes"} | keys
    s3().put_object(Bucket="artifacts", Key="notes/first", Body=b"note")
    listing = {"source": {"artifactPaths": {"name": "all", "s3": files}}, "transformation": []}
    templates = {"note": resource, "logged": resource | {"archiveLocation": {"archiveLogs": True}}}
    templates["listing"] = {"data": listing}
    site.install(market, downstream=[{"name": name, "template": template} for name, template in templates.items()])
    night = site.night()
    assert night.wait() == "Succeeded"
    containers = {name: [item["name"] for item in night.pods(name)[0]["spec"]["containers"]] for name in templates}
    assert {name: sorted(names) for name, names in containers.items()} == {
        "note": ["main"],
        "logged": ["main", "wait"],
        "listing": ["main"],
    }
    assert sum(item["metadata"]["name"].startswith("note-") for item in site.namespace.list("configmaps")) == 2


def test_a_template_ref_has_the_same_identity_under_one_day_as_at_night(site, market):
    only_the_check(market)
    hardened = {"securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}}
    patch = {
        "initContainers": [{"name": "init"} | hardened],
        "containers": [{"name": name} | hardened for name in ("main", "wait")],
    }
    spec = {"templates": [OWN_TEMPLATE | {"name": "publish", "podSpecPatch": yaml.safe_dump(patch)}]}
    theirs = {"apiVersion": ARGO, "kind": "WorkflowTemplate", "metadata": {"name": "theirs"}, "spec": spec}
    site.namespace.create("workflowtemplates", theirs, ARGO)
    site.install(market, downstream=[{"name": "publish", "templateRef": {"name": "theirs", "template": "publish"}}])
    runs = site.night(), site.argo("submit", WORKFLOWS / "one-day.yaml", "-p", "release=acme", "-p", f"date={DAY}")
    assert [run.wait() for run in runs] == ["Succeeded"] * 2
    at_night, by_day = (run.pods("publish")[0]["spec"] for run in runs)
    assert at_night["serviceAccountName"] == by_day["serviceAccountName"] == "acme"
    assert at_night["securityContext"] == by_day["securityContext"]


def test_another_workflow_can_call_a_step_and_a_date_wins_over_the_scheduled_time(site, market):
    site.install(market)
    parameters = [{"name": "date", "value": str(DAY)}, {"name": "scheduled-at", "value": "2026-07-01T00:00:00Z"}]
    task = {"name": "check", "templateRef": {"name": "acme", "template": "coverage-check"}}
    templates = [{"name": "main", "dag": {"tasks": [task | {"arguments": {"parameters": parameters}}]}}]
    spec = {"entrypoint": "main", "templates": templates}
    run = site.submit_manifest({"apiVersion": ARGO, "kind": "Workflow", "metadata": {"name": "own"}, "spec": spec})
    assert (run.wait(), run.outputs("check")["partition"]) == ("Succeeded", str(DAY))
