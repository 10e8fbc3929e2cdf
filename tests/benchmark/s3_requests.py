"""Copy a generated market to SeaweedFS, and print what each step asks of S3.

    python tests/benchmark/s3_requests.py BINARY MARKET_FOLDER

Each step is timed directly, and then run through a counting proxy. Needs the tools that tests/run installs.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmark import lake
from lakes.proxy import proxy
from lakes.servers import seaweedfs
from support.market import Market
from support.mongo import mongod
from support.process import clean_env
from support.sample import SAMPLE

DAY = "2027-01-01"
STEPS = ("coverage-check", "dealer-rules", "mongo-sync")
TIMED_RUNS = 3


def copy(source: lake.Market, folder: Path, catalog: dict[str, str]) -> Market:
    market = Market(folder, catalog)
    market.config = source.config | {"catalog": market.config["catalog"]}
    for asset in SAMPLE:
        rows = source.table(asset).scan(selected_fields=("partition_date",)).to_arrow()
        for day in rows["partition_date"].unique().to_pylist():
            market.write(asset, source.scan(asset, day).to_arrow().drop_columns("partition_date"), day)
    return market


def seconds(market: Market, step: str, env: dict[str, str]) -> float:
    start = time.perf_counter()
    market.run(step, env=env, day=DAY).expect(0)
    return time.perf_counter() - start


def main(binary: str, source: str) -> None:
    environment = clean_env({"FORECOURT_BINARY": Path(binary).resolve()})
    os.environ.clear()
    os.environ.update(environment)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with seaweedfs(folder) as seaweed, proxy(seaweed.s3_url) as counter, mongod(folder / "mongo") as mongo:
            market = copy(lake.Market(source), folder / "market", seaweed.sqlite(folder / "market"))
            env = {"MONGO_PPM_URI_DEV": mongo.uri}
            print(f"| step | reads | MB read | writes | MB written | seconds (median of {TIMED_RUNS}) |")
            print("|---|---|---|---|---|---|")
            for step in STEPS:
                # The first run creates tables and documents. What is measured is a rerun.
                times = [seconds(market, step, env) for _ in range(1 + TIMED_RUNS)][1:]
                counter.requests.clear()
                seconds(market, step, env | {"FORECOURT_CATALOG__S3__ENDPOINT": counter.url})
                reads = [len(each.answer.body) for each in counter.requests if each.method in ("GET", "HEAD")]
                writes = [len(each.body) for each in counter.requests if each.method not in ("GET", "HEAD")]
                cells = [len(reads), f"{sum(reads) / 1e6:.2f}", len(writes), f"{sum(writes) / 1e6:.2f}"]
                print("|", " | ".join(map(str, [step, *cells, f"{statistics.median(times):.2f}"])), "|")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
