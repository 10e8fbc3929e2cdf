"""A seeded market that is large enough to audit, night by night, and the rules that its tables come to.

It has 40 dealers, 24 base models in three model years, and 6,000 vehicles, of which 3% turn over each night.
"""

import datetime as dt
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from support.sample import (
    ATTRIBUTES,
    CANDIDATES,
    DAY,
    DEALER_STATS,
    DEALERS,
    FEATURES,
    INVENTORY,
    MODELS,
    NATIONAL_STATS,
    Rows,
    candidates,
    features,
    model,
    national,
    offers,
    stats,
)
from sync.model import MUST, MUST_NOT, Wanted, key

Row = dict[str, Any]
Tables = Mapping[str, Rows]

VEHICLES, TURNOVER = 6000, 180
YEARS = (2025, 2026, 2027)
DEALER_IDS = [f"d{n:02}" for n in range(40)]
BASES = [f"b{n:02}" for n in range(24)]
CODES = [f"C{n:02}" for n in range(10)]
CHOICES = {"PAINT_COLOR": ["RED", "BLUE", "GREY", "WHITE", "BLACK"], "INTERIOR": ["CLOTH", "LEATHER"]}
# Five paints make every floor 25. These two fall short of it.
THIN, EMPTY = "b00-2026", "b01-2027"

_chance = random.Random("tastes")
# How likely a pair's vehicle is to carry each code.
TASTES = {
    (dealer, base): [_chance.choice([0.95, 0.95, 0.4, 0.03, 0.03]) for _ in CODES]
    for dealer in DEALER_IDS
    for base in _chance.sample(BASES, 8)
}


def day(night: int) -> dt.date:
    return DAY + dt.timedelta(night)


def catalog(year: int) -> dict[str, Rows]:
    """What a model year adds to the tables."""
    ids = {f"{base}-{year}": base for base in BASES}
    menus = CHOICES | {"PACKAGE": ["TOW", "TECH"]}
    return {
        MODELS: [model(name, base, year) for name, base in ids.items()],
        FEATURES: [row for name in ids for row in features(name, **{f"{name}/{code}": code for code in CODES})],
        ATTRIBUTES: [row for name in ids for kind, codes in menus.items() for row in offers(name, kind, *codes)],
        CANDIDATES: candidates(**{name: {THIN: 20, EMPTY: 0}.get(name, 26) for name in ids}),
    }


def take_rates(chance: random.Random, codes: list[str]) -> dict[str, float]:
    rates = chance.choice([[0.96, 0.04], [0.5, 0.46, 0.04] if len(codes) > 2 else [0.5, 0.5]])
    return dict.fromkeys(codes, 0.0) | dict(zip(chance.sample(codes, len(rates)), rates, strict=True))


@cache
def steady_tables() -> Tables:
    chance, tables = random.Random("rates"), defaultdict(list)
    for year in YEARS:
        for asset, rows in catalog(year).items():
            tables[asset] += rows
    tables[DEALERS] = [{"dealer_id": name, "dealer_code": f"440{name[1:]}", "region": "north"} for name in DEALER_IDS]
    for kind, codes in CHOICES.items():
        for dealer, base in TASTES:
            tables[DEALER_STATS] += stats(dealer, base, kind, 25, **take_rates(chance, codes))
        for base in BASES:
            tables[NATIONAL_STATS] += national(base, kind, **dict.fromkeys(codes, 1 / len(codes)))
    return dict(tables)


def arrivals(count: int, batch: str) -> Rows:
    chance, pairs, rows = random.Random(batch), list(TASTES), []
    for number in range(count):
        dealer, base = pair = chance.choice(pairs)
        name = f"{base}-{chance.choice(YEARS)}"
        build = [f"{name}/{code}" for code, odds in zip(CODES, TASTES[pair], strict=True) if chance.random() < odds]
        row = {"vin": f"V{batch}-{number}", "dealer_id": dealer, "model_id": name, "feature_ids": build}
        rows.append(row | {"dc_active_first_seen": DAY})
    return rows


@cache
def stock(night: int) -> Rows:
    if night == 0:
        return arrivals(VEHICLES, "0")
    return random.Random(night).sample(stock(night - 1), VEHICLES - TURNOVER) + arrivals(TURNOVER, str(night))


def tables(night: int) -> Tables:
    """A clean night. The rows are shared, so change copies."""
    return {**steady_tables(), INVENTORY: stock(night)}


def without(rows: Rows, share: float) -> Rows:
    """Loses a share of the rows, at random."""
    return random.Random("lost").sample(rows, len(rows) - round(share * len(rows)))


def spoiled(rows: Rows, share: float, column: str, change: Callable[[Any], Any]) -> Rows:
    """Changes a column in a share of the rows, at random."""
    chosen = set(random.Random("spoiled").sample(range(len(rows)), round(share * len(rows))))
    return [row | {column: change(row[column])} if n in chosen else row for n, row in enumerate(rows)]


def right_rules(night: Tables) -> dict[tuple, str]:
    """The rules at the usual thresholds, for tables in which every join finds its partner."""
    bases = {row["model_id"]: row["base_model_id"] for row in night[MODELS]}
    codes = {(row["model_id"], row["feature_id"]): row["option_code"] for row in night[FEATURES]}
    counted, carrying, eligible, rules = Counter(), Counter(), defaultdict(set), {}
    for row in night[INVENTORY]:
        pair = row["dealer_id"], bases[row["model_id"]]
        carried = {codes[row["model_id"], feature] for feature in row["feature_ids"]}
        counted[pair] += 1
        carrying.update((pair, code) for code in carried)
        eligible[pair[1]] |= carried
    for pair, count in counted.items():
        for code in eligible[pair[1]] if count >= 10 else ():
            if not 0.2 < (rate := carrying[pair, code] / count) < 0.6:
                rules[*pair, "OPTION_CODE", code] = MUST if rate >= 0.6 else MUST_NOT
    for row in night[DEALER_STATS]:
        if not 0.05 < (rate := row["sales_hl90_take_rate"]) < 0.92:
            cell = row["dealer_id"], row["base_model_id"], row["attribute_type"], row["attribute_code"]
            rules[cell] = MUST if rate >= 0.92 else MUST_NOT
    return rules


def right_documents(night: Tables) -> Wanted:
    cells = ((cell, rule) for cell, rule in right_rules(night).items() if cell[2] == "OPTION_CODE")
    return {key(f"440{dealer[1:]}", code, f"DT_{base}"): rule for (dealer, base, _, code), rule in cells}
