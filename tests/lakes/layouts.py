"""The sample's rows, to be laid out in other ways, and the result that every such layout must give."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.table import Table
from support.market import Market
from support.sample import DAY, SAMPLE, Rows, to_arrow

BEFORE, AFTER = DAY - dt.timedelta(1), DAY + dt.timedelta(1)
BY_DAY = {"partition_date": "identity"}


def on(day: dt.date | str | None) -> dict[str, Any]:
    """The partition of a day, under `BY_DAY`."""
    return {"partition_date": day}


def dated(asset: str, day: dt.date = DAY, rows: Rows | None = None) -> pa.Table:
    """The sample's rows for a day. Other days have other vehicles, so that reading one changes the result."""
    data = to_arrow(asset, SAMPLE[asset] if rows is None else rows)
    if day != DAY and "vin" in data.column_names:
        data = change(data, vin=pc.binary_join_element_wise(data["vin"], str(day), "-"))
    return data.append_column("partition_date", pa.repeat(day, len(data)))


def three_days(asset: str) -> pa.Table:
    return pa.concat_tables(dated(asset, day) for day in (BEFORE, DAY, AFTER))


def old_rules(*days: dt.date) -> pa.Table:
    """Three rules a day, none of which a run makes."""
    cell = {"dealer_id": "d1", "base_model_id": "b1", "attribute_type": "OPTION_CODE"}
    verdict = {"rule": "must_have", "demand_rate": 1.0, "nobs": 50.0, "source": "inferred"}
    return pa.Table.from_pylist(
        [on(day) | cell | {"attribute_code": f"OLD{n}"} | verdict for day in days for n in range(3)]
    )


def change(rows: pa.Table, **columns: Any) -> pa.Table:
    """Sets columns. A type stands for a cast, and a plain value for a constant."""
    for name, value in columns.items():
        if isinstance(value, pa.DataType):
            value = rows[name].cast(value)
        elif not isinstance(value, pa.Array | pa.ChunkedArray):
            value = pa.repeat(value, len(rows))
        at = rows.schema.get_field_index(name)
        rows = rows.set_column(at, name, value) if at >= 0 else rows.append_column(name, value)
    return rows


def create(
    market: Market, asset: str, schema: pa.Schema, spec: Mapping[str, str] = BY_DAY, properties: Mapping | None = None
) -> Table:
    """An empty table in place of the market's. Spec 0 is unpartitioned; `spec` maps columns to transforms."""
    market.catalog.create_namespace_if_not_exists(market.identifier(asset).rpartition(".")[0])
    if market.exists(asset):
        market.drop(asset)
    table = market.catalog.create_table(market.identifier(asset), schema, properties=dict(properties or {}))
    with table.update_spec() as update:
        for column, transform in spec.items():
            update.add_field(column, transform)
    return table


def store(market: Market, asset: str, rows: pa.Table, *layout: Mapping) -> Table:
    table = create(market, asset, rows.schema, *layout)
    table.append(rows)
    return table


def grade(market: Market) -> list[dict]:
    """Both checks, under a floor that no model reaches, so that the breakdown has every model's count."""
    settings = ["--set", "coverage-check.min_candidates_per_model=100000"]
    return market.run("coverage-check", "--dry-run", *settings).expect(0).json["checks"]


def outcome(market: Market) -> dict[str, Any]:
    """Changes when one candidate or one vehicle is read too many or too few."""
    market.run("dealer-rules").expect(0)
    return {"checks": grade(market), "rules": market.rules()}
