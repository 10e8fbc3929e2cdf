"""The chart on a real API server that enforces the restricted Pod Security level."""

import pytest
from kubernetes.chart import attributes, example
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
    assert (len(toyota), len(before) - len(toyota)) == (13, 10)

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
