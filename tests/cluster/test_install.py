"""Helm's installs and upgrades, with the pod that validates the configuration."""

import json
from pathlib import Path

import pytest
import yaml
from cluster.servers import MONGO_URI
from cluster.site import DOCUMENTS, VALUES
from kubernetes.chart import CHART, EXAMPLES, WORKFLOWS
from kubernetes.cluster import ARGO
from support.sample import EXPECTED_RULES

RELEASED = Path(__file__).parent / "released" / "forecourt-0.1.0.tgz"


def mounted(site):
    return site.cluster.api("GET", site.namespace.path("configmaps/acme"))["data"]["forecourt.yaml"]


def test_a_markets_own_file_reaches_the_pods_as_it_was_written(site, market):
    override = {"attribute_type": "PAINT_COLOR", "attribute_code": "BLUE", "rule": "must_have"}
    market.inference["overrides"] = [override | {"dealer_filter": {"dealer_code": "CODE"}}]
    text = "# Montréal\r\n" + market.save().read_text().replace(": CODE\n", ": 01007  \n") + "\n\n"
    market.path.write_bytes(text.encode())
    site.helm(f"--set-file=config={market.path}").expect(0)
    assert (mounted(site), site.jobs()) == (text, [])
    assert site.night("--entrypoint=dealer-rules").wait() == "Succeeded"
    assert market.verdicts() == EXPECTED_RULES | {("d2", "b1", "PAINT_COLOR", "BLUE"): "must_have"}


def test_a_mistyped_key_fails_an_install_or_an_upgrade_and_changes_nothing(site, market):
    good = market.save().read_text()
    typo = market.folder / "typo.yaml"
    typo.write_text(good.replace(" must_have_threshold", " must_have_treshold"))
    reason = ("must_have_treshold", "must_have_threshold", "acme-validate-see-its-log")

    site.helm(f"--set-file=config={typo}").expect(1, *reason)
    assert site.namespace.list("cronworkflows", ARGO) == []
    site.helm(f"--set-file=config={market.path}").expect(0)
    site.helm(f"--set-file=config={typo}").expect(1, *reason)
    assert mounted(site) == good
    assert "must_have_treshold" in site.namespace.run("kubectl", "logs", "job/acme-validate-see-its-log").stdout


def test_validation_needs_only_the_secrets_that_the_configuration_reads(site, market):
    absent = {
        "envFrom": [{"secretRef": {"name": "absent"}}],
        "volumes": [{"name": "ca", "secret": {"secretName": "ca"}}],
    }
    site.helm(config=market.config, pod=absent).expect(0)
    site.cluster.api("DELETE", site.namespace.path("secrets/lake"))
    site.helm(config=market.config).expect(1, "LAKE_SECRET")
    site.helm(config=market.config, validation={"enabled": False}).expect(0)


def test_an_upgrade_from_the_released_chart_keeps_a_running_night_and_the_next(site, market, gate):
    site.secret("acme-mongo", MONGO_PPM_URI_DEV=gate.uri)
    site.helm(chart=RELEASED, config=market.config, report={"enabled": True}).expect(0)
    running = site.night()
    gate.wait_for_a_sync()
    site.helm("--reuse-values").expect(0)
    gate.open()
    assert (running.wait(), site.documents(market)) == ("Succeeded", DOCUMENTS)

    site.secret("acme-mongo", MONGO_PPM_URI_DEV=MONGO_URI)
    site.helm("--reuse-values", f"--set-file=config={market.save()}").expect(0)
    assert mounted(site) == market.path.read_text()
    night = site.night()
    assert (night.wait(), night.task("report")["phase"]) == ("Succeeded", "Succeeded")
    assert ["allow-unusual-inputs" in str(run.task("dealer-rules")["inputs"]) for run in (running, night)] == [
        False,
        True,
    ]


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_validates_and_fits_argos_schema(site, name):
    site.secret("lake", credential="id:secret")
    values = json.dumps({key: VALUES[key] for key in ("image", "schedule")})
    result = site.namespace.run("helm", "install", name, CHART, "--values", EXAMPLES[name], "--values=-", stdin=values)
    assert "PodSecurity" not in result.stderr and "unknown field" not in result.stderr
    for kind in ("workflowtemplates", "cronworkflows"):
        assert [item["metadata"]["name"] for item in site.namespace.list(kind, ARGO)] == [name]


@pytest.mark.parametrize("path", sorted(WORKFLOWS.glob("*.yaml")), ids=lambda path: path.name)
def test_each_workflow_fits_argos_schema(site, path):
    workflow = yaml.safe_load(path.read_text())
    created = site.namespace.create("workflows?dryRun=All&fieldValidation=Strict", workflow, ARGO)
    assert created["spec"] == workflow["spec"]
