"""Spark with Iceberg's Java library, over the SQLite catalog of a market."""

import os
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
from support.market import Day, Market
from support.sample import DAY, Rows

from . import install

SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.session.timeZone": "UTC",
    # On a few rows, the time goes into planning and compiling.
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.artifact.isolation.enabled": "false",
}
JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC -Duser.timezone=UTC"


@contextmanager
def spark_session(folder: Path) -> Iterator[Any]:
    python = install.pyspark()
    sys.path.append(str(python))
    from pyspark.sql import SparkSession

    settings = SETTINGS | {
        "spark.driver.extraClassPath": f"{install.jars('runtime')}/*",
        "spark.driver.extraJavaOptions": f"{JVM} -Djava.io.tmpdir={folder}",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    env = {"SPARK_HOME": str(python / "pyspark"), "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
    with patch.dict(os.environ, env | install.java_env()):
        session = SparkSession.builder.config(map=settings).getOrCreate()
    jvm = session.sparkContext._gateway.proc
    try:
        yield session
    finally:
        session.stop()
        # The JVM ends with its input.
        jvm.stdin.close()
        jvm.wait()


class Spark:
    """A session of its own, in which the market's catalog is `default`, as it is to PyIceberg and the binary."""

    def __init__(self, shared: Any, market: Market):
        self.session, self.market = shared.newSession(), market
        self.iceberg = self.session._jvm.org.apache.iceberg
        self.attach("default", "SparkCatalog")
        self.attach("spark_catalog", "SparkSessionCatalog")

    def attach(self, name: str, kind: str) -> None:
        self.session.conf.set(f"spark.sql.catalog.{name}", f"org.apache.iceberg.spark.{kind}")
        properties = {"type": "jdbc", "uri": f"jdbc:sqlite:{self.market.folder}/catalog.db", "cache-enabled": "false"}
        properties |= {"warehouse": f"file://{self.market.folder}/warehouse", "jdbc.init-catalog-tables": "false"}
        for key, value in properties.items():
            self.session.conf.set(f"spark.sql.catalog.{name}.{key}", value)

    def name(self, asset: str) -> str:
        return f"default.{self.market.identifier(asset)}"

    def sql(self, statement: str) -> Rows:
        return [row.asDict(recursive=True) for row in self.session.sql(statement).collect()]

    def view(self, rows: pa.Table) -> str:
        """The name of a new view of the rows."""
        name = f"rows_{uuid.uuid4().hex}"
        path = self.market.folder / f"{name}.parquet"
        pq.write_table(rows, path)
        from pyspark.sql.pandas.types import from_arrow_schema

        schema = from_arrow_schema(rows.schema, prefer_timestamp_ntz=True)
        self.session.read.schema(schema).parquet(str(path)).createTempView(name)
        return name

    def create(self, asset: str, query: str, spec: str = "partition_date", properties: Mapping | None = None) -> str:
        """Puts the query's rows in place of the market's table, and returns its name."""
        if self.market.exists(asset):
            self.market.drop(asset)
        listed = ", ".join(
            f"'{key}' = '{value}'" for key, value in ({"format-version": 2} | (properties or {})).items()
        )
        layout = f"PARTITIONED BY ({spec})" if spec else ""
        self.sql(f"CREATE TABLE {self.name(asset)} USING iceberg {layout} TBLPROPERTIES ({listed}) AS {query}")
        return self.name(asset)

    def store(self, asset: str, rows: pa.Table, *layout: Any) -> str:
        return self.create(asset, f"FROM {self.view(rows)}", *layout)

    def plain_parquet(self, name: str, query: str) -> None:
        """A table in Spark's own catalog, with a folder for each day, as Hive has it."""
        # Every session shares that catalog.
        self.sql(f"DROP DATABASE IF EXISTS {self.market.namespace} CASCADE")
        self.sql(f"CREATE DATABASE {self.market.namespace}")
        layout = f"PARTITIONED BY (partition_date) LOCATION '{self.market.folder}/hive'"
        self.sql(f"CREATE TABLE {name} USING parquet {layout} AS {query}")

    def append(self, asset: str, rows: pa.Table) -> None:
        self.sql(f"INSERT INTO {self.name(asset)} BY NAME FROM {self.view(rows)}")

    def call(self, procedure: str, asset: str, *arguments: str) -> Rows:
        listed = ", ".join([f"table => '{self.name(asset)}'", *arguments])
        return self.sql(f"CALL default.system.{procedure}({listed})")

    def compact(self, asset: str) -> None:
        [result] = self.call("rewrite_data_files", asset, "options => map('rewrite-all', 'true')")
        assert result["failed_data_files_count"] == 0

    def expire(self, asset: str) -> None:
        """Leaves only the current snapshot and its files."""
        self.table(asset).expireSnapshots().expireOlderThan(2**62).commit()

    def read(self, asset: str, day: Day = DAY, columns: str = "*") -> Rows:
        return self.sql(f"SELECT {columns} FROM {self.name(asset)} WHERE partition_date = DATE '{day}' ORDER BY ALL")

    def table(self, asset: str) -> Any:
        """The table in the Java API."""
        return self.iceberg.spark.Spark3Util.loadIcebergTable(self.session._jsparkSession, self.name(asset))

    def summary(self, asset: str) -> dict[str, str]:
        return dict(self.table(asset).currentSnapshot().summary())

    def delete_equal(self, asset: str, column: str, *values: str) -> None:
        """Commits equality deletes, as Flink does, to a table whose current spec is unpartitioned."""
        table = self.table(asset)
        schema = table.schema().select([column])
        ids = self.session.sparkContext._gateway.new_array(self.session._jvm.int, 1)
        ids[0] = schema.findField(column).fieldId()
        builder = self.iceberg.data.GenericFileWriterFactory.Builder(table)
        factory = builder.equalityFieldIds(ids).equalityDeleteRowSchema(schema).build()
        output = self.iceberg.io.OutputFileFactory.builderFor(table, 0, 0).build().newOutputFile()
        writer = factory.newEqualityDeleteWriter(output, table.spec(), None)
        for value in values:
            record = self.iceberg.data.GenericRecord.create(schema)
            record.setField(column, value)
            writer.write(record)
        writer.close()
        table.newRowDelta().addDeletes(writer.toDeleteFile()).commit()
