"""The chart on a real API server that enforces the restricted Pod Security level."""

import pytest
import yaml
from kubernetes.chart import EXAMPLES, WORKFLOWS, attributes, example, render
from kubernetes.cluster import ARGO, BATCH, RBAC, Namespace

RESOURCES = {
    "workflowtemplates": ARGO,
    "cronworkflows": ARGO,
    "cronjobs": BATCH,
    "configmaps": "v1",
    "serviceaccounts": "v1",
    "roles": RBAC,
    "rolebindings": RBAC,
}


@pytest.fixture(scope="module", autouse=True)
def argo_crds(cluster):
    cluster.install_argo_crds()


def contents(namespace: Namespace) -> dict[tuple[str, str, str], str]:
    """Each object's version, by release, resource and name."""
    return {
        (meta["labels"]["app.kubernetes.io/instance"], resource, meta["name"]): meta["resourceVersion"]
        for resource, group in RESOURCES.items()
        for meta in (item["metadata"] for item in namespace.list(resource, group))
    }


def test_two_markets_install_upgrade_and_uninstall_side_by_side(cluster):
    namespace = cluster.namespace()
    for name in ("stellantis-us", "toyota-ca"):
        assert "PodSecurity" not in namespace.install(name, example(name)).stderr
    before = contents(namespace)
    toyota = {key: version for key, version in before.items() if key[0] == "toyota-ca"}
    assert (len(toyota), len(before) - len(toyota)) == (12, 9)

    changed = example("stellantis-us") | {"image": {"tag": "next"}}
    attributes(changed, 0)["coverage_check"]["blocking"] = True
    del changed["config"]["components"][2]
    namespace.install("stellantis-us", changed)
    template = cluster.api("GET", namespace.path("workflowtemplates/stellantis-us", ARGO))
    tasks = template["spec"]["templates"][0]["dag"]["tasks"]
    assert [task.get("depends") for task in tasks] == [None, "coverage-check.Succeeded"]
    assert before.keys() - contents(namespace).keys() == {("stellantis-us", "cronjobs", "stellantis-us-mongo-sync")}

    namespace.run("helm", "uninstall", "stellantis-us")
    assert contents(namespace) == toyota
    namespace.run("helm", "uninstall", "toyota-ca")
    assert contents(namespace) == {}


def test_the_notes_give_the_next_commands_and_warn_of_what_is_unsafe_or_ignored(cluster, values):
    values["config"]["catalog"]["token"] = "hunter2"
    attributes(values, 1)["op_tags"] = {"dagster-k8s/config": {"container_config": {"env_from": []}}}
    namespace = cluster.namespace()
    notes = namespace.install("acme", values).stdout
    assert "create secret generic acme-mongo --from-literal=MONGO_PPM_URI_DEV=" in notes
    assert f"forecourt submit coverage-check --namespace {namespace.name} --release acme" in notes
    assert "WARNING: dealer-rules: op_tags give envFrom" in notes
    assert "WARNING: config.catalog.token" in notes and "hunter2" not in notes


def test_the_service_account_may_report_outputs_and_post_events_and_nothing_else(cluster, values):
    namespace = cluster.namespace()
    namespace.deploy(values)
    account = namespace.user("acme")
    resources = [("argoproj.io", "workflowtaskresults"), ("events.k8s.io", "events"), ("", "secrets"), ("", "pods")]
    verbs = ["create", "patch", "get", "list"]
    assert [
        (verb, name) for group, name in resources for verb in verbs if namespace.allows(account, verb, group, name)
    ] == [
        ("create", "workflowtaskresults"),
        ("patch", "workflowtaskresults"),
        ("create", "events"),
    ]


def admits(namespace, pod):
    pod = pod | {"metadata": pod["metadata"] | {"name": "pod"}}
    return namespace.cluster.request("POST", namespace.path("pods?dryRun=All&fieldValidation=Strict"), pod)


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_pod_meets_the_restricted_level_with_argos_containers_in_it(cluster, name):
    namespace, release = cluster.namespace(), render(example(name), name)
    pods = [release.argo_pod(step) for step, template in release.templates.items() if "container" in template]
    for pod in pods + [release.job_pod(step) for step in release.jobs]:
        response = admits(namespace, pod)
        assert response.ok, response.text


def test_without_the_patch_argos_containers_would_be_refused(cluster, values):
    release = render(values | {"workflow": {"executor": {"containers": []}}})
    response = admits(cluster.namespace(), release.argo_pod("dealer-rules"))
    assert response.status_code == 403 and "wait" in response.text


@pytest.mark.parametrize("path", sorted(WORKFLOWS.glob("*.yaml")), ids=lambda path: path.name)
def test_the_api_server_accepts_each_workflow(cluster, path):
    workflow = yaml.safe_load(path.read_text())
    assert cluster.namespace().create("workflows?fieldValidation=Strict", workflow, ARGO)["spec"] == workflow["spec"]
