"""Write a market's tables with PyIceberg, and find them again from its forecourt.yaml."""

import datetime as dt
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import yaml
from pyiceberg.catalog import load_catalog
from pyiceberg.table import DataScan, Table

DAYS = (dt.date(2027, 1, 1), dt.date(2027, 1, 2))
DEALER_STATS = "attribute_stats/country_by_dealer_base_model"
NATIONAL_STATS = "attribute_stats/country_by_country_base_model"
RULES = "acceptance/dealer_rules"
MONTH = "month.parquet"
INPUTS = {
    "models": "consolidated/models",
    "dealers": "consolidated/dealers",
    "inventory": "consolidated/inventory",
    "features": "consolidated/features",
    "attributes": "attributes/features",
    "candidates": "output/candidates_output",
    "stats": DEALER_STATS,
    "national": NATIONAL_STATS,
}


def local(location: str) -> str:
    return location.removeprefix("file:").removeprefix("//")


def mixes_days(files: Iterable[str]) -> bool:
    """Whether a baseline must filter the rows of these files by their day."""
    return any(path.endswith(MONTH) for path in files)


def default_config(folder: Path, oem: str) -> dict:
    """Typical settings, over a SQLite catalog in `folder`."""
    attributes = {
        "CandidatesOutputComponent": {
            "coverage_check": {
                "orderable_models_filter": "code_guides_exists AND feature_catalog_exists",
                "active_model_years": 2,
                "candidate_coverage_factor": 5,
                "mutually_inclusive_attribute_types": ["PACKAGE", "ACCESSORY"],
                "min_candidates_per_model": 1,
                "blocking": False,
            }
        },
        "DealerRulesComponent": {
            "start_date": "2020-01-01",
            "attribute_stats_asset": f"{oem}/us/{DEALER_STATS}",
            "global_attribute_stats_asset": f"{oem}/us/{NATIONAL_STATS}",
            "must_have_threshold": 0.92,
            "must_not_have_threshold": 0.05,
            "oc_must_have_threshold": 0.60,
            "oc_must_not_have_threshold": 0.20,
            "allowed_attribute_types": ["PAINT_COLOR", "INTERIOR", "TRANSMISSION_TYPE", "PACKAGE"],
        },
        "DealerRulesMongoComponent": {
            "name": "option_code_rules_mongo",
            "start_date": "2020-01-01",
            "collection": "dealer_rules",
            "base_model_id_fields": ["model_code", "trim_identifier"],
            "active_dealers_column": "dc_active_first_seen",
        },
    }
    return {
        "oem": oem,
        "market": "us",
        "catalog": {"type": "sql", "uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"file://{folder}/warehouse"},
        "mongo": {"database": "ppm"},
        "components": [{"type": f"ai_dagster.components.{k}", "attributes": v} for k, v in attributes.items()],
    }


class Market:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        self.path = self.folder / "forecourt.yaml"
        self.config = yaml.safe_load(self.path.read_text())
        self.catalog = load_catalog("default", **self.config["catalog"])
        self.namespace = f"{self.config['oem']}_{self.config['market']}"
        self.coverage, self.rules, self.sync = (c["attributes"] for c in self.config["components"])

    @classmethod
    def create(cls, folder: str | Path, oem: str) -> "Market":
        folder = Path(folder).resolve()
        folder.mkdir(parents=True)
        (folder / "forecourt.yaml").write_text(yaml.safe_dump(default_config(folder, oem), sort_keys=False))
        market = cls(folder)
        market.catalog.create_namespace(market.namespace)
        return market

    def save_config(self) -> None:
        self.path.write_text(yaml.safe_dump(self.config, sort_keys=False))

    def use_scratch_config(self, history: bool) -> None:
        """Saves the settings beside forecourt.yaml, which stays as it was generated."""
        self.config["history"] = history
        self.path = self.folder / "compare.yaml"
        self.save_config()

    def identifier(self, asset: str) -> str:
        return f"{self.namespace}.{asset.replace('/', '_')}"

    def table(self, asset: str) -> Table:
        return self.catalog.load_table(self.identifier(asset))

    def append(self, asset: str, day: dt.date, rows: pa.Table, properties: dict[str, str] | None = None) -> None:
        rows = rows.append_column("partition_date", pa.repeat(pa.scalar(day), len(rows)))
        if not self.catalog.table_exists(self.identifier(asset)):
            with self.catalog.create_table(
                self.identifier(asset), rows.schema, properties=properties or {}
            ).update_spec() as spec:
                spec.add_identity("partition_date")
        self.table(asset).append(rows)

    def scan(self, asset: str, day: dt.date) -> DataScan:
        return self.table(asset).scan(row_filter=f"partition_date = '{day}'")

    def plan(self, asset: str, day: dt.date) -> dict[str, list[str]]:
        """The day's data files, each with its position delete files."""
        tasks = self.scan(asset, day).plan_files()
        return {local(task.file.file_path): [local(file.file_path) for file in task.delete_files] for task in tasks}

    def days_looked_back(self, day: dt.date) -> list[dt.date]:
        return [day - dt.timedelta(back) for back in range(self.rules.get("lookback_days", 1))]

    def files(self, asset: str, day: dt.date) -> list[str]:
        return list(self.plan(asset, day))
