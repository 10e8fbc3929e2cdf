"""Markets of unusual shape, each derived from a generated one."""

import datetime as dt
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa
import seasons
from lake import DAYS, INPUTS, Market
from lakes.deletes import position_deletes
from lakes.handmade import Handmade
from make_market import CODES
from spark.engine import Spark, spark_session

FILES = 2_000
OVERRIDES = 500
ALIASES = 32
VARIANTS = 5_000 // CODES + 1


@dataclass
class Shape:
    """`queries` replace inputs, and see the source's inputs as views. `finish` changes the written market."""

    queries: dict[str, str] = field(default_factory=dict)
    properties: Callable[[str, pa.Table], dict[str, str]] = lambda view, rows: {}
    finish: Callable[[Market], None] = lambda market: None


def integer_ids() -> Shape:
    ids = {
        "models": ["model_id", "base_model_id"],
        "dealers": ["dealer_id"],
        "inventory": ["dealer_id", "model_id", "feature_ids"],
        "features": ["model_id", "feature_id"],
        "attributes": ["model_id"],
        "candidates": ["model_id"],
        "stats": ["dealer_id", "base_model_id"],
        "national": ["base_model_id"],
    }

    def convert(column: str) -> str:
        if column == "feature_ids":
            return "[('0x' || id)::bigint for id in feature_ids] as feature_ids"
        return f"('0x' || {column})::bigint as {column}"

    return Shape({view: f"select * replace ({', '.join(map(convert, ids[view]))}) from {view}" for view in ids})


def split_features(parts: int, option_code: str) -> dict[str, str]:
    """Splits each feature into `parts`, numbered `part`. A vehicle carries one of them, most often a low one."""
    part = f"floor({parts} * pow(hash(vin, id) % 1000 / 1000, 2))::int"
    return {
        "features": f"""select model_id, feature_id || '-' || part as feature_id, {option_code} as option_code
                        from features, range({parts}) as t(part)""",
        "inventory": f"select * replace ([id || '-' || {part} for id in feature_ids] as feature_ids) from inventory",
    }


def many_ids() -> Shape:
    """The dictionary limit is so low that dealer and model ids overflow it too."""
    return Shape(split_features(ALIASES, "option_code"), lambda view, rows: {"write.parquet.dict-size-bytes": "64"})


def many_codes() -> Shape:
    return Shape(split_features(VARIANTS, "if(part = 0, option_code, option_code || '-' || part)"))


def small_files() -> Shape:
    def properties(view: str, rows: pa.Table) -> dict[str, str]:
        large = view in ("inventory", "candidates", "stats")
        return {"write.target-file-size-bytes": str(rows.nbytes // FILES)} if large else {}

    return Shape(properties=properties)


def huge_dealer() -> Shape:
    """One dealer holds half of the vehicles."""
    dealer = "if(hash(vin) % 2 = 0, (select min(dealer_id) from dealers), dealer_id)"
    return Shape({"inventory": f"select * replace ({dealer} as dealer_id) from inventory"})


def many_overrides() -> Shape:
    def pin(market: Market) -> None:
        dealers = sorted(market.scan(INPUTS["dealers"], DAYS[0]).to_arrow()["dealer_code"].to_pylist())
        # The generated overrides pin 00A, and no two of these name the same dealer and code.
        market.rules["overrides"] += [
            {
                "dealer_filter": {"dealer_code": dealers[i % len(dealers)]},
                "attribute_type": "OPTION_CODE",
                "attribute_code": f"{11 + i // len(dealers):03X}",
                "rule": "must_have" if i % 2 else "must_not_have",
            }
            for i in range(OVERRIDES)
        ]

    return Shape(finish=pin)


def delete_files() -> Shape:
    """Position deletes remove every twentieth row of the two largest tables."""

    def delete(market: Market) -> None:
        for view in ("inventory", "candidates"):
            for day in DAYS:
                delete_every(market, INPUTS[view], day, 20)

    return Shape(finish=delete)


def spark() -> Shape:
    """Spark has written the three large tables, and deleted a twentieth of their rows with delete files."""

    def rewrite(market: Market) -> None:
        keys = {"inventory": "vin", "candidates": "candidate_id", "stats": "dealer_id, base_model_id, attribute_code"}
        with tempfile.TemporaryDirectory() as scratch, spark_session(Path(scratch)) as session:
            engine = Spark(session, market)
            # Its vectorised reader cannot read the booleans that PyArrow writes.
            engine.sql("SET spark.sql.iceberg.vectorization.enabled = false")
            for view, key in keys.items():
                name = engine.name(INPUTS[view])
                engine.sql(f"""REPLACE TABLE {name} USING iceberg PARTITIONED BY (partition_date)
                               TBLPROPERTIES ('write.delete.mode' = 'merge-on-read') AS FROM {name}""")
                engine.sql(f"DELETE FROM {name} WHERE pmod(hash({key}), 20) = 0")

    return Shape(finish=rewrite)


def delete_every(market: Market, asset: str, day: dt.date, step: int) -> None:
    table = Handmade(market, asset)
    tasks = market.scan(asset, day).plan_files()
    rows = {task.file.file_path: range(0, task.file.record_count, step) for task in tasks}
    partition = {"partition_date": day}
    table.commit([position_deletes(table, {path: rows[path]}, partition=partition) for path in rows])


SHAPES = {
    shape.__name__.replace("_", "-"): shape
    for shape in (integer_ids, many_ids, small_files, delete_files, spark, huge_dealer, many_codes, many_overrides)
} | {
    "look-back": lambda: Shape(finish=seasons.look_back),
    "one-row-group": lambda: Shape(finish=seasons.one_row_group),
    "three-years": lambda: Shape(finish=seasons.three_years),
}


def derive(source: Market, name: str, folder: Path) -> Market:
    shape, market = SHAPES[name](), Market.create(folder, source.config["oem"])
    market.rules.update(source.rules)
    for day in DAYS:
        db = duckdb.connect()
        for view, asset in INPUTS.items():
            files = db.read_parquet(source.files(asset, day), hive_partitioning=False)
            files.select("* exclude (partition_date)").create_view(view)
        for view, asset in INPUTS.items():
            rows = db.sql(shape.queries.get(view, f"from {view}")).to_arrow_table()
            market.append(asset, day, rows, shape.properties(view, rows))
    shape.finish(market)
    market.save_config()
    return market
