"""Build a market for 2027-01-01 and the day after, both alike, from a list of real vehicles.

    python load_vehicles.py VEHICLES.parquet FOLDER

Columns: vin, dealer_code, model_year, series, model_code, paint, interior, transmission, option_codes (a list).
Such lists have no catalog, sales or candidates, so those are derived: a model offers what its vehicles carry, take
rates are unweighted shares, a candidate is a distinct build, and model years are shifted so that the newest is 2028.
"""

import sys
from pathlib import Path

import duckdb
from lake import DAYS, DEALER_STATS, NATIONAL_STATS, Market

TABLES = {
    "consolidated/models": """
        select distinct model_id, base_model_id, model_year, model_code, series as trim_identifier,
               true as code_guides_exists, hash(model_id) % 10 > 0 as feature_catalog_exists from v""",
    "consolidated/dealers": "select distinct dealer_id, dealer_code from v",
    "consolidated/inventory": """
        select vin, dealer_id, model_id, option_codes as feature_ids, date '2026-12-01' as dc_active_first_seen
        from v""",
    "consolidated/features": """
        select distinct model_id, code as feature_id, code as option_code from v, unnest(option_codes) as t(code)""",
    "attributes/features": "select distinct model_id, attribute_type, attribute_code from a",
    "output/candidates_output": "select distinct model_id, paint, interior, option_codes::varchar as build from v",
    DEALER_STATS: """
        select dealer_id, base_model_id, attribute_type, attribute_code,
               count(*) / nobs as sales_hl90_take_rate, nobs::double as nobs
        from a join (select dealer_id, base_model_id, count(*) as nobs from v group by all) as n
                    using (dealer_id, base_model_id)
        group by 1, 2, 3, 4, n.nobs""",
    NATIONAL_STATS: """
        select base_model_id, attribute_type, attribute_code, count(*) / nobs as sales_hl90_take_rate
        from a join (select base_model_id, count(*) as nobs from v group by all) using (base_model_id)
        group by 1, 2, 3, nobs""",
}


def load_vehicles(source: str | Path, folder: str | Path) -> Market:
    db, market = duckdb.connect(), Market.create(folder, "sample")
    db.read_parquet(str(source)).create_view("source")
    db.execute("""
        create table v as select * replace ((model_year - max(model_year) over () + 2028)::int as model_year),
            md5(dealer_code) as dealer_id, md5(concat_ws('|', series, model_code)) as base_model_id,
            md5(concat_ws('|', series, model_code, model_year)) as model_id from source;
        create table a as from v unpivot (attribute_code for attribute_type in
            (paint as PAINT_COLOR, interior as INTERIOR, transmission as TRANSMISSION_TYPE))""")
    for asset, query in TABLES.items():
        for day in DAYS:
            market.append(asset, day, db.sql(query).to_arrow_table())
    return market


if __name__ == "__main__":
    print(load_vehicles(*sys.argv[1:]).path)
