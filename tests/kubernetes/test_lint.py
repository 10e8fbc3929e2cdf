"""Helm's and Argo's own validators accept everything that is shipped."""

import json
import re

import pytest
import yaml
from kubernetes.chart import CHART, EXAMPLES, WORKFLOWS, attributes, call, example, render
from support.market import forecourt
from support.tools import ROOT


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered")
    for name in EXAMPLES:
        (folder / f"{name}.yaml").write_text(render(example(name), name).text)
    return folder


def argo_lint(*paths):
    return call("argo", "lint", "--offline", "--output=simple", *paths)


@pytest.mark.parametrize("name", EXAMPLES)
def test_helm_lints_each_example(name):
    call("helm", "lint", "--strict", CHART, "--values", EXAMPLES[name]).expect(0)


def test_argo_lints_the_examples_and_the_workflows(rendered):
    result = argo_lint(rendered, WORKFLOWS)
    assert (result.code, result.stdout.strip()) == (0, "no linting errors found!")


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_binary_accepts_the_configuration_of_each_example(name, tmp_path):
    (tmp_path / "forecourt.yaml").write_text(render(example(name)).one("ConfigMap")["data"]["forecourt.yaml"])
    result = forecourt("validate", "--offline", "--json", cwd=tmp_path, env={"CATALOG_CREDENTIAL": "id:secret"})
    assert result.expect(0).json["valid"]


def test_argo_lints_the_example_with_a_blocking_check_once_that_is_turned_off(tmp_path):
    values = example("toyota-ca")
    attributes(values, 0)["coverage_check"]["blocking"] = False
    (tmp_path / "release.yaml").write_text(render(values).text)
    result = argo_lint(tmp_path / "release.yaml")
    assert (result.code, result.stdout.strip()) == (0, "no linting errors found!")


def test_the_documented_way_to_call_the_check_from_another_workflow_lints(rendered, tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "kubernetes.md").read_text(), re.DOTALL)
    (manifest,) = [block for block in blocks if "kind: Workflow" in block]
    (tmp_path / "own.yaml").write_text(manifest)
    assert argo_lint(rendered, tmp_path / "own.yaml").code == 0


def test_the_charts_readme_lists_every_value():
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    paths = [
        f"{key}.{inner}" if inner else key
        for key, value in defaults.items()
        for inner in (value if value and isinstance(value, dict) else [None])
    ]
    readme = (CHART / "README.md").read_text()
    assert [path for path in paths if f"`{path}" not in readme] == []


def test_the_chart_has_the_binarys_version(tmp_path):
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert forecourt("--version", cwd=tmp_path).stdout.split() == ["forecourt", version]


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("2028-02-28", "2028-03-01", '["2028-02-28","2028-02-29","2028-03-01"]'),
        ("2026-12-31", "2026-12-31", '["2026-12-31"]'),
        ("2027-01-02", "2027-01-01", "the range ends before it starts"),
    ],
)
def test_a_backfill_fans_out_over_each_day_of_its_range(first, last, expected, tmp_path):
    """The linter evaluates an expression in a template's name, and quotes the result when there is no such template."""
    workflow = yaml.safe_load((WORKFLOWS / "backfill.yaml").read_text())
    ((step,),) = workflow["spec"]["templates"][0]["steps"]
    step["templateRef"]["name"] = step["withParam"]
    workflow["spec"]["arguments"]["parameters"] = [{"name": "from", "value": first}, {"name": "to", "value": last}]
    (tmp_path / "backfill.yaml").write_text(yaml.safe_dump(workflow))
    assert f"workflow template {json.dumps(expected)}" in argo_lint(tmp_path / "backfill.yaml").stdout


def test_a_backfill_is_bounded_and_calls_the_dag_that_never_syncs():
    spec = yaml.safe_load((WORKFLOWS / "backfill.yaml").read_text())["spec"]
    ((step,),) = spec["templates"][0]["steps"]
    assert spec["parallelism"] == 4
    assert render(example("toyota-ca")).depends(step["templateRef"]["template"]) == {
        "coverage-check": None,
        "dealer-rules": "coverage-check.Succeeded",
    }
