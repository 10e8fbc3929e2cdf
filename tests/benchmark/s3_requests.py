"""Copy a generated market to SeaweedFS, and print what each step asks of S3 on a second night.

    python tests/benchmark/s3_requests.py BINARY MARKET_FOLDER

Rounds are counted by holding every request for a second. Needs the tools that tests/run installs.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmark import lake
from lakes.proxy import Proxy, proxy
from lakes.rounds import Delay
from lakes.servers import seaweedfs
from support.market import Market
from support.mongo import mongod
from support.process import clean_env
from support.sample import SAMPLE

STEPS = ("coverage-check", "dealer-rules", "mongo-sync")
LATENCY_SECONDS = 0.03
# Enough for every commit after them to remove an old metadata file, as on any later night.
EARLIER_RUNS = 4
TIMED_RUNS = 3


def copy(source: lake.Market, folder: Path, catalog: dict[str, str]) -> Market:
    market = Market(folder, catalog)
    market.config = source.config | {"catalog": market.config["catalog"]}
    for asset in SAMPLE:
        for day in lake.DAYS:
            market.write(asset, source.scan(asset, day).to_arrow().drop_columns("partition_date"), day)
    return market


def measure(market: Market, step: str, storage: Proxy, mongo_uri: str) -> list[object]:
    def seconds(day: object, delay: Delay, *flags: str) -> float:
        storage.handle = delay
        storage.requests.clear()
        env = {"MONGO_PPM_URI_DEV": mongo_uri, "FORECOURT_CATALOG__S3__ENDPOINT": storage.url}
        start = time.perf_counter()
        market.run(step, *flags, env=env, day=str(day)).expect(0)
        return time.perf_counter() - start

    first, second = lake.DAYS
    for _ in range(EARLIER_RUNS):
        seconds(first, Delay(storage, 0), *["--allow-older"] * (step == "mongo-sync"))
    seconds(second, slow := Delay(storage, 1))
    reads = [len(each.answer.body) for each in storage.requests if each.method in ("GET", "HEAD")]
    writes = [len(each.body) for each in storage.requests if each.method not in ("GET", "HEAD")]
    times = [
        statistics.median(seconds(second, Delay(storage, latency)) for _ in range(TIMED_RUNS))
        for latency in (0, LATENCY_SECONDS)
    ]
    sizes = [len(reads), f"{sum(reads) / 1e6:.1f}", len(writes), f"{sum(writes) / 1e6:.2f}"]
    return [step, slow.rounds, *sizes, *(f"{each:.2f} s" for each in times)]


def main(binary: str, source: str) -> None:
    environment = clean_env({"FORECOURT_BINARY": Path(binary).resolve()})
    os.environ.clear()
    os.environ.update(environment)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with seaweedfs(folder) as seaweed, proxy(seaweed.s3_url) as storage, mongod(folder / "mongo") as mongo:
            market = copy(lake.Market(source), folder / "market", seaweed.sqlite(folder / "market"))
            print("| step | rounds | reads | MB read | writes | MB written | a rerun | with 30 ms added |")
            print("|---|---|---|---|---|---|---|---|")
            for step in STEPS:
                print("|", " | ".join(map(str, measure(market, step, storage, mongo.uri))), "|", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
