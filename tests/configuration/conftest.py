import shutil
from pathlib import Path

import pytest


@pytest.fixture
def migrated(market):
    """A market whose components are Dagster's own files, unchanged."""
    shutil.copytree(Path(__file__).parent / "dagster", market.folder / "defs")
    market.config["vars"] = {"start_date": "2026-01-01", "mutually_inclusive_attribute_types": ["PACKAGE", "ACCESSORY"]}
    market.config["components"] = ["defs/coverage.yaml", "defs/rules.yaml", "defs/sync.yaml"]
    return market
