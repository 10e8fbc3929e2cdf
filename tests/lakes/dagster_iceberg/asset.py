"""Materializes one day of an asset through dagster-iceberg, and loads a day back into a downstream asset.

Arguments: the market's folder, `namespace.table`, the day, the Parquet file to store, and a day to load.
That day's rows go to `loaded.parquet` in the folder.
"""

import sys

import dagster as dg
import pyarrow as pa
import pyarrow.parquet as pq
from dagster_iceberg.config import IcebergCatalogConfig
from dagster_iceberg.io_manager.arrow import PyArrowIcebergIOManager

folder, identifier, day, source, day_to_load = sys.argv[1:]
namespace, name = identifier.split(".")
days = dg.DailyPartitionsDefinition(start_date="2020-01-01")


@dg.asset(name=name, partitions_def=days, metadata={"partition_expr": "partition_date"})
def stored() -> pa.Table:
    return pq.read_table(source)


@dg.asset(partitions_def=days, ins={"rows": dg.AssetIn(name)})
def downstream(rows: pa.Table) -> None:
    pq.write_table(rows, f"{folder}/loaded.parquet")


catalog = IcebergCatalogConfig(
    properties={"uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"file://{folder}/warehouse"}
)
resources = {"io_manager": PyArrowIcebergIOManager(name="default", config=catalog, namespace=namespace)}
for asset, partition in [(stored, day), (downstream, day_to_load)]:
    dg.materialize([stored, downstream], selection=[asset], partition_key=partition, resources=resources)
