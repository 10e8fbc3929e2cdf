"""One file serves both forecourt and the chart: `--config` reads Helm's values, and `config` prints what Helm takes."""

import json

import pytest
import yaml
from support.market import forecourt


def settings(market, name):
    return market.run("validate", "--offline", f"--config={name}", env={"KEY": "hunter2"}).expect(0).json["settings"]


def printed(market):
    market.save()
    return forecourt("config", cwd=market.folder, env={"KEY": "hunter2"})


@pytest.mark.parametrize("form", [dict, yaml.safe_dump], ids=["a mapping", "text"])
def test_a_values_file_is_read_as_the_market_under_its_config(market, form):
    values = {"image": {"tag": "0.1.0"}, "schedule": {"suspend": True}, "config": form(market.config)}
    (market.folder / "values.yaml").write_text(yaml.safe_dump(values))
    assert settings(market, "values.yaml") == settings(market, "forecourt.yaml")


def test_a_mistyped_key_in_a_values_file_is_named(market):
    (market.folder / "values.yaml").write_text(yaml.safe_dump({"config": market.config | {"timezon": "UTC"}}))
    market.refuses(2, "dealer-rules", "--config=values.yaml", saying=["values.yaml", "timezone"])


def test_config_inlines_every_file_and_leaves_templates_as_written(market):
    market.config["catalog"] |= {"s3.access-key-id": "{{ env.KEY }}", "s3.secret-access-key": "{{ env.KEY }}"}
    market.config["vars"] = {"least": 15}
    market.inference["nobs_min"] = "{{ least }}"
    whole = dict(market.config)
    (market.folder / "defs.yaml").write_text(yaml.safe_dump_all(whole["components"]))
    (market.folder / "shared.yaml").write_text(yaml.safe_dump({"catalog": market.config.pop("catalog")}))
    market.config |= {"extends": "shared.yaml", "components": ["defs.yaml"]}
    text = printed(market).expect(0).stdout
    assert yaml.safe_load(text) == whole
    (market.folder / "printed.yaml").write_text(text)
    assert settings(market, "printed.yaml") == settings(market, "forecourt.yaml")


def test_config_quotes_text_that_another_yaml_reader_would_change(market):
    codes = ["no", "NO", "on", "y", "010", "01007", "01009", "1E5", "0x1F", "1_000", "12:30", "null", "~", "2026-03-10"]
    market.config["vars"] = {"codes": codes}
    # JSON quotes every one, where PyYAML would quote only what PyYAML misreads.
    market.path.write_text(json.dumps(market.config))
    text = forecourt("config", cwd=market.folder).expect(0).stdout
    assert yaml.safe_load(text)["vars"]["codes"] == codes
    assert [code for code in codes[:-1] if f'"{code}"' not in text and f"'{code}'" not in text] == []


@pytest.mark.parametrize(
    "catalog",
    [
        {"s3.access-key-id": "{{ env.KEY }}", "s3.secret-access-key": "hunter2"},
        {"s3": {"access-key-id": "{{ env.KEY }}", "secret-access-key": "hunter2"}},
        {"uri": "postgresql://etl:hunter2@127.0.0.1/lake"},
        {"adls.connection-string": "AccountName=a;AccountKey=hunter2=="},
        {"s3.sse.type": "custom", "s3.sse.key": "hunter2="},
        {"header.Cookie": "s=hunter2"},
    ],
    ids=["a key", "a nested key", "a password", "a connection string", "a customer's key", "a cookie"],
)
def test_config_refuses_a_secret_that_is_written_out(market, catalog):
    market.config["catalog"] |= catalog
    result = printed(market).expect(2, "secret")
    assert "hunter2" not in result.stdout + result.stderr


def test_config_refuses_a_secret_that_is_written_out_under_vars(market):
    market.config["vars"] = {"secret_key": "hunter2"}
    market.config["catalog"] |= {"s3.access-key-id": "{{ env.KEY }}", "s3.secret-access-key": "{{ secret_key }}"}
    result = printed(market).expect(2, "secret")
    assert "hunter2" not in result.stdout + result.stderr
