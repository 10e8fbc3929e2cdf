"""Time the on-call commands on a market, each beside the step that it draws on, per day read.

    python time_on_call.py BINARY MARKET_FOLDER [--runs N]

Writes the market's check history and rules, and reads the MongoDB at MONGO_PPM_URI_DEV.
"""

import argparse
from statistics import median

from compare import DATABASE, run_product
from lake import DAYS, INPUTS, Market

FIRST, LAST = DAYS


def commands(market: Market) -> list[tuple[str, str, int, list[str]]]:
    """Rows of (label, the labels that it draws on, days read, arguments). The steps come first."""
    vehicle = market.table(INPUTS["inventory"]).scan(limit=1).to_arrow().to_pylist()[0]
    model = f"--model={vehicle['model_id']}"
    features = market.scan(INPUTS["features"], FIRST).to_arrow().to_pylist()
    code = next(row["option_code"] for row in features if row["model_id"] == vehicle["model_id"])
    cell = [model, f"--dealer={vehicle['dealer_id']}", f"--code={code}", "--type=OPTION_CODE"]
    return [
        ("coverage-check", "coverage-check", 1, ["coverage-check"]),
        ("dealer-rules", "dealer-rules", 1, ["dealer-rules"]),
        ("sync preview", "sync preview", 1, ["mongo-sync", "--dry-run", "--allow-older"]),
        ("64 threads", "dealer-rules", 1, ["dealer-rules", "--threads=64"]),
        ("explain a model", "coverage-check", 1, ["explain", model]),
        ("onboard", "coverage-check", 1, ["onboard"]),
        ("calibrate", "coverage-check", 2, ["calibrate", f"--from={FIRST}", f"--to={LAST}"]),
        ("explain a rule", "dealer-rules", 1, ["explain", *cell]),
        ("explain a dealer", "dealer-rules", 1, ["explain", f"--dealer={vehicle['dealer_id']}", "--days=0"]),
        ("explain locks", "sync preview", 1, ["explain", "--locks"]),
        ("what-if", "dealer-rules", 1, ["dealer-rules", "--dry-run", "--set=dealer-rules.nobs_min=20"]),
        ("backtest", "dealer-rules", 2, ["backtest", f"--until={LAST}"]),
        ("compare settings", "dealer-rules", 4, ["backtest", f"--until={LAST}", "--compare=nobs_min=10,20"]),
        ("report", "dealer-rules", 2, ["report", f"--output={market.folder / 'report.html'}"]),
        ("validate", "coverage-check + dealer-rules + sync preview", 1, ["validate"]),
        ("night's preview", "coverage-check + dealer-rules + sync preview", 1, ["run", "--dry-run", "--allow-older"]),
        ("maintain", "coverage-check", 1, ["maintain"]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("market", type=Market)
    parser.add_argument("--runs", type=int, default=1)
    args = parser.parse_args()
    market = args.market
    market.config["mongo"]["database"] = DATABASE
    market.use_scratch_config(history=True)
    for step in ("coverage-check", "dealer-rules"):
        run_product(args.binary, market, step, LAST)
    seconds = {}
    for label, step, days, (command, *flags) in commands(market):
        # The report looks back from its date; the others read that day, or look forward.
        day = LAST if command == "report" else FIRST
        runs = [run_product(args.binary, market, command, day, *flags) for _ in range(args.runs)]
        seconds[label] = median(run[0] for run in runs)
        allowance = days * sum(seconds[name] for name in step.split(" + "))
        ratio = "" if label == step else f"{seconds[label] / allowance:6.2f}x the time of {step}, per day"
        print(f"{label:16} {seconds[label]:8.3f} s {max(run[1] for run in runs):7.0f} MiB {ratio}", flush=True)


if __name__ == "__main__":
    main()
