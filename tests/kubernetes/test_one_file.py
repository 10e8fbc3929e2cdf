"""forecourt reads the chart's values, and the chart reads what `forecourt config` prints."""

import pytest
import yaml
from kubernetes.chart import EXAMPLES, example, render
from support.market import forecourt

ENV = {"CATALOG_CREDENTIAL": "id:secret"}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_binary_reads_each_example_as_it_is(name, tmp_path):
    result = forecourt("validate", "--offline", "--json", f"--config={EXAMPLES[name]}", cwd=tmp_path, env=ENV)
    assert result.expect(0).json["valid"]


def test_a_market_in_several_files_is_printed_as_one_that_gives_the_same_release(tmp_path):
    values = example("toyota-ca")
    values["config"]["market"] = "no"
    config = dict(values["config"])
    shared = {key: config.pop(key) for key in ("catalog", "mongo", "timezone")}
    (tmp_path / "shared.yaml").write_text(yaml.safe_dump(shared))
    (tmp_path / "defs.yaml").write_text(yaml.safe_dump_all(config["components"]))
    own = config | {"extends": ["shared.yaml"], "components": ["defs.yaml"]}
    (tmp_path / "forecourt.yaml").write_text(yaml.safe_dump(own))

    printed = forecourt("config", cwd=tmp_path, env=ENV).expect(0).stdout
    assert "{{ env.CATALOG_CREDENTIAL }}" in printed and "id:secret" not in printed
    from_files, from_values = render(values | {"config": printed}), render(values)
    assert (from_files.workflow, from_files.jobs) == (from_values.workflow, from_values.jobs)
    assert from_files.one("CronWorkflow") == from_values.one("CronWorkflow")
