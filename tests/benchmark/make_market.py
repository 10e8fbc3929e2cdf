"""Generate a synthetic market for 2027-01-01 and the day after, on which 2% of the vehicles differ.

python make_market.py FOLDER [small|regional|national|tenfold] [SEED]
"""

import math
import sys
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from lake import DAYS, DEALER_STATS, INPUTS, NATIONAL_STATS, Market

SIZES = {  # dealers, base models, vehicles, candidates
    "small": (60, 8, 10_000, 50_000),
    "regional": (300, 60, 200_000, 2_000_000),
    "national": (2_600, 120, 2_000_000, 20_000_000),
    "tenfold": (26_000, 120, 20_000_000, 200_000_000),
}
# A market with more is made in parts of this size, each with dealers of its own, so that it fits in memory.
DEALERS_IN_A_PART = 2_600
YEARS = [2026, 2027, 2028]
CODES = 150
WIDTHS = {"PAINT_COLOR": 14, "INTERIOR": 6, "WHEEL_DIAMETER": 4, "TRANSMISSION_TYPE": 2, "PACKAGE": 30, "ACCESSORY": 45}


def hashes(rng: np.random.Generator, n: int) -> pa.Array:
    return pa.array([f"{x:016x}" for x in rng.integers(0, 2**63, n)])


def skewed(rng: np.random.Generator, n: int) -> np.ndarray:
    weights = rng.lognormal(0, 1, n)
    return weights / weights.sum()


class Generator:
    def __init__(self, dealers: int, bases: int, vehicles: int, candidates: int, seed: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.n_vehicles, self.n_candidates, self.n_models = vehicles, candidates, bases * len(YEARS)
        self.dealer_ids, self.base_ids = hashes(rng, dealers), hashes(rng, bases)
        self.model_ids, self.feature_ids = hashes(rng, self.n_models), hashes(rng, self.n_models * CODES)
        self.dealer_share, self.model_share = skewed(rng, dealers), skewed(rng, self.n_models)
        self.model_share[rng.random(self.n_models) < 0.08] = 0
        self.model_share /= self.model_share.sum()
        self.popularity = (rng.beta(0.25, 1.0, (bases, CODES)) * (rng.random((bases, CODES)) > 0.05)).astype("f4")
        self.taste = rng.lognormal(0, 0.5, (dealers, CODES)).astype("f4")
        self.active = rng.random(dealers) < 0.9

    def dealers(self, part: int) -> pa.Table:
        """The dealers of one part, who get the vehicles that are made from now on."""
        if part:
            self.dealer_ids = hashes(self.rng, len(self.dealer_ids))
        codes = [f"{(part * DEALERS_IN_A_PART + i) * 7 + 1000:05d}" for i in range(len(self.dealer_ids))]
        regions = self.rng.choice(["NE", "SE", "MW", "W"], len(codes))
        return pa.table({"dealer_id": self.dealer_ids, "dealer_code": codes, "region": regions})

    def models(self) -> pa.Table:
        base, rng = np.arange(self.n_models) // len(YEARS), self.rng
        return pa.table(
            {
                "model_id": self.model_ids,
                "base_model_id": self.base_ids.take(base),
                "model_year": pa.array(YEARS * len(self.base_ids), pa.int32()),
                "model_code": [f"M{b // 4:03d}" for b in base],
                "trim_identifier": [f"T{b % 4}" for b in base],
                "code_guides_exists": pa.array(rng.random(len(base)) < 0.9, mask=rng.random(len(base)) < 0.04),
                "feature_catalog_exists": rng.random(len(base)) < 0.95,
            }
        )

    def features(self) -> pa.Table:
        """The last feature of a model repeats the first one's option code."""
        codes = [f"NO_{i}" if i % 29 == 7 else f"{i:03X}" for i in range(CODES - 1)]
        return pa.table(
            {
                "model_id": self.model_ids.take(np.repeat(np.arange(self.n_models), CODES)),
                "feature_id": self.feature_ids,
                "option_code": (codes + codes[:1]) * self.n_models,
            }
        )

    def attributes(self) -> pa.Table:
        return pa.Table.from_pylist(
            [
                {"model_id": model, "attribute_type": kind, "attribute_code": f"{kind}_{i}" if i else f"NO_{kind}"}
                for model in self.model_ids.to_pylist()
                for kind, width in WIDTHS.items()
                for i in range(self.rng.integers(width // 2, width + 1))
            ]
        )

    def vehicles(self, n: int) -> pa.Table:
        rng = self.rng
        dealer = rng.choice(len(self.dealer_ids), n, p=self.dealer_share)
        model = rng.choice(self.n_models, n, p=self.model_share)
        odds = self.popularity[model // len(YEARS)] * self.taste[dealer]
        row, code = np.nonzero(rng.random((n, CODES), dtype="f4") < odds)
        offsets = pa.array(np.searchsorted(row, np.arange(n + 1)), pa.int32())
        builds = pa.ListArray.from_arrays(offsets, self.feature_ids.take(model[row] * CODES + code))
        table = pa.table(
            {
                "vin": pa.array([f"1{x:016X}" for x in rng.integers(0, 2**63, n)], mask=rng.random(n) < 0.002),
                "dealer_id": self.dealer_ids.take(dealer),
                "model_id": self.model_ids.take(model),
                "feature_ids": pc.if_else(rng.random(n) < 0.01, None, builds),
                "msrp": rng.normal(52_000, 9_000, n).round(),
                "dc_active_first_seen": pa.array(np.full(n, np.datetime64("2026-11-01")), mask=~self.active[dealer]),
            }
        )
        return pa.concat_tables([table, table.slice(0, n // 500)])

    def candidates(self) -> pa.Table:
        rng = self.rng
        share = skewed(rng, self.n_models) * rng.choice(
            [0, 20 * self.n_models / self.n_candidates, 1], self.n_models, p=[0.05, 0.15, 0.8]
        )
        model = rng.choice(self.n_models, self.n_candidates, p=share / share.sum())
        return pa.table(
            {
                "candidate_id": np.arange(len(model)),
                "model_id": self.model_ids.take(model),
                "is_synthetic": rng.random(len(model)) < 0.9,
            }
        )


def take_rates(inventory: pa.Table, models: pa.Table, attributes: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Sparse, noisy dealer and national rates, a few of them null or NaN."""
    dealer = duckdb.sql("""
        with pairs as (select dealer_id, base_model_id, count(*) * 0.8 as nobs from inventory
                       join models using (model_id) group by all having count(*) >= 4),
        offered as (select distinct base_model_id, attribute_type, attribute_code from attributes
                    join models using (model_id)),
        drawn as (select *, hash(dealer_id, base_model_id, attribute_type, attribute_code) % 100000 / 1e5 as u
                  from pairs join offered using (base_model_id) where hash(base_model_id, attribute_code) % 12 > 0)
        select dealer_id, base_model_id, attribute_type, attribute_code,
               case when u < 0.001 then null when u < 0.002 then 'nan'::double
                    else round(pow(u / 0.5, 3), 3) end as sales_hl90_take_rate,
               (nobs * if(attribute_type = 'INTERIOR', 0.7, 1))::double as nobs
        from drawn where u < 0.5 order by all""").to_arrow_table()
    national = duckdb.sql("""
        select base_model_id, attribute_type, attribute_code,
               if(hash(attribute_code, base_model_id) % 20 = 0, 0,
                  avg(sales_hl90_take_rate) filter (isfinite(sales_hl90_take_rate))) as sales_hl90_take_rate
        from dealer group by 1, 2, 3 order by all""").to_arrow_table()
    return dealer, national


def make_market(folder: str | Path, size: tuple[int, int, int, int], seed: int) -> Market:
    dealers, bases, vehicles, candidates = size
    parts = math.ceil(dealers / DEALERS_IN_A_PART)
    gen = Generator(dealers // parts, bases, vehicles // parts, candidates // parts, seed)
    market = Market.create(folder, "acme")
    market.rules["overrides"] = [
        {
            "dealer_filter": {"dealer_code": "01007"},
            "attribute_type": "TRANSMISSION_TYPE",
            "attribute_code": "TRANSMISSION_TYPE_1",
            "rule": "must_not_have",
        },
        {
            "dealer_filter": {"region": "NE"},
            "attribute_type": "OPTION_CODE",
            "attribute_code": "00A",
            "rule": "must_have",
        },
    ]
    market.save_config()
    models, attributes = gen.models(), gen.attributes()
    catalog = {INPUTS["models"]: models, INPUTS["features"]: gen.features(), INPUTS["attributes"]: attributes}
    for part in range(parts):
        fixed = {INPUTS["dealers"]: gen.dealers(part), INPUTS["candidates"]: gen.candidates()}
        inventory = pa.concat_tables(gen.vehicles(gen.n_vehicles // 10) for _ in range(10))
        for day in DAYS:
            dealer_stats, national_stats = take_rates(inventory, models, attributes)
            shared = {} if part else catalog | {NATIONAL_STATS: national_stats}
            for asset, rows in (shared | fixed | {INPUTS["inventory"]: inventory, DEALER_STATS: dealer_stats}).items():
                market.append(asset, day, rows)
            inventory = pa.concat_tables([inventory.slice(gen.n_vehicles // 50), gen.vehicles(gen.n_vehicles // 50)])
    return market


if __name__ == "__main__":
    folder, size, seed = sys.argv[1:] + [None, "small", "1"][len(sys.argv) - 1 :]
    print(make_market(folder, SIZES[size], int(seed)).path)
