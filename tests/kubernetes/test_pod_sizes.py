"""Each pod is sized and placed by its own component's op_tags, however the step is started."""

import json

import pytest
from kubernetes.chart import attributes, main, named, render

DEFAULT = {"requests": {"cpu": "2", "memory": "1Gi"}, "limits": {"memory": "1Gi"}}
LARGE = {"requests": {"cpu": "2500m", "memory": "8Gi"}, "limits": {"memory": "8Gi"}}


def config(resources):
    return {"container_config": {"resources": resources}}


def both(**size):
    return {"requests": size, "limits": size}


def pods(release, step):
    return release.argo_pod(step), release.job_pod(step)


def assert_size(release, step, resources, threads):
    for pod in pods(release, step):
        env = named(main(pod)["env"])
        assert main(pod)["resources"] == resources
        assert env["FORECOURT_THREADS"]["value"] == env["POLARS_MAX_THREADS"]["value"] == str(threads)


SIZES = {
    "no tags": ({"team": "ordering"}, DEFAULT, 2),
    "a mapping": ({"dagster-k8s/config": config(LARGE)}, LARGE, 3),
    "a JSON string": ({"dagster-k8s/config": json.dumps(config(LARGE))}, LARGE, 3),
    "resource_requirements win": (
        {"dagster-k8s/config": config(DEFAULT), "dagster-k8s/resource_requirements": json.dumps(LARGE)},
        LARGE,
        3,
    ),
    "Kubernetes tags win over ECS": ({"dagster-k8s/config": config(LARGE), "ecs/cpu": 256}, LARGE, 3),
    "numbers, and threads from the limit": (
        {"dagster-k8s/config": config({"requests": {"cpu": 0.5, "memory": 4_000_000_000}, "limits": {"cpu": 6}})},
        {"requests": {"cpu": "0.5", "memory": "4000000000"}, "limits": {"cpu": "6"}},
        6,
    ),
    "no CPU": ({"ecs/memory": 1_000_000}, both(memory="1000000Mi"), 1),
    "ECS strings": (
        {"ecs/cpu": "4096", "ecs/memory": "16384", "ecs/ephemeral_storage": "50"},
        both(cpu="4", memory="16384Mi", **{"ephemeral-storage": "50Gi"}),
        4,
    ),
    "a quarter of a core": ({"ecs/cpu": 256, "ecs/memory": 512}, both(cpu="250m", memory="512Mi"), 1),
}


@pytest.mark.parametrize(("op_tags", "resources", "threads"), SIZES.values(), ids=SIZES)
def test_size_and_threads_come_from(values, op_tags, resources, threads):
    attributes(values, 1)["op_tags"] = op_tags
    assert_size(render(values), "dealer-rules", resources, threads)


def test_the_check_gets_the_candidates_components_size_and_no_step_gets_anothers(values):
    attributes(values, 0)["op_tags"] = {"ecs/cpu": 8192}
    attributes(values, 2)["op_tags"] = {"ecs/cpu": 1024}
    release = render(values)
    assert_size(release, "coverage-check", both(cpu="8"), 8)
    assert_size(release, "dealer-rules", DEFAULT, 2)
    assert_size(release, "mongo-sync", both(cpu="1"), 1)


def test_nightly_runs_and_backfills_point_at_the_same_container_templates(values):
    release = render(values)
    for dag in ("nightly", "backfill-day"):
        for task in release.templates[dag]["dag"]["tasks"]:
            assert task["template"] == task["name"]
            assert "container" in release.templates[task["name"]]


def test_placement_in_snake_case_is_respelled_but_its_data_is_not(values):
    term = {"label_selector": {"match_labels": {"app_name": "etl"}}, "topology_key": "zone"}
    attributes(values, 1)["op_tags"] = {
        "dagster-k8s/config": {
            "pod_spec_config": {
                "node_selector": {"node_pool": "batch"},
                "tolerations": [{"key": "spot_node", "operator": "Exists", "toleration_seconds": 60}],
                "affinity": {"podAffinity": {"required_during_scheduling_ignored_during_execution": [term]}},
            },
            "pod_template_spec_metadata": {
                "labels": {"cost_centre": "7", "app.kubernetes.io/component": "mine"},
                "annotations": {"safe_to_evict": "false"},
            },
        }
    }
    release = render(values | {"pod": {"nodeSelector": {"node_pool": "any", "os": "linux"}}})
    respelled = {"labelSelector": {"matchLabels": {"app_name": "etl"}}, "topologyKey": "zone"}
    for pod in pods(release, "dealer-rules"):
        assert pod["spec"]["nodeSelector"] == {"node_pool": "batch", "os": "linux"}
        assert pod["spec"]["tolerations"] == [{"key": "spot_node", "operator": "Exists", "tolerationSeconds": 60}]
        assert pod["spec"]["affinity"] == {
            "podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [respelled]}
        }
        assert pod["metadata"]["annotations"] == {"safe_to_evict": "false"}
        assert pod["metadata"]["labels"]["cost_centre"] == "7"
        assert pod["metadata"]["labels"]["app.kubernetes.io/component"] == "dealer-rules"
    for pod in pods(release, "mongo-sync"):
        assert pod["spec"]["nodeSelector"] == {"node_pool": "any", "os": "linux"}
        assert "tolerations" not in pod["spec"]
