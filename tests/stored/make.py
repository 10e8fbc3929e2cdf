"""Stores a tiny market with a released binary, for every later build to read.

    FORECOURT_BINARY=PATH PYTHONPATH=tests python -m stored.make tests/stored/v1

`v1` was made by commit ba9b4c3. Never make it again: a new format gets a new folder.

The market is prod's, and is the sample with BBB pinned as a must-have for d1. It ran on three nights:

    2026-03-08  Both checks pass.
    2026-03-09  m2 has no candidates. Afterwards, d2 locks CCC as a must-not-have.
    2026-03-10  m1 is thin too. At d2, AAA flips to a must-have and BBB is dropped.
"""

import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from bson import json_util
from stored.archive import CATALOG, DAYS, DOCUMENTS, LAKE
from support.market import Market
from support.mongo import Mongo, mongod
from support.sample import CANDIDATES, INVENTORY, SAMPLE, candidates, vehicles

PIN = {"attribute_type": "OPTION_CODE", "attribute_code": "BBB", "rule": "must_have"}
LOCKED = {"dealer_id": "01007", "model_key": "DT_LARAMIE", "attribute_code": "CCC"}
RESTOCKED = vehicles(7, "d2", "m1", ["f1", "f3"]) + vehicles(3, "d2", "m1", ["f2", "f3"])
NIGHTS = [
    {},
    {CANDIDATES: candidates(m1=12), INVENTORY: SAMPLE[INVENTORY] + vehicles(1, "d1", "m2", ["f4"], vin="new")},
    {CANDIDATES: candidates(m1=9), INVENTORY: [r for r in SAMPLE[INVENTORY] if r["dealer_id"] == "d1"] + RESTOCKED},
]


def run_nights(folder: Path, mongo: Mongo) -> None:
    market = Market(folder, CATALOG)
    market.config["deployment"] = "prod"
    market.inference["overrides"] = [{"dealer_filter": {"dealer_code": "44394"}} | PIN]
    for day, changes in zip(DAYS, NIGHTS, strict=True):
        for asset, rows in (SAMPLE | changes).items():
            market.write(asset, rows, day)
        market.run("run", env={"MONGO_PPM_URI": mongo.uri}, day=day).expect(0)
        if day == DAYS[1]:
            edit = {"isDealerSet": True, "rule": "must_not_have", "note": "set in the app"}
            mongo.client.ppm.dealer_rules.update_one(LOCKED, {"$set": edit})


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main(target: Path) -> None:
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch, mongod(Path(scratch) / "mongo") as mongo:
        folder = Path(scratch) / "market"
        folder.mkdir()
        with chdir(folder):
            run_nights(folder, mongo)
        with tarfile.open(target / LAKE, "w:xz") as archive:
            for path in sorted(folder.iterdir()):
                archive.add(path, path.name, filter=without_owner)
        database = mongo.client.ppm
        collections = {
            name: {"indexes": list(database[name].list_indexes()), "documents": list(database[name].find())}
            for name in sorted(database.list_collection_names())
        }
        text = json_util.dumps(collections, json_options=json_util.CANONICAL_JSON_OPTIONS, indent=1)
        (target / DOCUMENTS).write_text(text + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
