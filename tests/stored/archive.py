"""Unpacks a market that `make.py` stored."""

import datetime as dt
import tarfile
from pathlib import Path

import yaml
from bson import json_util
from pymongo.database import Database
from support.market import Market

LAKE, DOCUMENTS = "lake.tar.xz", "documents.json"
DAYS = [dt.date(2026, 3, day) for day in (8, 9, 10)]

# Iceberg's metadata holds absolute paths. These are right wherever the market's folder is the working directory.
CATALOG = {"type": "sql", "uri": "sqlite:////proc/self/cwd/catalog.db", "warehouse": "file:///proc/self/cwd/warehouse"}


def unpack(source: Path, folder: Path, database: Database) -> Market:
    """The market with its stored settings. PyIceberg can read it only from within `folder`."""
    with tarfile.open(source / LAKE) as archive:
        archive.extractall(folder, filter="data")
    for name, stored in json_util.loads((source / DOCUMENTS).read_text()).items():
        database[name].insert_many(stored["documents"])
        database.command("createIndexes", name, indexes=stored["indexes"])
    market = Market(folder, CATALOG)
    market.config = yaml.safe_load(market.path.read_text())
    market.config["mongo"]["database"] = database.name
    return market
