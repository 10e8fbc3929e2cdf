"""Run one step of forecourt and its baselines on a market; require equal results, and print the speed ratio.

    python compare.py BINARY MARKET_FOLDER coverage|rules|sync [--at-least RATIO] [--runs N] [--no-restamp]

forecourt is timed as a whole process, with no check history.
A baseline is timed after its imports, and writes Parquet with no commit.
`sync` uses the MongoDB at MONGO_PPM_URI_DEV, and drops its database `forecourt_compare`.
"""

import argparse
import datetime as dt
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import duckdb
import peer_duckdb
import peer_polars
import peer_pymongo
import pymongo
from lake import DAYS, RULES, Market

DAY, NEXT_DAY = DAYS
PEERS = {"duckdb": peer_duckdb, "polars": peer_polars}
DATABASE = "forecourt_compare"
Run = tuple[float, float, Any]  # seconds, peak MiB, result


def peak_mib(pid: int | str = "self") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0)


def run_product(binary: str, market: Market, step: str, day: dt.date, *flags: str) -> Run:
    argv = [binary, step, "--config", market.path, "--date", str(day), "--json", *flags]
    with tempfile.TemporaryFile() as out:
        start, peak = time.perf_counter(), 0
        child = subprocess.Popen(argv, stdout=out)
        while child.poll() is None:
            peak = max(peak, peak_mib(child.pid))
            time.sleep(0.003)
        seconds = time.perf_counter() - start
        require(child.returncode == 0, f"{step} exited {child.returncode}")
        out.seek(0)
        return seconds, peak, json.load(out)


def time_peer(peer: str, function: str, folder: Path, *args: object) -> Run:
    market = Market(folder)
    market.files("consolidated/models", DAY)  # PyIceberg imports much of itself on first use
    start = time.perf_counter()
    result = getattr(PEERS[peer], function)(market, *args)
    return time.perf_counter() - start, peak_mib(), result


def run_peer(*args: object) -> Run:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(time_peer, *args).result()


def require(holds: bool, message: str) -> None:
    if not holds:
        sys.exit(f"DIFFERENT: {message}")


def coverage(binary: str, market: Market) -> dict[str, Run]:
    runs = {"forecourt": run_product(binary, market, "coverage-check", DAY)}
    checks = {check["name"]: check for check in runs["forecourt"][2]["checks"]}
    for peer in PEERS:
        runs[peer] = run_peer(peer, "coverage", market.folder, DAY)
        for name, expected in runs[peer][2].items():
            require(checks[name]["passed"] == (expected["models_below_floor"] == 0), f"{name}: verdict")
            for key, value in expected.items():
                got = checks[name]["metadata"][key]
                if key == "below_floor_breakdown":
                    got = [
                        {k: row[k] for k in ("model_id", "model_year", "candidates", "floor", "reason")} for row in got
                    ]
                require(got == value, f"{name}.{key}: {got}, but {peer} has {value}")
    return runs


def rules(binary: str, market: Market) -> dict[str, Run]:
    runs = {"forecourt": run_product(binary, market, "dealer-rules", DAY)}
    db = duckdb.connect()
    db.register("written", market.scan(RULES, DAY).to_arrow())
    columns = "dealer_id, base_model_id, attribute_type, attribute_code, rule"
    columns += ", round(demand_rate::double, 9), nobs::double, source"
    for peer in PEERS:
        out = market.folder / f"rules_{peer}.parquet"
        runs[peer] = run_peer(peer, "dealer_rules", market.folder, DAY, str(out))
        ours, theirs = f"select {columns} from written", f"select {columns} from '{out}'"
        for label, query in [("missing", f"{theirs} except all {ours}"), ("unexpected", f"{ours} except all {theirs}")]:
            rows = db.sql(f"{query} limit 2").fetchall()
            require(not rows, f"{label} against {peer}: {rows}")
    return runs


def sync(binary: str, market: Market) -> dict[str, Run]:
    """Times the second night: a filled collection, some locked documents, and a day's changes."""
    client = pymongo.MongoClient(os.environ["MONGO_PPM_URI_DEV"])
    client.drop_database(DATABASE)
    ours, theirs = client[DATABASE][market.sync["collection"]], client[DATABASE].baseline
    if market.catalog.table_exists(market.identifier(RULES)):
        market.catalog.drop_table(market.identifier(RULES))
    for day in (DAY, NEXT_DAY):
        run_product(binary, market, "dealer-rules", day)
        product = run_product(binary, market, "mongo-sync", day)
        start = time.perf_counter()
        peer_pymongo.sync(market, day, market.files(RULES, day), theirs)
        runs = {"forecourt": product, "pymongo": (time.perf_counter() - start, peak_mib(), None)}
        if day == DAY:
            print(f"first load: forecourt {product[0]:.2f} s, pymongo {runs['pymongo'][0]:.2f} s")
            code = theirs.find_one()["attribute_code"]
            for collection in (ours, theirs):
                collection.update_many({"attribute_code": code}, {"$set": {"isDealerSet": True, "rule": "edited"}})
    fields = {"_id": 0, "rule": 1, "isDealerSet": 1} | dict.fromkeys(peer_pymongo.KEY, 1)
    require(ours.count_documents({}) == theirs.count_documents({}), "number of documents")
    for a, b in zip(
        *(c.find({}, fields).sort([(k, 1) for k in peer_pymongo.KEY]) for c in (ours, theirs)), strict=True
    ):
        require(a == b, f"{a}, but the baseline has {b}")
    if market.sync.get("restamp_unchanged", True):
        dealers, _ = peer_pymongo.wanted(market, NEXT_DAY, market.files(RULES, NEXT_DAY))
        stale = {
            "dealer_id": {"$in": dealers},
            "sync_batch_id": {"$ne": product[2]["sync_batch_id"]},
        } | peer_pymongo.UNLOCKED
        require(ours.count_documents(stale) == 0, "documents without this run's batch id")
    return runs


STEPS = {"coverage": coverage, "rules": rules, "sync": sync}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("market", type=Market)
    parser.add_argument("step", choices=STEPS)
    parser.add_argument("--at-least", type=float, default=0)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--no-restamp", action="store_true")
    args = parser.parse_args()
    market = args.market
    if args.step == "sync":
        market.config["mongo"]["database"] = DATABASE
        market.sync["restamp_unchanged"] = not args.no_restamp
    market.use_scratch_config(history=False)
    rounds = [STEPS[args.step](args.binary, market) for _ in range(args.runs)]
    seconds = {name: median(runs[name][0] for runs in rounds) for name in rounds[0]}
    for name, value in seconds.items():
        print(f"{name:10} {value:8.3f} s {max(runs[name][1] for runs in rounds):7.0f} MiB")
    ours = seconds.pop("forecourt")
    ratio = min(seconds.values()) / ours
    print(f"{args.step}: same results, {ratio:.2f}x the speed of the fastest baseline")
    sys.exit(ratio < args.at_least)


if __name__ == "__main__":
    main()
