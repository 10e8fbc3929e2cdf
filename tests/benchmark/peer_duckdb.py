"""Both steps in DuckDB SQL: the expected results, and a baseline to time against."""

import datetime as dt
from collections import Counter
from decimal import Decimal
from math import ceil

import duckdb
from lake import INPUTS, Market, mixes_days


def connect(market: Market, day: dt.date, *views: str) -> duckdb.DuckDBPyConnection:
    """A connection with a view of each input's live rows."""
    db = duckdb.connect(config={"preserve_insertion_order": False})
    db.execute("set enable_progress_bar = false")
    for view in views:
        live_rows(db, market, day, view).create_view(view)
    return db


def live_rows(db: duckdb.DuckDBPyConnection, market: Market, day: dt.date, view: str) -> duckdb.DuckDBPyRelation:
    plan = market.plan(INPUTS[view], day)
    deletes = [path for paths in plan.values() for path in paths]
    positions = view == "inventory" or bool(deletes)
    rows = db.read_parquet(list(plan), hive_partitioning=False, filename=positions, file_row_number=positions)
    if deletes:
        gone = db.read_parquet(deletes, hive_partitioning=False)
        gone = gone.select("regexp_replace(file_path, '^file:(//)?', '') as filename, pos as file_row_number")
        rows = rows.join(gone, "filename, file_row_number", how="anti")
    return rows.filter(f"partition_date = '{day}'") if mixes_days(plan) else rows


def look_back(db: duckdb.DuckDBPyConnection, market: Market, days: list[dt.date]) -> None:
    """Makes the inventory that of all the days. Each is read once, and only its new rows are kept."""
    keyed = """select if(vin is null, null, hash(vin, dealer_id, model_id, feature_ids)) as key,
                      vin, dealer_id, model_id, feature_ids, filename, file_row_number from inventory"""
    db.execute(f"create table seen as {keyed}")
    for day in days[1:]:
        live_rows(db, market, day, "inventory").create_view("inventory")
        db.execute(f"insert into seen from ({keyed}) anti join seen using (key)")
    db.table("seen").create_view("inventory")


def coverage(market: Market, day: dt.date) -> dict[str, dict]:
    config = market.coverage["coverage_check"]
    db = connect(market, day, "models", "inventory", "attributes", "candidates")
    models = db.execute(
        f"""
        with m as (select model_id, max(model_year) as year,
                          bool_or(coalesce({config.get("orderable_models_filter", "false")}, false)) as orderable
                   from models group by all),
        axes as (select model_id, count(distinct attribute_code) as width from attributes
                 where not list_contains($menus, attribute_type) and attribute_code is not null
                 group by model_id, attribute_type)
        select model_id, year, orderable, coalesce(n, 0), stocked is not null, width from m
        left join (select model_id, count(*) as n from candidates group by all) using (model_id)
        left join (select model_id, count(*) as stocked from inventory group by all) using (model_id)
        left join (select model_id, max(width) as width from axes group by all) using (model_id)""",
        {"menus": config.get("mutually_inclusive_attribute_types", [])},
    ).fetchall()
    return grade(models, config, day)


def grade(models: list[tuple], config: dict, day: dt.date) -> dict[str, dict]:
    """Both checks' metadata, from rows of (id, year, orderable, candidates, stocked, widest axis)."""
    newest = max((year for _, year, orderable, *_ in models if orderable), default=0)
    first_year = max(newest - config.get("active_model_years", 2) + 1, day.year)

    def check(minimum: int, factor: float | None) -> dict:
        short, in_scope, with_catalog, excluded = [], 0, 0, 0
        for model_id, year, orderable, n, stocked, width in models:
            term = ceil(Decimal(str(factor)) * width) if factor and width else 0
            floor = max(minimum, term)
            excluded += not orderable and stocked and n < floor
            if orderable and year >= first_year:
                in_scope += 1
                with_catalog += term > 0
                if n < floor:
                    reason = "never_stocked" if not stocked else "thin" if n else "stocked_zero"
                    short.append(
                        {"model_id": model_id, "model_year": year, "candidates": n, "floor": floor, "reason": reason}
                    )
        short.sort(key=lambda row: (row["candidates"] - row["floor"], row["model_id"]))
        return {
            "below_floor_breakdown": short[: config.get("max_breakdown_rows", 50)],
            "models_below_floor": len(short),
            "shortfall_reasons": dict(Counter(row["reason"] for row in short)),
            "absolute_floor": minimum,
            "models_in_scope": in_scope,
            "models_with_catalog_floor": with_catalog,
            "out_of_scope_stocked_below_floor": excluded,
        }

    return {
        "models_have_candidates": check(1, None),
        "models_meet_candidate_floor": check(
            config.get("min_candidates_per_model", 1), config.get("candidate_coverage_factor")
        ),
    }


def dealer_rules(market: Market, day: dt.date, out: str) -> None:
    config = market.rules
    nobs_min = config.get("nobs_min", 10)
    db = connect(market, day, "models", "dealers", "inventory", "features", "attributes", "stats", "national")
    if len(days := market.days_looked_back(day)) > 1:
        look_back(db, market, days)
    db.execute("""
        create table bases as select distinct model_id, base_model_id from models;
        create table options as
            select *, (dense_rank() over (order by option_code))::int as code from features join bases using (model_id);
        create view offered as
            select distinct base_model_id, attribute_type, attribute_code from attributes join bases using (model_id)
            union select base_model_id, 'OPTION_CODE', option_code from options;
        create view builds as
            select dealer_id, base_model_id, model_id, feature_ids,
                   if(vin is null, hash(filename, file_row_number), hash(vin)) as vehicle
            from inventory join bases using (model_id) semi join features using (model_id)
            where feature_ids is not null and dealer_id is not null;
        create table pairs as select (row_number() over ())::int as pair, *
            from (select dealer_id, base_model_id, count(distinct vehicle) as nobs from builds group by all);
        create table carried as select pair, code, count(distinct vehicle) as n
            from (select pair, vehicle, model_id, unnest(feature_ids) as feature_id
                  from builds join pairs using (dealer_id, base_model_id))
            join options using (model_id, feature_id) group by all;
        create table pins as select dealer_id, offered.*, '' as rule from dealers, offered limit 0;""")
    for pin in config.get("overrides", []):
        where = " and ".join(f"{column} = ?" for column in pin["dealer_filter"])
        db.execute(
            f"""insert into pins select dealer_id, offered.*, ? from dealers, offered
                where attribute_type = ? and attribute_code = ? and {where}""",
            [pin["rule"], pin["attribute_type"], pin["attribute_code"], *pin["dealer_filter"].values()],
        )
    db.execute(f"""
        copy (
        with option_cells as (
            select dealer_id, base_model_id, 'OPTION_CODE' as attribute_type, option_code as attribute_code,
                   coalesce(n, 0) / nobs as demand_rate, nobs::double as nobs,
                   {config["oc_must_have_threshold"]}::double as high,
                   {config["oc_must_not_have_threshold"]}::double as low
            from (from pairs where nobs >= {nobs_min})
            join (select distinct base_model_id, code from carried join pairs using (pair)) using (base_model_id)
            join (select distinct code, option_code from options) using (code)
            left join carried using (pair, code)),
        type_nobs as (
            select dealer_id, base_model_id, attribute_type, coalesce(max(nobs) filter (isfinite(nobs)), -1) as type_n
            from stats group by all),
        eligible as (
            from offered semi join (from national where isfinite(sales_hl90_take_rate) and sales_hl90_take_rate > 0)
                         using (base_model_id, attribute_type, attribute_code)
            where attribute_type != 'OPTION_CODE'
                  and list_contains({config["allowed_attribute_types"]}, attribute_type)),
        attribute_cells as (
            select dealer_id, base_model_id, attribute_type, attribute_code, if(seen, rate, 0),
                   coalesce(type_n, pair_n),
                   {config["must_have_threshold"]}::double, {config["must_not_have_threshold"]}::double
            from (select dealer_id, base_model_id, max(type_n) as pair_n from type_nobs
                  group by all having pair_n >= {nobs_min})
            join eligible using (base_model_id)
            left join type_nobs using (dealer_id, base_model_id, attribute_type)
            left join (select dealer_id, base_model_id, attribute_type, attribute_code,
                              sales_hl90_take_rate as rate, true as seen from stats)
                 using (dealer_id, base_model_id, attribute_type, attribute_code)),
        inferred as (
            select dealer_id, base_model_id, attribute_type, attribute_code,
                   case when demand_rate >= high and not starts_with(attribute_code, 'NO_') then 'must_have'
                        when demand_rate <= low then 'must_not_have' end as rule, demand_rate, nobs
            from (from option_cells union all from attribute_cells) where nobs >= {nobs_min} and isfinite(demand_rate))
        select *, 'inferred' as source
        from inferred anti join pins using (dealer_id, base_model_id, attribute_type, attribute_code)
        where rule is not null
        union all select distinct *, null, null, 'override' from pins
        ) to '{out}' (format parquet, compression zstd)""")
