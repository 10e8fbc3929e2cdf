"""A market, a database of its own, and the documents that the sample's rules come to."""

import datetime as dt
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pymongo import MongoClient
from pymongo.collection import Collection
from support.market import RULE_KEY, Market, Result, finish
from support.mongo import Mongo
from support.sample import DAY, RULES
from sync.model import (
    COUNTS,
    KEY,
    MUST,
    MUST_NOT,
    Document,
    Documents,
    Key,
    Wanted,
    after_sync,
    document,
    fields,
    key,
    scope,
)
from sync.proxy import At, Command, Hook, proxy

NEXT_DAY = DAY + dt.timedelta(days=1)

# The OEM ids of d1, d2 and d3. The last has no inventory, so it is not active.
D1, D2, IDLE = "44394", "01007", "55555"
IN_SCOPE = scope({D1, D2})

WANTED = {
    key(D1, "AAA"): MUST,
    key(D1, "CCC"): MUST_NOT,
    key(D1, "DDD", "JL_SPORT"): MUST,
    key(D2, "AAA"): MUST_NOT,
    key(D2, "BBB"): MUST,
    key(D2, "CCC"): MUST,
}

# Against WANTED: two inserts, one update, two unchanged, one locked and two retirements.
LAST_NIGHT = [
    document(key(D1, "AAA"), MUST),
    document(key(D1, "CCC"), MUST),
    document(key(D1, "OLD"), MUST),
    document(key(D1, "OWN"), MUST, isDealerSet=True),
    document(key(D1, "RED", attribute_type="PAINT_COLOR"), MUST),
    document(key(D2, "AAA"), MUST, isDealerSet=True),
    document(key(D2, "BBB"), MUST),
    document(key(D2, "OLD"), MUST_NOT),
    document(key(IDLE, "AAA"), MUST),
]
LAST_NIGHT_COUNTS = {"inserted": 2, "updated": 1, "unchanged": 2, "skipped_locked": 1, "retired": 2}

# NEXT_DAY disagrees with DAY in every way: it keeps what DAY retires, and drops or flips what DAY writes.
NEXT_RULES = {
    ("d1", "b1", "OPTION_CODE", "CCC"): MUST,
    ("d1", "b1", "OPTION_CODE", "OLD"): MUST,
    ("d1", "b1", "OPTION_CODE", "NEW"): MUST,
    ("d2", "b1", "OPTION_CODE", "BBB"): MUST_NOT,
    ("d2", "b1", "OPTION_CODE", "CCC"): MUST_NOT,
    ("d2", "b1", "OPTION_CODE", "OLD"): MUST_NOT,
}
NEXT_WANTED = {key({"d1": D1, "d2": D2}[dealer], code): rule for (dealer, _, _, code), rule in NEXT_RULES.items()}

RULE_TYPES = {"rule": pa.string(), "demand_rate": pa.float64(), "nobs": pa.float64(), "source": pa.string()}


def write_rules(market: Market, verdicts: Mapping[tuple, str | None], day: dt.date = DAY) -> None:
    rows = [
        dict(zip(RULE_KEY, cell, strict=True)) | {"rule": rule, "source": "override"} for cell, rule in verdicts.items()
    ]
    market.write(RULES, pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(RULE_KEY, pa.string()) | RULE_TYPES)), day)


def counts(result: Result) -> dict[str, int]:
    return {name: result.json[name] for name in COUNTS}


def guards(result: Result) -> list[str]:
    """The guards that refused a run."""
    return [refusal["guard"] for sync in result.expect(4).json["syncs"] for refusal in sync["refusals"]]


@contextmanager
def fail_point(client: MongoClient, commands: list[str], mode: Any = "alwaysOn", **fault: Any) -> Iterator[Callable]:
    """Makes the server fail the product's `commands`. Yields a function that waits until it has done so once."""
    data = {"failCommands": commands, "appName": "forecourt"} | fault
    entered = client.admin.command("configureFailPoint", "failCommand", mode=mode, data=data)["count"]
    try:
        yield lambda: client.admin.command("waitForFailPoint", "failCommand", timesEntered=entered + 1, maxTimeMS=30000)
    finally:
        client.admin.command("configureFailPoint", "failCommand", mode="off")


class Stage:
    def __init__(self, market: Market, mongo: Mongo, database: str):
        self.market, self.mongo = market, mongo
        self.database = mongo.client[database]
        self.settings = market.sync
        market.config["mongo"]["database"] = database

    @property
    def collection(self) -> Collection:
        return self.database[self.settings["collection"]]

    def seed(self, documents: Iterable[Document]) -> Documents:
        self.collection.insert_many([dict(each) for each in documents])
        return self.documents()

    def reset(self) -> Documents:
        """Back to LAST_NIGHT with no lease. Emptying is quicker than dropping."""
        self.collection.delete_many({})
        self.database.forecourt_sync.delete_many({})
        return self.seed(LAST_NIGHT)

    def documents(self) -> Documents:
        found = list(self.collection.find())
        by_key = {tuple(each.get(name) for name in KEY): each for each in found}
        assert len(by_key) == len(found), "two documents share a key"
        return by_key

    def verdicts(self) -> Wanted:
        return {at: found.get("rule") for at, found in self.documents().items()}

    def lock(self, at: Key, **edits: Any) -> Document:
        """Edits a document as the app does, creating it if need be."""
        change = {"$set": {"isDealerSet": True} | edits}
        return self.collection.find_one_and_update(fields(at), change, upsert=True, return_document=True)

    def expire_lease(self) -> None:
        """Saves waiting for it, and leaves the holder's own clock none the wiser."""
        self.database.forecourt_sync.update_many({}, {"$set": {"expires_at": dt.datetime(2000, 1, 1)}})

    def everything(self) -> dict[str, Any]:
        names = self.database.list_collection_names()
        return {name: (list(self.database[name].find()), self.database[name].index_information()) for name in names}

    def start(self, *args: Any, uri: str | None = None, **options: Any) -> subprocess.Popen:
        return self.market.start("mongo-sync", *args, env={"MONGO_PPM_URI_DEV": uri or self.mongo.uri}, **options)

    def run(self, *args: Any, **options: Any) -> Result:
        return finish(self.start(*args, **options))

    def run_through(self, hook: Hook, *args: Any, **options: Any) -> Result:
        """Runs behind a proxy. The hook may signal `self.process`."""
        with proxy(self.mongo.ports[0], hook) as uri:
            self.process = self.start(*args, uri=uri, **options)
            result = finish(self.process)
        assert not isinstance(hook, At) or hook.reached, f"the run ended before the hook:\n{result.stderr}"
        return result

    def commands(self, *args: Any) -> list[Command]:
        """What a successful run sends."""
        sent: list[Command] = []
        self.run_through(sent.append, *args).expect(0)
        return sent

    def run_without_writing(self, code: int, *args: Any, **options: Any) -> Result:
        """Asserts the exit code, and that no collection, index, lease or document came, went or changed."""
        before = self.everything()
        result = self.run(*args, **options).expect(code)
        assert self.everything() == before
        return result

    def assert_synced(
        self,
        before: Documents,
        result: Result,
        wanted: Wanted = WANTED,
        in_scope: Callable = IN_SCOPE,
        after_unfinished: bool = False,
    ) -> dict[str, int]:
        """Asserts that the collection is exactly as the model says, and returns the model's counts.

        A run that follows an unfinished one restamps, whatever the setting.
        """
        restamp = after_unfinished or self.settings.get("restamp_unchanged", True)
        expected, tally = after_sync(before, wanted, in_scope, result.expect(0).json["sync_batch_id"], restamp)
        after = self.documents()
        for at in after.keys() - before.keys():
            del after[at]["_id"]
        assert after == expected
        assert sum(counts(result).values()) - result.json["retired"] == len(wanted)
        return tally

    def sync(
        self,
        *args: Any,
        wanted: Wanted = WANTED,
        in_scope: Callable = IN_SCOPE,
        after_unfinished: bool = False,
        **options: Any,
    ) -> Result:
        """Runs, and holds both the collection and the counts to the model."""
        before = self.documents()
        result = self.run(*args, **options)
        assert self.assert_synced(before, result, wanted, in_scope, after_unfinished) == counts(result)
        return result
