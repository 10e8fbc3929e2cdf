"""A table can move between dagster-iceberg's IO manager and forecourt, in either direction."""

import datetime as dt
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lakes.layouts import AFTER, BEFORE, change, dated, grade, old_rules
from spark.install import installed
from support.process import HANG_SECONDS, clean_env
from support.sample import CANDIDATES, DAY, RULES

HERE = Path(__file__).parent / "dagster_iceberg"


@pytest.fixture(scope="module")
def python():
    """An environment of its own, because it needs an older PyIceberg than the tests."""
    wanted = HERE / "requirements.txt"

    def install(venv):
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin" / "pip", "install", "--quiet", "--requirement", wanted], check=True)

    return installed("dagster-iceberg", wanted.read_text(), install) / "bin" / "python"


@pytest.fixture
def dagster(python, market):
    """Has Dagster store a day's rows, and returns those that it then loads for `load`."""
    market.config["deployment"] = "prod"

    def materialize(asset, day, rows, load):
        source = market.folder / "source.parquet"
        pq.write_table(rows, source)
        command = [python, "-I", HERE / "asset.py", market.folder, market.identifier(asset), day, source, load]
        env = clean_env({"DAGSTER_DISABLE_TELEMETRY": 1})
        subprocess.run(list(map(str, command)), env=env, cwd=market.folder, check=True, timeout=HANG_SECONDS)
        return pq.read_table(market.folder / "loaded.parquet").to_pylist()

    return materialize


def stamped(rows):
    return change(rows, partition_date=pa.timestamp("us"))


def assert_same(found, expected):
    assert len(found) == len(expected) and all(row in found for row in expected)


def test_we_read_its_table(market, plain, dagster):
    market.drop(CANDIDATES)
    dagster(CANDIDATES, DAY, stamped(dated(CANDIDATES)), load=DAY)
    assert grade(market) == plain["checks"]


def test_we_overwrite_a_day_of_its_rules_table_and_it_goes_on(market, plain, dagster):
    def theirs(rows):
        return stamped(rows).drop_columns(["source", "demand_rate", "nobs"])

    dagster(RULES, DAY, theirs(old_rules(DAY)), load=DAY)
    market.run("dealer-rules").expect(0)
    loaded = dagster(RULES, AFTER, theirs(old_rules(AFTER)), load=DAY)
    assert_same(loaded, theirs(pa.Table.from_pylist(plain["rules"])).to_pylist())
    days = market.table(RULES).scan().to_arrow()["partition_date"].to_pylist()
    assert sorted(map(dt.datetime.date, days)) == [DAY] * 8 + [AFTER] * 3


def test_it_takes_back_the_table_that_we_created(market, plain, dagster):
    market.run("dealer-rules").expect(0)
    specs = market.table(RULES).specs()
    assert_same(dagster(RULES, BEFORE, old_rules(BEFORE), load=DAY), plain["rules"])
    assert_same(dagster(RULES, DAY, old_rules(DAY), load=DAY), old_rules(DAY).to_pylist())
    assert market.table(RULES).specs() == specs
    market.run("dealer-rules").expect(0)
    assert (market.rules(BEFORE), market.rules()) == (old_rules(BEFORE).to_pylist(), plain["rules"])
