"""The Python in docs/migrating.md, run by a real Dagster."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.process import HANG_SECONDS, clean_env
from support.sample import CANDIDATES, DAY, EXPECTED_RULES, HISTORY, MODELS, RULES, candidates
from support.tools import TOOLS, binary

HERE = Path(__file__).parent
HAVE, FLOOR = "models_have_candidates", "models_meet_candidate_floor"
CHECKED, WRITTEN, DOWNSTREAM = f"stellantis/us/{CANDIDATES}", f"stellantis/us/{RULES}", "recommendations"

# The setting `blocking`, and the tables that differ from the sample's. m2's floor is 5.
NIGHTS = {
    "green": (True, {}),
    "advisory": (False, {CANDIDATES: candidates(m1=12, m2=4)}),
    "thin": (True, {CANDIDATES: candidates(m1=12, m2=4)}),
    "empty": ([HAVE], {CANDIDATES: candidates(m1=12)}),
    "empty, not blocking": (False, {CANDIDATES: candidates(m1=12)}),
    "late": (True, {MODELS: []}),
}


@pytest.fixture(scope="module")
def dagster_python() -> Path:
    """Dagster has an environment of its own, so that its pins need not agree with the tests'."""
    venv, wanted = TOOLS / "dagster", HERE / "requirements.txt"
    python, installed = venv / "bin" / "python", venv / wanted.name
    if not installed.exists() or installed.read_text() != wanted.read_text():
        subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", "--requirement", wanted], check=True)
        shutil.copy(wanted, installed)
    return python


@pytest.fixture(scope="module")
def nights(dagster_python, sample_market, tmp_path_factory):
    """Each night's market, and what Dagster saw. One process runs them all, since Dagster is slow to import."""
    markets = {name: sample_market.fork(tmp_path_factory.mktemp("night")) for name in NIGHTS}
    for name, (blocking, tables) in NIGHTS.items():
        markets[name].coverage["blocking"] = blocking
        for asset, rows in tables.items():
            markets[name].write(asset, rows)
        markets[name].save()

    home = tmp_path_factory.mktemp("dagster")
    (home / "forecourt").symlink_to(binary())
    env = clean_env({"DAGSTER_DISABLE_TELEMETRY": 1, "DAGSTER_HOME": home, "PATH": home})
    command = [dagster_python, "-I", HERE / "night.py", str(DAY), *(market.folder for market in markets.values())]
    subprocess.run(command, env=env, check=True, timeout=HANG_SECONDS)
    return {name: (it, json.loads((it.folder / "dagster.json").read_text())) for name, it in markets.items()}


@pytest.mark.parametrize(
    ("night", "have", "floor", "halts"),
    [
        ("green", (True, "ERROR"), (True, "ERROR"), False),
        ("advisory", (True, "ERROR"), (False, "WARN"), False),
        ("thin", (True, "ERROR"), (False, "ERROR"), True),
        ("empty", (False, "ERROR"), (False, "WARN"), True),
        ("empty, not blocking", (False, "ERROR"), (False, "WARN"), True),
    ],
)
def test_only_a_red_check_of_severity_error_halts_what_is_downstream(nights, night, have, floor, halts):
    market, seen = nights[night]
    verdicts = {name: (check["passed"], check["severity"]) for name, check in seen["checks"].items()}
    assert verdicts == {HAVE: have, FLOOR: floor}, seen["errors"]
    assert seen["assets"].keys() == ({CHECKED} if halts else {CHECKED, WRITTEN, DOWNSTREAM})
    assert seen["success"] == market.exists(RULES) == (not halts)
    assert ["DagsterAssetCheckFailedError" in error for error in seen["errors"]] == [True] * halts


def test_a_check_that_cannot_run_halts_too(nights):
    _, seen = nights["late"]
    (error,) = seen["errors"]
    assert "code 5" in error
    assert seen["checks"] == {} and seen["assets"].keys() == {CHECKED}


def test_the_checks_carry_their_metadata(nights):
    market, seen = nights["thin"]
    floor = seen["checks"][FLOOR]["metadata"]
    assert floor["below_floor_breakdown"] == [
        {"model_id": "m2", "model_year": 2026, "candidates": 4, "floor": 5, "reason": "thin"}
    ]
    assert (floor["models_below_floor"], floor["models_in_scope"], floor["shortfall_reasons"]) == (1, 2, {"thin": 1})
    printed = market.run("coverage-check", "--dry-run").expect(3).json["checks"]
    assert {name: (check["asset"], check["metadata"]) for name, check in seen["checks"].items()} == {
        check["name"]: (CHECKED, check["metadata"]) for check in printed
    }


def test_dealer_rules_reports_its_materialisation(nights):
    market, seen = nights["green"]
    metadata = seen["assets"][WRITTEN]["metadata"]
    assert metadata["rules"] == len(EXPECTED_RULES)
    assert metadata["snapshot_id"] == str(market.table(RULES).current_snapshot().snapshot_id)


def test_the_partition_key_is_the_day(nights):
    market, seen = nights["green"]
    assert seen["assets"][WRITTEN]["partition"] == str(DAY)
    assert market.verdicts(DAY) == EXPECTED_RULES
    assert {row["check_name"] for row in market.read(HISTORY, DAY)} == {HAVE, FLOOR}
