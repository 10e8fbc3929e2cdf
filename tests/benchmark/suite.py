"""Compare forecourt with DuckDB, Polars and PyMongo, on markets that are generated under target/markets when absent.

    tests/benchmark/run                                       both compute steps on `regional`
    tests/benchmark/run --sizes national --steps rules --seed 7 --runs 3 --at-least 5
    tests/benchmark/run --shapes all                          every unusual shape
    tests/benchmark/run --steps sync on-call                  starts its own mongod

Exits 1 if any result differs, or any ratio is below --at-least.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lake import Market
from make_market import SIZES, make_market
from shapes import SHAPES, derive
from support.mongo import mongod
from support.process import clean_env
from support.tools import ROOT, binary

MARKETS = ROOT / "target" / "markets"
HERE = Path(__file__).parent


def ensure(name: str, generate: Callable[[Path], object]) -> Path:
    """Tables hold absolute paths and cannot be moved into place, so a marker tells of an interrupted attempt."""
    folder, marker = MARKETS / name, MARKETS / f"{name}.incomplete"
    if marker.exists() or not folder.exists():
        print(f"Generating {folder}", file=sys.stderr)
        MARKETS.mkdir(parents=True, exist_ok=True)
        marker.touch()
        shutil.rmtree(folder, ignore_errors=True)
        generate(folder)
        marker.unlink()
    return folder


def generated(size: str, shape: str, seed: int) -> Path:
    name = size if seed == 1 else f"{size}-seed{seed}"
    plain = ensure(name, lambda folder: make_market(folder, SIZES[size], seed))
    if shape == "plain":
        return plain
    return ensure(f"{name}-{shape}", lambda folder: derive(Market(plain), shape, folder))


@contextmanager
def scratch_mongo() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, mongod(Path(folder)) as server:
        # The tests' cache is too small for millions of documents.
        server.client.admin.command("setParameter", wiredTigerEngineRuntimeConfig="cache_size=4G")
        yield server.uri


def measure(folder: Path, step: str, args: argparse.Namespace) -> bool:
    """Each comparison gets a process and a server of its own, so that none inherits another's memory."""
    print(f"\n{folder.name}: {step}", flush=True)
    if step == "on-call":
        script, flags = "time_on_call.py", []
    else:
        script, flags = "compare.py", [step, f"--at-least={args.at_least}"] + ["--no-restamp"] * args.no_restamp
    with ExitStack() as stack:
        env = {"MONGO_PPM_URI_DEV": stack.enter_context(scratch_mongo())} if step in ("sync", "on-call") else {}
        argv = [sys.executable, HERE / script, binary(), folder, f"--runs={args.runs}", *flags]
        return subprocess.run(argv, env=clean_env(env)).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(
        "tests/benchmark/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["regional"])
    parser.add_argument("--shapes", nargs="+", choices=["plain", *SHAPES, "all"], default=["plain"])
    parser.add_argument("--markets", nargs="+", type=Path, metavar="FOLDER", help="use these, and generate nothing")
    parser.add_argument(
        "--steps", nargs="*", choices=["coverage", "rules", "sync", "on-call"], default=["coverage", "rules"]
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3, help="the median is reported (default: 3)")
    parser.add_argument("--at-least", type=float, default=0, metavar="RATIO")
    parser.add_argument("--no-restamp", action="store_true", help="sync with restamp_unchanged: false")
    args = parser.parse_args()
    shapes = SHAPES if "all" in args.shapes else args.shapes
    folders = args.markets or [generated(size, shape, args.seed) for size in args.sizes for shape in shapes]
    failed = [f"{folder.name} {step}" for folder in folders for step in args.steps if not measure(folder, step, args)]
    if failed:
        sys.exit(f"\nFailed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
