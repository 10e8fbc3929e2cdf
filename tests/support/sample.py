"""One day of a market that is small enough to work out by hand.

Both checks pass: m1 has 12 candidates against a floor of 10, and m2 has 6 against 5. `EXPECTED_RULES` lists its rules.
"""

import datetime as dt
from typing import Any

import pyarrow as pa

Rows = list[dict[str, Any]]

DAY = dt.date(2026, 3, 10)

MODELS = "consolidated/models"
DEALERS = "consolidated/dealers"
INVENTORY = "consolidated/inventory"
FEATURES = "consolidated/features"
ATTRIBUTES = "attributes/features"
CANDIDATES = "output/candidates_output"
DEALER_STATS = "attribute_stats/country_by_dealer_base_model"
NATIONAL_STATS = "attribute_stats/country_by_country_base_model"
RULES = "acceptance/dealer_rules"
HISTORY = "checks/coverage_history"

# Every other column of the sample is a string.
TYPES = {
    "model_year": pa.int32(),
    "code_guides_exists": pa.bool_(),
    "feature_catalog_exists": pa.bool_(),
    "feature_ids": pa.list_(pa.string()),
    "dc_active_first_seen": pa.date32(),
    "sales_hl90_take_rate": pa.float64(),
    "nobs": pa.float64(),
}


def model(model_id: str | None, base: str | None = "b1", year: int | None = 2026, **more: Any) -> dict[str, Any]:
    row = {"model_id": model_id, "base_model_id": base, "model_year": year, "model_code": "DT", "trim_identifier": base}
    return row | {"code_guides_exists": True, "feature_catalog_exists": True} | more


def vehicles(count: int, dealer: str | None, model_id: str | None, features: list[str] | None, **more: Any) -> Rows:
    """`count` inventory rows, with VINs that no call with other arguments repeats."""
    row = {"dealer_id": dealer, "model_id": model_id, "feature_ids": features, "dc_active_first_seen": DAY}
    return [{"vin": f"{dealer}-{model_id}-{features}-{n}"} | row | more for n in range(count)]


def features(model_id: str, **codes: str | None) -> Rows:
    return [{"model_id": model_id, "feature_id": key, "option_code": code} for key, code in codes.items()]


def offers(model_id: str, attribute_type: str | None, *codes: str | None) -> Rows:
    return [{"model_id": model_id, "attribute_type": attribute_type, "attribute_code": code} for code in codes]


def candidates(**counts: int) -> Rows:
    return [{"model_id": model_id} for model_id, count in counts.items() for _ in range(count)]


def national(base: str, attribute_type: str, **rates: float | None) -> Rows:
    row = {"base_model_id": base, "attribute_type": attribute_type}
    return [row | {"attribute_code": code, "sales_hl90_take_rate": rate} for code, rate in rates.items()]


def stats(dealer: str | None, base: str, attribute_type: str, nobs: float | None, **rates: float | None) -> Rows:
    return [{"dealer_id": dealer} | row | {"nobs": nobs} for row in national(base, attribute_type, **rates)]


SAMPLE: dict[str, Rows] = {
    MODELS: [model("m1", trim_identifier="LARAMIE"), model("m2", "b2", model_code="JL", trim_identifier="SPORT")],
    DEALERS: [
        {"dealer_id": "d1", "dealer_code": "44394", "region": "north"},
        {"dealer_id": "d2", "dealer_code": "01007", "region": "north"},
        {"dealer_id": "d3", "dealer_code": "55555", "region": "south"},
    ],
    INVENTORY: vehicles(4, "d1", "m1", ["f1", "f2"])
    + vehicles(6, "d1", "m1", ["f1"])
    + vehicles(1, "d2", "m1", ["f1", "f3"])
    + vehicles(6, "d2", "m1", ["f2", "f3"])
    + vehicles(3, "d2", "m1", ["f3"])
    + vehicles(10, "d1", "m2", ["f4"]),
    FEATURES: features("m1", f1="AAA", f2="BBB", f3="CCC") + features("m2", f4="DDD"),
    ATTRIBUTES: offers("m1", "PAINT_COLOR", "RED", "BLUE")
    + offers("m1", "TRANSMISSION_TYPE", "AUTO", "MANUAL")
    + offers("m1", "PACKAGE", "TOW", "TECH", "SNOW")
    + offers("m2", "PAINT_COLOR", "RED"),
    CANDIDATES: candidates(m1=12, m2=6),
    DEALER_STATS: stats("d1", "b1", "PAINT_COLOR", 20, RED=0.95)
    + stats("d1", "b1", "TRANSMISSION_TYPE", 20, AUTO=0.5, MANUAL=0.5),
    NATIONAL_STATS: national("b1", "PAINT_COLOR", RED=0.6, BLUE=0.4)
    + national("b1", "TRANSMISSION_TYPE", AUTO=0.7, MANUAL=0.3),
}

EXPECTED_RULES = {
    ("d1", "b1", "PAINT_COLOR", "RED"): "must_have",
    ("d1", "b1", "PAINT_COLOR", "BLUE"): "must_not_have",
    ("d1", "b1", "OPTION_CODE", "AAA"): "must_have",
    ("d1", "b1", "OPTION_CODE", "CCC"): "must_not_have",
    ("d1", "b2", "OPTION_CODE", "DDD"): "must_have",
    ("d2", "b1", "OPTION_CODE", "AAA"): "must_not_have",
    ("d2", "b1", "OPTION_CODE", "BBB"): "must_have",
    ("d2", "b1", "OPTION_CODE", "CCC"): "must_have",
}


def to_arrow(asset: str, rows: Rows) -> pa.Table:
    """Columns that the sample has keep its types; those of others are inferred."""
    known = SAMPLE.get(asset, [{}])[0]
    names = dict.fromkeys(name for row in rows or [known] for name in row)
    types = {name: TYPES.get(name, pa.string()) for name in known}
    return pa.table({name: pa.array([row.get(name) for row in rows], types.get(name)) for name in names})
