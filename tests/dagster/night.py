"""Runs in Dagster's own environment: `night.py DAY FOLDER...`.

Materialises the manual's definitions in each market's folder, and leaves what Dagster saw in its `dagster.json`.
"""

import json
import os
import re
import sys
from pathlib import Path

import dagster as dg

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "migrating.md"


def definitions() -> list:
    """The manual's, between two assets that stay in Dagster."""
    (snippet,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    manual = {}
    exec(snippet, manual)

    @dg.asset(key=manual["CANDIDATES"], partitions_def=manual["DAILY"])
    def generator() -> None:
        pass

    @dg.asset(deps=[generator], partitions_def=manual["DAILY"])
    def recommendations() -> None:
        pass

    return [generator, manual["coverage_checks"], manual["dealer_rules"], recommendations]


def values(metadata: dict) -> dict:
    return {key: entry.value for key, entry in metadata.items()}


def seen(result: dg.ExecuteInProcessResult) -> dict:
    materialisations = [event.materialization for event in result.get_asset_materialization_events()]
    return {
        "success": result.success,
        "errors": [event.step_failure_data.error.to_string() for event in result.get_step_failure_events()],
        "checks": {
            check.check_name: {
                "asset": check.asset_key.to_user_string(),
                "passed": check.passed,
                "severity": check.severity.value,
                "metadata": values(check.metadata),
            }
            for check in result.get_asset_check_evaluations()
        },
        "assets": {
            each.asset_key.to_user_string(): {"partition": each.partition, "metadata": values(each.metadata)}
            for each in materialisations
        },
    }


if __name__ == "__main__":
    day, *folders = sys.argv[1:]
    assets = definitions()
    for folder in folders:
        os.chdir(folder)
        result = dg.materialize(assets, partition_key=day, raise_on_error=False)
        Path("dagster.json").write_text(json.dumps(seen(result)))
