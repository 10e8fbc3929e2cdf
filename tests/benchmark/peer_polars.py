"""Both steps in Python Polars: a second opinion on the expected results, and a baseline to time against."""

import datetime as dt

import polars as pl
from lake import DEALER_STATS, NATIONAL_STATS, Market, mixes_days
from peer_duckdb import grade

PAIR = ["dealer_id", "base_model_id"]
CODE = ["attribute_type", "attribute_code"]
RATE = pl.col("sales_hl90_take_rate")


def scan(market: Market, day: dt.date, asset: str) -> pl.LazyFrame:
    plan = market.plan(asset, day)
    # What scan_iceberg passes down, without planning the scan a second time.
    deletes = {index: paths for index, paths in enumerate(plan.values()) if paths}
    deletion = ("iceberg", (deletes, {})) if deletes else None
    rows = pl.scan_parquet(list(plan), hive_partitioning=False, glob=False, _deletion_files=deletion)
    return rows.filter(partition_date=day) if mixes_days(plan) else rows


def inventory(market: Market, day: dt.date) -> pl.LazyFrame:
    """With a look-back, each day is read once, and only its new rows are kept."""
    days = [scan(market, each, "consolidated/inventory") for each in market.days_looked_back(day)]
    if len(days) == 1:
        return days[0]
    build = pl.col("feature_ids").list.eval(pl.element().hash()).list.sum()
    key = pl.col("vin").hash(1) ^ pl.col("dealer_id").hash(2) ^ pl.col("model_id").hash(3) ^ build
    keyed = ("vin", "dealer_id", "model_id", "feature_ids", pl.when(pl.col("vin").is_not_null()).then(key).alias("key"))
    seen = days[0].select(keyed).collect(engine="streaming")
    for rows in days[1:]:
        new = rows.select(keyed).join(seen.lazy().select("key"), on="key", how="anti")
        seen = seen.vstack(new.collect(engine="streaming"))
    return seen.lazy()


def coverage(market: Market, day: dt.date) -> dict[str, dict]:
    config = market.coverage["coverage_check"]
    orderable = pl.sql_expr(config.get("orderable_models_filter", "false")).fill_null(False)
    widths = (
        scan(market, day, "attributes/features")
        .drop_nulls(CODE)
        .filter(~pl.col("attribute_type").is_in(config.get("mutually_inclusive_attribute_types", [])))
        .group_by("model_id", "attribute_type")
        .agg(width=pl.col("attribute_code").n_unique())
        .group_by("model_id")
        .agg(pl.col("width").max())
    )
    models = (
        scan(market, day, "consolidated/models")
        .with_columns(orderable=orderable)
        .group_by("model_id")
        .agg(pl.col("model_year").max(), pl.col("orderable").any())
        .join(scan(market, day, "output/candidates_output").group_by("model_id").len("n"), on="model_id", how="left")
        .join(
            scan(market, day, "consolidated/inventory").group_by("model_id").len("stocked"), on="model_id", how="left"
        )
        .join(widths, on="model_id", how="left")
        .with_columns(pl.col("n").fill_null(0), pl.col("stocked").is_not_null())
    )
    return grade(models.collect(engine="streaming").rows(), config, day)


def classify(cells: pl.LazyFrame, high: float, low: float, nobs_min: int) -> pl.LazyFrame:
    rate = pl.col("demand_rate")
    rule = (
        pl.when((rate >= high) & ~pl.col("attribute_code").str.starts_with("NO_"))
        .then(pl.lit("must_have"))
        .when(rate <= low)
        .then(pl.lit("must_not_have"))
    )
    return (
        cells.filter(pl.col("nobs") >= nobs_min, rate.is_finite())
        .select(*PAIR, *CODE, rule.alias("rule"), rate, pl.col("nobs").cast(pl.Float64))
        .drop_nulls("rule")
    )


def option_cells(
    market: Market, day: dt.date, bases: pl.LazyFrame, features: pl.LazyFrame, nobs_min: int
) -> pl.LazyFrame:
    codes = features.select("attribute_code").unique().with_row_index("code").collect().lazy()
    builds = (
        inventory(market, day)
        .with_row_index("row")
        .select(
            "dealer_id",
            "model_id",
            "feature_ids",
            vehicle=pl.when(pl.col("vin").is_null()).then(pl.col("row").hash()).otherwise(pl.col("vin").hash()),
        )
        .drop_nulls(["dealer_id", "feature_ids"])
        .join(bases, on="model_id")
        .join(features, on="model_id", how="semi")
    )
    pairs = (
        builds.group_by(PAIR)
        .agg(nobs=pl.col("vehicle").n_unique())
        .with_row_index("pair")
        .collect(engine="streaming")
        .lazy()
    )
    carried = (
        builds.join(pairs, on=PAIR)
        .select("pair", "vehicle", "model_id", feature_id="feature_ids")
        .explode("feature_id")
        .join(
            features.join(codes, on="attribute_code").select("model_id", "feature_id", "code"),
            on=["model_id", "feature_id"],
        )
        .select("pair", "code", "vehicle")
        .unique()
        .group_by("pair", "code")
        .len("n")
        .collect(engine="streaming")
        .lazy()
    )
    eligible = carried.join(pairs, on="pair").select("base_model_id", "code").unique().join(codes, on="code")
    return (
        pairs.filter(pl.col("nobs") >= nobs_min)
        .join(eligible, on="base_model_id")
        .join(carried, on=["pair", "code"], how="left")
        .with_columns(attribute_type=pl.lit("OPTION_CODE"), demand_rate=pl.col("n").fill_null(0) / pl.col("nobs"))
    )


def attribute_cells(
    market: Market, day: dt.date, offered: pl.LazyFrame, allowed: list[str], nobs_min: int
) -> pl.LazyFrame:
    stats = scan(market, day, DEALER_STATS)
    finite_nobs = pl.when(pl.col("nobs").is_finite()).then("nobs").otherwise(-1)
    by_type = stats.group_by(*PAIR, "attribute_type").agg(type_n=finite_nobs.max())
    national = scan(market, day, NATIONAL_STATS).filter(RATE.is_finite(), RATE > 0)
    eligible = offered.filter(pl.col("attribute_type").is_in(allowed), pl.col("attribute_type") != "OPTION_CODE").join(
        national, on=["base_model_id", *CODE], how="semi"
    )
    return (
        by_type.group_by(PAIR)
        .agg(pair_n=pl.col("type_n").max())
        .filter(pl.col("pair_n") >= nobs_min)
        .join(eligible, on="base_model_id")
        .join(by_type, on=[*PAIR, "attribute_type"], how="left")
        .join(stats.select(*PAIR, *CODE, RATE, seen=True), on=PAIR + CODE, how="left")
        .with_columns(demand_rate=pl.when("seen").then(RATE).otherwise(0), nobs=pl.coalesce("type_n", "pair_n"))
    )


def dealer_rules(market: Market, day: dt.date, out: str) -> None:
    config = market.rules
    nobs_min = config.get("nobs_min", 10)
    bases = scan(market, day, "consolidated/models").select("model_id", "base_model_id").unique()
    features = scan(market, day, "consolidated/features").rename({"option_code": "attribute_code"})
    catalog = [scan(market, day, "attributes/features"), features.with_columns(attribute_type=pl.lit("OPTION_CODE"))]
    offered = (
        pl.concat(t.join(bases, on="model_id").select("base_model_id", *CODE) for t in catalog)
        .unique()
        .collect()
        .lazy()
    )
    rules = pl.concat(
        [
            classify(
                option_cells(market, day, bases, features, nobs_min),
                config["oc_must_have_threshold"],
                config["oc_must_not_have_threshold"],
                nobs_min,
            ),
            classify(
                attribute_cells(market, day, offered, config["allowed_attribute_types"], nobs_min),
                config["must_have_threshold"],
                config["must_not_have_threshold"],
                nobs_min,
            ),
        ]
    ).with_columns(source=pl.lit("inferred"))
    if overrides := config.get("overrides"):
        dealers = scan(market, day, "consolidated/dealers")
        pins = pl.concat(
            dealers.filter(**pin["dealer_filter"])
            .select("dealer_id")
            .join(offered.filter(**{key: pin[key] for key in CODE}), how="cross")
            .with_columns(rule=pl.lit(pin["rule"]), source=pl.lit("override"))
            for pin in overrides
        ).unique()
        rules = pl.concat([rules.join(pins, on=PAIR + CODE, how="anti"), pins], how="diagonal")
    rules.sink_parquet(out, compression="zstd", maintain_order=False)
