"""A whole `.pyiceberg.yaml`, pasted into the market's file or named by `extends`."""

import sqlite3
from contextlib import closing

import pytest
import yaml
from pyiceberg.catalog import load_catalog
from pyiceberg.utils.config import Config
from support.process import free_port
from support.sample import EXPECTED_RULES, RULES

TUNING = {"max-workers": 4, "legacy-current-snapshot-id": True}
HARMLESS = {
    "schema_version": "v1",
    "init_catalog_tables": False,
    "echo": False,
    "pool_pre_ping": True,
    "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO",
    "rest-page-size": 100,
    "rest.sigv4.max-retries": 3,
    "snapshot-loading-mode": "refs",
    "scan-planning-mode": "client",
    "view-endpoints-supported": True,
    "s3.server-side-encryption": "AES256",
    "s3.resolve-region": False,
    "s3.connect-timeout": 60.0,
    "glue.max-retries": 3,
    "glue.retry-mode": "standard",
    "gcs.default-bucket-location": "US",
    "gcs.consistency": "md5",
    "adls.dfs-storage-scheme": "https",
}


def hive():
    """An entry that cannot be used, and must do no harm while it is not."""
    return {"type": "hive", "uri": f"thrift://127.0.0.1:{free_port()}", "hive.hive2-compatible": True}


def entry(market, name):
    """Takes the market's catalog out of its settings, with the tables now under `name`."""
    with closing(sqlite3.connect(market.folder / "catalog.db")) as catalog, catalog:
        for table in ("iceberg_tables", "iceberg_namespace_properties"):
            catalog.execute(f"UPDATE {table} SET catalog_name = ?", [name])
    return {name: market.config.pop("catalog")}


@pytest.fixture(params=["pasted", "extends"])
def use(request, market, monkeypatch):
    """Gives the market a file, and returns PyIceberg's reading of it."""

    def use(content):
        (market.folder / ".pyiceberg.yaml").write_text(yaml.safe_dump(content))
        market.config |= content if request.param == "pasted" else {"extends": ".pyiceberg.yaml"}
        monkeypatch.setenv("PYICEBERG_HOME", str(market.folder))
        return Config()

    return use


def assert_writes_to(market, theirs, name, *args):
    market.run("dealer-rules", *args).expect(0)
    market.catalog = load_catalog(name, **theirs.get_catalog_config(name))
    assert market.verdicts() == EXPECTED_RULES


def test_default_catalog_chooses_the_entry(market, use):
    theirs = use({"default-catalog": "prod", "catalog": {"default": hive()} | entry(market, "prod")} | TUNING)
    assert_writes_to(market, theirs, theirs.get_default_catalog_name())


def test_the_only_entry_needs_no_choosing(market, use):
    assert_writes_to(market, use({"catalog": entry(market, "prod")} | TUNING), "prod")


def test_of_several_entries_the_one_called_default_is_used(market, use):
    assert_writes_to(market, use({"catalog": {"archive": hive()} | entry(market, "default")}), "default")


@pytest.mark.parametrize("where", ["file", "flag"])
def test_the_catalogs_name_wins_over_default_catalog(market, use, where):
    theirs = use({"default-catalog": "archive", "catalog": {"archive": hive()} | entry(market, "prod")})
    if where == "file":
        market.config["catalog"] = market.config.get("catalog", {}) | {"name": "prod"}
    assert_writes_to(market, theirs, "prod", *["--set=catalog.name=prod"] * (where == "flag"))


@pytest.mark.parametrize("choice", [{}, {"default-catalog": "staging"}], ids=["none", "missing"])
def test_with_no_entry_to_choose_they_are_listed(market, use, choice):
    use({"catalog": {"archive": hive()} | entry(market, "prod")} | choice)
    market.refuses(2, "dealer-rules", saying=["archive", "prod", *choice.values()])


def test_a_mistake_in_the_chosen_entry_is_named(market, use):
    use({"catalog": {"prod": entry(market, "prod")["prod"] | {"s3.regoin": "us-east-2"}}})
    market.refuses(2, "dealer-rules", saying=["s3.regoin"])


def test_keys_that_change_nothing_here_load(market):
    market.config["catalog"] |= HARMLESS
    market.run("dealer-rules").expect(0)
    assert market.exists(RULES) and market.verdicts() == EXPECTED_RULES


def test_a_half_nested_key_is_not_taken_for_an_entry(market):
    market.config["catalog"] |= {"s3.sse": {"type": "s3"}}
    market.run("dealer-rules").expect(0)
    assert market.verdicts() == EXPECTED_RULES
