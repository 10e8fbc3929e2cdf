"""The plain sync, in PyMongo: upsert every document, then sweep by batch id."""

import datetime as dt
import uuid
from concurrent.futures import ThreadPoolExecutor

from lake import Market
from peer_duckdb import connect
from pymongo import UpdateOne
from pymongo.collection import Collection
from pymongo.errors import BulkWriteError

KEY = ["dealer_id", "model_key", "attribute_type", "attribute_code"]
UNLOCKED = {"isDealerSet": {"$ne": True}}
BATCH = 5_000


def wanted(market: Market, day: dt.date, rule_files: list[str]) -> tuple[list[str], list[tuple]]:
    """The dealers in scope, and (dealer, model key, type, code, rule) for each document, in index order."""
    db = connect(market, day, "dealers", "models", "inventory")
    db.read_parquet(rule_files, hive_partitioning=False).create_view("rules")
    column = market.sync.get("active_dealers_column")
    active = (
        f"semi join (select dealer_id from inventory where {column} is not null) using (dealer_id)" if column else ""
    )
    db.execute(f"create table scope as select dealer_id, dealer_code from dealers {active}")
    documents = db.sql(f"""
        select distinct dealer_code, model_key, attribute_type, attribute_code, rule
        from rules join scope using (dealer_id)
        join (select distinct base_model_id,
                     concat_ws('_', {", ".join(market.sync["base_model_id_fields"])}) as model_key
              from models) using (base_model_id)
        where attribute_type = 'OPTION_CODE' order by all""").fetchall()
    return [code for (code,) in db.sql("select dealer_code from scope").fetchall()], documents


def sync(market: Market, day: dt.date, rule_files: list[str], collection: Collection) -> None:
    dealers, documents = wanted(market, day, rule_files)
    batch_id = str(uuid.uuid4())
    collection.create_index(KEY, unique=True)

    def upsert(start: int) -> None:
        requests = [
            UpdateOne(
                dict(zip(KEY, key, strict=True)) | UNLOCKED,
                {"$set": {"rule": rule, "sync_batch_id": batch_id}, "$setOnInsert": {"isDealerSet": False}},
                upsert=True,
            )
            for *key, rule in documents[start : start + BATCH]
        ]
        try:
            collection.bulk_write(requests, ordered=False)
        except BulkWriteError as error:
            if any(e["code"] != 11000 for e in error.details["writeErrors"]):
                raise

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(upsert, range(0, len(documents), BATCH)))
    collection.delete_many(
        {"dealer_id": {"$in": dealers}, "attribute_type": "OPTION_CODE", "sync_batch_id": {"$ne": batch_id}} | UNLOCKED
    )
