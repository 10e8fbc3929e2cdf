"""A candidates table to which Spark does one thing after another, drawn from a seed."""

import random

import pyarrow as pa
from lakes.layouts import AFTER, BEFORE
from support.sample import CANDIDATES, DAY

from .engine import Spark

DAYS = [BEFORE, DAY, DAY, AFTER]
FIELDS = ["partition_date", "months(partition_date)", "bucket(2, tag)", "model_id", "truncate(100, n)"]
MODES = ["copy-on-write", "merge-on-read", "merge-on-read"]


class History:
    """Rows have a unique `tag` and a number `n`. Those with `n` of 0 are never deleted, so no day is ever empty."""

    def __init__(self, spark: Spark, seed: int):
        self.spark, self.random, self.log = spark, random.Random(seed), []
        self.version, self.count, self.fields = 1 + seed % 3, 0, self.random.sample(FIELDS, seed % 2)
        properties = {"format-version": self.version, "commit.manifest.min-count-to-merge": 3}
        self.table = spark.store(CANDIDATES, self.rows(60), ", ".join(self.fields), properties)

    def rows(self, count: int) -> pa.Table:
        numbers = range(self.count, self.count + count)
        self.count += count
        return pa.Table.from_pylist(
            [
                {"tag": f"t{n}", "n": n, "model_id": self.random.choice(["m1", "m2"])}
                | {"partition_date": self.random.choice(DAYS) if n else DAY}
                for n in numbers
            ]
        )

    def step(self) -> None:
        steps = [self.append, self.delete, self.update, self.merge, self.evolve, self.compact, self.upgrade]
        step = self.random.choice(steps + [self.delete_equal] * 2 * (self.version > 1))
        self.log.append(step.__name__)
        step()

    def alter(self, alteration: str) -> None:
        self.spark.sql(f"ALTER TABLE {self.table} {alteration}")

    def some(self, verb: str) -> str:
        """Chooses how the verb writes, and returns a predicate for the rows that it touches."""
        mode = self.random.choice(MODES if self.version > 1 else MODES[:1])
        self.alter(f"SET TBLPROPERTIES ('write.{verb}.mode' = '{mode}')")
        return f"t.n > 0 AND t.n % 7 = {self.random.randrange(7)}"

    def append(self) -> None:
        self.spark.append(CANDIDATES, self.rows(20))

    def delete(self) -> None:
        self.spark.sql(f"DELETE FROM {self.table} t WHERE {self.some('delete')}")

    def update(self) -> None:
        move = f"partition_date = DATE '{self.random.choice(DAYS)}', model_id = 'm{self.random.randint(1, 2)}'"
        self.spark.sql(f"UPDATE {self.table} t SET {move} WHERE {self.some('update')}")

    def merge(self) -> None:
        self.count -= 20
        self.spark.sql(f"""
            MERGE INTO {self.table} t USING {self.spark.view(self.rows(30))} s ON t.tag = s.tag
            WHEN MATCHED AND {self.some("merge")} THEN DELETE
            WHEN MATCHED THEN UPDATE SET *
            WHEN NOT MATCHED THEN INSERT *""")

    def evolve(self) -> None:
        field = self.random.choice(FIELDS)
        self.alter(f"{'DROP' if field in self.fields else 'ADD'} PARTITION FIELD {field}")
        self.fields = sorted(set(self.fields) ^ {field})
        self.append()

    def compact(self) -> None:
        self.spark.compact(CANDIDATES)
        self.spark.expire(CANDIDATES)

    def upgrade(self) -> None:
        self.version = min(self.version + 1, 3)
        self.alter(f"SET TBLPROPERTIES ('format-version' = {self.version})")

    def delete_equal(self) -> None:
        while self.fields:
            self.alter(f"DROP PARTITION FIELD {self.fields.pop()}")
        self.spark.delete_equal(CANDIDATES, "tag", *(f"t{n}" for n in self.random.sample(range(1, self.count), 8)))
