"""What the chart renders, and the values that it refuses."""

import copy
import json
import re

import pytest
import yaml
from kubernetes.chart import attributes, example, helm_template, main, named, render

STEPS = ["coverage-check", "dealer-rules", "mongo-sync"]
OWN_STEP = {"name": "publish", "template": {"container": {"image": "publisher", "command": ["publish"]}}}


def test_config_alone_renders_a_template_a_schedule_and_a_suspended_cronjob_for_each_step(values):
    release = render(values)
    assert sorted((item["kind"], item["metadata"]["name"]) for item in release.objects) == [
        ("ConfigMap", "acme"),
        *[("CronJob", f"acme-{step}") for step in sorted([*STEPS, "maintain"])],
        *[(kind, "acme") for kind in ("CronWorkflow", "Role", "RoleBinding", "ServiceAccount", "WorkflowTemplate")],
    ]
    assert [item["metadata"]["name"] for item in release.all("CronJob") if not item["spec"]["suspend"]] == [
        "acme-maintain"
    ]


def test_maintenance_is_weekly_in_the_markets_zone_with_the_syncs_size_and_no_uri(values):
    attributes(values, 2)["op_tags"] = {"ecs/memory": 300}
    release = render(values)
    spec = release.all("CronJob")[-1]["spec"]
    assert (spec["schedule"], spec["timeZone"], spec["concurrencyPolicy"]) == (
        "0 20 * * 0",
        "America/Detroit",
        "Forbid",
    )
    container = main(release.job_pod("maintain"))
    assert (container["args"][0], container["resources"]["limits"]) == ("maintain", {"memory": "300Mi"})
    assert "MONGO" not in json.dumps(container)
    assert all(item["spec"]["suspend"] for item in render(values | {"maintenance": {"suspend": True}}).all("CronJob"))


def test_the_configuration_reaches_the_pod_as_it_was_written(values):
    values["config"]["vars"] = {"code": "04394", "no": "NO", "big": 100_000_000, "factor": 2.2, "text": "{{ a }}: b"}
    values["config"]["tables"]["consolidated/dealers"] = {"partition_column": None}
    attributes(values, 1)["allowed_attribute_types"] = []
    assert yaml.safe_load(render(values).one("ConfigMap")["data"]["forecourt.yaml"]) == values["config"]


def test_the_schedule_is_in_the_markets_time_zone_and_runs_never_overlap(values):
    release = render(values)
    spec = release.one("CronWorkflow")["spec"]
    assert (spec["timezone"], spec["schedules"]) == ("America/Detroit", ["30 5 * * *"])
    assert spec["concurrencyPolicy"] == "Forbid"
    assert release.templates["nightly"]["synchronization"] == {"mutexes": [{"name": "forecourt-acme"}]}
    assert release.workflow["activeDeadlineSeconds"] < 24 * 3600


@pytest.mark.parametrize(
    ("blocking", "gate"),
    [
        (True, "coverage-check.Succeeded"),
        (["models_have_candidates"], "coverage-check.Succeeded"),
        (False, None),
        ([], None),
    ],
)
def test_steps_wait_for_the_check_only_when_it_is_blocking(values, blocking, gate):
    attributes(values, 0)["coverage_check"]["blocking"] = blocking
    assert render(values | {"downstream": [OWN_STEP]}).depends() == {
        "coverage-check": None,
        "dealer-rules": gate,
        "mongo-sync": "dealer-rules.Succeeded",
        "publish": gate,
    }


def test_a_downstream_steps_own_condition_cannot_get_round_the_check():
    own = {"name": "alert", "depends": "dealer-rules.Failed || mongo-sync.Failed", "templateRef": {"name": "a"}}
    depends = render(example("toyota-ca") | {"downstream": [own]}).depends()
    assert depends["alert"] == "coverage-check.Succeeded && (dealer-rules.Failed || mongo-sync.Failed)"


@pytest.mark.parametrize(
    ("value", "depends", "expected"),
    [
        ("{{tasks.coverage-check.outputs.parameters.partition}}", None, "coverage-check.Succeeded"),
        ("{{=tasks['coverage-check'].status}}", "mongo-sync", "coverage-check.Succeeded && (mongo-sync)"),
        ("{{tasks.dealer-rules.status}}", "dealer-rules.Failed", "dealer-rules.Failed"),
        ("{{tasks.mongo-sync-fleet-app.status}}", None, "mongo-sync-fleet-app.Succeeded"),
    ],
)
def test_a_downstream_step_depends_on_what_it_reads_when_no_check_is_blocking(value, depends, expected):
    values = example("toyota-ca")
    attributes(values, 0)["coverage_check"]["blocking"] = False
    (own,) = values["downstream"]
    own["arguments"]["parameters"][0]["value"] = value
    own |= {"depends": depends} if depends else {}
    assert render(values).depends()["publish-candidates"] == expected


def test_a_downstream_template_can_override_the_hardening_that_it_inherits(values):
    own = copy.deepcopy(OWN_STEP)
    own["template"]["container"]["securityContext"] = {"readOnlyRootFilesystem": False}
    assert render(values | {"downstream": [own]}).templates["publish"]["container"]["securityContext"] == {
        "readOnlyRootFilesystem": False,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
    }


def test_a_market_has_only_the_steps_that_it_configures(values):
    check, _, sync = values["config"]["components"]
    check["attributes"]["coverage_check"]["blocking"] = True
    values["config"]["components"] = [sync, {"type": "other.Component", "attributes": {"name": "{{ x }}"}}, check]
    release = render(values)
    assert release.depends() == {"coverage-check": None, "mongo-sync": "coverage-check.Succeeded"}
    assert sorted(release.jobs) == ["coverage-check", "maintain", "mongo-sync"]


def test_a_candidates_component_with_no_check_is_no_step(values):
    del attributes(values, 0)["coverage_check"]
    assert list(render(values).depends()) == ["dealer-rules", "mongo-sync"]


def test_a_sync_with_no_name_is_named_after_its_collection():
    values = example("toyota-ca")
    del attributes(values, 3)["name"]
    assert "--name=fleet_dealer_rules" in main(render(values).job_pod("mongo-sync-fleet-dealer-rules"))["args"]


def test_each_sync_component_is_a_step_of_its_own():
    release = render(example("toyota-ca"))
    for step, name in {"mongo-sync": "option_code_rules_mongo", "mongo-sync-fleet-app": "fleet_app"}.items():
        assert release.depends()[step] == "dealer-rules.Succeeded"
        assert f"--name={name}" in main(release.argo_pod(step))["args"]
        assert f"--name={name}" in main(release.job_pod(step))["args"]


def test_long_names_are_shortened_and_stay_distinct():
    release = render(example("toyota-ca"), "x" * 53)
    names = [item["metadata"]["name"] for item in release.all("CronJob") + release.all("CronWorkflow")]
    assert len(set(names)) == 6
    assert max(map(len, names)) == 52


@pytest.mark.parametrize(("deployment", "variable"), [("prod", "MONGO_PPM_URI"), ("branch", "MONGO_PPM_URI_DEV")])
def test_only_the_sync_refers_to_a_uri_and_only_to_its_own_deployments(values, deployment, variable):
    values["config"]["deployment"] = deployment
    release = render(values | {"report": {"enabled": True}, "downstream": [OWN_STEP]})
    for pod in (release.argo_pod("mongo-sync"), release.job_pod("mongo-sync")):
        assert [item for item in main(pod)["env"] if "MONGO" in item["name"]] == [
            {"name": variable, "valueFrom": {"secretKeyRef": {"name": "acme-mongo", "key": variable}}}
        ]
    assert release.text.count("secretKeyRef") == 2


def test_only_passing_faults_late_input_and_lost_pods_are_retried(values):
    release = render(values)
    assert "retryStrategy" not in release.workflow | release.templates["nightly"] | release.templates["backfill-day"]
    for step in STEPS:
        template = release.templates[step]
        codes = re.findall(r'"(-?\d+)"', template["retryStrategy"]["expression"])
        assert list(map(int, codes)) == [-1, 0, 5, 75, 137, 143, 255]
        assert (template["retryStrategy"]["retryPolicy"], template["retryStrategy"]["limit"]) == ("Always", "8")
        final, evicted = release.jobs[step]["podFailurePolicy"]["rules"]
        assert (final["action"], final["onExitCodes"]["values"]) == ("FailJob", [1, 2, 3, 4])
        assert (evicted["action"], evicted["onPodConditions"][0]["type"]) == ("Ignore", "DisruptionTarget")


def test_pod_values_reach_argos_pods_and_the_jobs_alike(values):
    values["image"] = {"repository": "registry/forecourt", "digest": "sha256:" + "a" * 64, "pullSecrets": ["pull"]}
    values["commonLabels"] = {"team": "ordering"}
    values["pod"] = {
        "env": [{"name": "POLARS_MAX_THREADS", "value": "7"}],
        "envFrom": [{"secretRef": {"name": "lake"}}],
        "volumes": [{"name": "ca", "secret": {"secretName": "ca"}}],
        "volumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
    }
    release = render(values)
    for pod in (release.argo_pod("dealer-rules"), release.job_pod("dealer-rules")):
        assert main(pod)["image"] == "registry/forecourt@sha256:" + "a" * 64
        assert pod["spec"]["imagePullSecrets"] == [{"name": "pull"}]
        assert pod["metadata"]["labels"]["team"] == "ordering"
        assert named(main(pod)["env"])["POLARS_MAX_THREADS"]["value"] == "7"
        assert main(pod)["envFrom"] == values["pod"]["envFrom"]
        assert list(named(main(pod)["volumeMounts"])) == list(named(pod["spec"]["volumes"])) == ["config", "tmp", "ca"]


ENDPOINT = {"name": "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "value": "http://collector:4318/v1/traces"}
PROTOCOL = "OTEL_EXPORTER_OTLP_PROTOCOL"


@pytest.mark.parametrize(
    ("env", "protocol"),
    [([], None), ([ENDPOINT], "http/protobuf"), ([ENDPOINT, {"name": PROTOCOL, "value": "grpc"}], "grpc")],
)
def test_an_otlp_endpoint_comes_with_its_protocol_because_argos_executor_would_assume_grpc(values, env, protocol):
    pod = render(values | {"pod": {"env": env}}).argo_pod("dealer-rules")
    assert named(main(pod)["env"]).get(PROTOCOL, {}).get("value") == protocol


CHECK, RULES = "config.components.0.attributes", "config.components.1.attributes"
REFUSALS = {
    "no components": ("config.components", "[]", "Set `config`"),
    "no step": ("config.components", "[{type: a.Other}]", "has no coverage_check"),
    "a defs file": ("config.components.0", "defs.yaml", "`forecourt config`"),
    "extends": ("config.extends", "[../shared.yaml]", "`forecourt config`"),
    "a market that Helm reads as false": ("config.market", "no", "/config/market"),
    "a zone that is no place": ("config.timezone", "CET", "Area/City"),
    "a templated deployment": ("config.deployment", "'{{ env.D }}'", "/config/deployment"),
    "templated blocking": (f"{CHECK}.coverage_check.blocking", "'{{ b }}'", "blocking is templated"),
    "a templated check name": (f"{CHECK}.coverage_check.blocking", "['{{ b }}']", "blocking is templated"),
    "quoted blocking": (f"{CHECK}.coverage_check.blocking", "'false'", "unquoted"),
    "a templated check": (f"{CHECK}.coverage_check", "'{{ check }}'", "coverage_check is templated"),
    "templated attributes": (CHECK, "'{{ all }}'", "attributes is templated"),
    "templated op_tags": (f"{RULES}.op_tags", "{ecs/cpu: '{{ cpu }}'}", "op_tags is templated"),
    "broken JSON in op_tags": (f"{RULES}.op_tags", "{dagster-k8s/config: '{oops'}", "not a JSON object"),
    "a size with a unit": (f"{RULES}.op_tags", "{ecs/memory: 4 GB}", "ecs/memory must be a positive whole number"),
    "an unquoted dealer code": (
        f"{RULES}.overrides",
        "[{dealer_filter: {dealer_code: ['1', 01007]}}]",
        "overrides[0].dealer_filter.dealer_code[1] must be a quoted string, and Helm read it as 519",
    ),
    "an unquoted NO": (f"{RULES}.overrides", "[{attribute_code: NO}]", "Helm read it as false"),
    "an unquoted code in a variable": (f"{RULES}.overrides", "[{dealer_filter: {a: '{{ codes }}'}}]", "vars.codes[0]"),
    "a URI for every pod": ("pod", "{env: [{name: MONGO_PPM_URI, value: x}]}", "mongo.secretName"),
    "blocking by variable": ("pod", "{env: [{name: FORECOURT_COVERAGE_CHECK__BLOCKING}]}", "Set it in `config`"),
    "a step named like ours": ("downstream", "[{name: dealer-rules, template: {}}]", "named dealer-rules"),
    "continueOn": ("downstream", "[{name: a, template: {}, continueOn: {failed: true}}]", "continueOn"),
    "a misspelt value": ("shedule", "{}", "shedule"),
}


@pytest.mark.parametrize(("path", "text", "message"), REFUSALS.values(), ids=REFUSALS)
def test_the_chart_refuses(values, path, text, message):
    values["config"]["vars"] = {"codes": [519]}
    *parents, last = [int(part) if part.isdigit() else part for part in path.split(".")]
    holder = values
    for part in parents:
        holder = holder[part]
    holder[last] = "HERE"
    helm_template(json.dumps(values).replace('"HERE"', text)).expect(1, message)
