"""The pod sizes in docs/performance.md hold for two nights of a generated market. It is slow, so it runs only by name:

FORECOURT_BINARY=target/release/forecourt tests/run --cluster tests/cluster/pod_sizes.py --numprocesses 0
"""

import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from benchmark import lake
from cluster.servers import MONGO_URI
from cluster.site import STEPS, sized, tag
from kubernetes.chart import main
from pymongo import MongoClient
from support.process import clean_env
from support.tools import ROOT

CHART_DEFAULT = None
MARKETS = {
    "regional": ("regional", "plain", [(1, "256Mi"), (1, "256Mi"), (1, "256Mi")]),
    "national": ("national", "plain", [(1, "256Mi"), (2, "640Mi"), (1, "512Mi")]),
    "national-look-back": ("national", "look-back", [(1, "256Mi"), (2, CHART_DEFAULT), (1, "512Mi")]),
}


def generate(name, size, shape):
    suite = [sys.executable, ROOT / "tests/benchmark/suite.py", "--sizes", size, "--shapes", shape, "--steps"]
    subprocess.run(suite, env=clean_env({"PYTHONPATH": ROOT / "tests"}), check=True)
    return lake.Market(ROOT / "target/markets" / name)


def upload(source, market):
    # The names of assets include the market's own.
    market.inference |= {key: value for key, value in source.rules.items() if not key.endswith("_asset")}
    for asset in lake.INPUTS.values():
        for partition in source.table(asset).inspect.partitions()["partition"].to_pylist():
            day = partition["partition_date"]
            rows = pq.read_table(source.files(asset, day), partitioning=None)
            market.write(asset, rows.drop_columns("partition_date"), day)
    return market


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("name", MARKETS)
def test_no_step_runs_out_of_memory(site, name):
    size, shape, sizes = MARKETS[name]
    market = upload(generate(name, size, shape), site.empty_market())
    for step, (cpus, memory) in zip(STEPS, sizes, strict=True):
        if memory is not CHART_DEFAULT:
            tag(market, step, sized(memory, cpus))
    site.install(market, report={"enabled": True}, pod={"resources": {"limits": {"cpu": 2}}})
    with MongoClient(MONGO_URI) as client:
        # The tests' cache is too small for millions of documents.
        client.admin.command("setParameter", wiredTigerEngineRuntimeConfig="cache_size=4G")

    for day in lake.DAYS:
        night = site.night(day=day)
        assert night.wait() == "Succeeded"
        assert [night.codes(step) for step in STEPS] == [[0]] * len(STEPS)
        assert night.phases("report") == ["Succeeded"]
        limits = [main(night.pods(step)[0])["resources"]["limits"]["memory"] for step in STEPS]
        assert limits == [memory or "1Gi" for _, memory in sizes]
    assert site.documents(market) > 0
