"""A market's own forecourt.yaml, given to the chart with --set-file."""

import pytest
import yaml
from kubernetes.chart import CHART, EXAMPLES, call, example, helm_template, parse, render


@pytest.fixture
def from_file(tmp_path):
    def from_file(content):
        (tmp_path / "forecourt.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return call("helm", "template", "acme", CHART, f"--set-file=config={tmp_path / 'forecourt.yaml'}")

    return from_file


@pytest.fixture
def text():
    return yaml.safe_dump(example("stellantis-us")["config"], sort_keys=False)


WRITINGS = {
    "unquoted codes": lambda text: text.replace("'01007'", "01007").replace("MANUAL", "NO"),
    "no last newline": str.rstrip,
    "blank lines and spaces": lambda text: f"\n  # Indented\n---\n{text}  \n\n\n",
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "escapes": lambda text: text + '# Montréal 🚗 \t "a" \\n <b> & {{ .Values }} $(HOME) <no value>\n',
    "a section that the chart does not know": lambda text: text + "audit: {limit: 0.50}\n",
}


@pytest.mark.parametrize("write", WRITINGS.values(), ids=WRITINGS)
def test_the_file_is_mounted_and_validated_byte_for_byte(from_file, text, write):
    result = from_file(write(text)).expect(0)
    release = parse(result.stdout)
    maps = [item for item in release.objects + release.hooks if item["kind"] == "ConfigMap"]
    assert [item["data"] for item in maps] == [{"forecourt.yaml": write(text)}] * 2
    assert result.stderr == ""


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_file_gives_the_same_workflows_and_jobs_as_a_mapping(name):
    values = example(name)
    mapping, file = render(values), render(values | {"config": yaml.safe_dump(values["config"])})
    assert (file.workflow, file.jobs) == (mapping.workflow, mapping.jobs)
    assert file.one("CronWorkflow") == mapping.one("CronWorkflow")


REFUSALS = {
    "extends": (lambda text: "extends: [../shared.yaml]\nmarket: us\n", "`forecourt config`"),
    "a defs file": (lambda text: text + "- defs/rules/defs.yaml\n", "`forecourt config`"),
    "UTF-16": (lambda text: text.encode("utf-16"), "not UTF-8"),
    "broken YAML": (lambda text: text + "[", "not a YAML mapping"),
    "an empty file": (lambda text: "", "Set `config`"),
    "a component with no type": (lambda text: text + "- attributes: {}\n", "components[3] has no type"),
    "a market that Helm reads as false": (lambda text: text.replace("market: us", "market: no"), "config.market must"),
    "a name that Helm reads as a number": (lambda text: text.replace("option_code_rules_mongo", "010"), "name must"),
    "a templated deployment": (lambda text: text.replace(": prod", ": '{{ env.D }}'"), "deployment is templated"),
}


@pytest.mark.parametrize(("write", "message"), REFUSALS.values(), ids=REFUSALS)
def test_the_chart_refuses(from_file, text, write, message):
    from_file(write(text)).expect(1, message)


def test_a_path_in_place_of_the_file_is_refused():
    helm_template({"config": "forecourt.yaml"}).expect(1, "--set-file")
