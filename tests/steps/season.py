"""Six nights of the sample's catalog with a stock that turns over fast, and its option-code rules counted naively.

Each pair has 5 to 13 vehicles a night, so rules come and go as it crosses `nobs_min`.
"""

import random
from collections import defaultdict
from functools import cache

from audit.nights import day
from audit.site import write_nights
from support.market import Market
from support.sample import FEATURES, INVENTORY, MODELS, SAMPLE, Rows, vehicles

NIGHTS = range(6)
BASES = {row["model_id"]: row["base_model_id"] for row in SAMPLE[MODELS]}
# How likely a pair's vehicle is to carry each feature.
TASTES = {
    ("d1", "m1"): {"f1": 0.9, "f2": 0.55, "f3": 0.1},
    ("d2", "m1"): {"f1": 0.2, "f2": 0.7, "f3": 0.9},
    ("d3", "m1"): {"f1": 0.6, "f2": 0.1, "f3": 0.3},
    ("d1", "m2"): {"f4": 0.8},
    ("d2", "m2"): {"f4": 0.15},
}


@cache
def stock(night: int) -> Rows:
    """The rows are shared, so change copies."""
    chance, rows = random.Random(night), []
    for (dealer, model_id), taste in TASTES.items():
        earlier = stock(night - 1) if night else []
        own = [row for row in earlier if (row["dealer_id"], row["model_id"]) == (dealer, model_id)][-4:]
        for number in range(len(own), chance.randint(5, 13)):
            build = [feature for feature, odds in taste.items() if chance.random() < odds]
            own += vehicles(1, dealer, model_id, build, vin=f"{dealer}-{model_id}-{night}-{number}")
        rows += own
    return rows


def with_season(market: Market) -> Market:
    for asset, rows in SAMPLE.items():
        write_nights(market, asset, {night: stock(night) if asset == INVENTORY else rows for night in NIGHTS})
    return market


def window(night: int, days: int) -> Rows:
    """The rows of so many nights, up to `night`."""
    return [row for other in NIGHTS if night - days < other <= night for row in stock(other)]


def builds(rows: Rows, catalog: Rows = SAMPLE[FEATURES]) -> dict[tuple, set[str]]:
    """Each vehicle's codes, by dealer, base model and VIN. A row with no VIN is a vehicle of its own."""
    codes, found = {(row["model_id"], row["feature_id"]): row["option_code"] for row in catalog}, defaultdict(set)
    for number, row in enumerate(rows):
        carried = {codes.get((row["model_id"], feature)) for feature in row["feature_ids"]} - {None}
        found[row["dealer_id"], BASES[row["model_id"]], row["vin"] or number] |= carried
    return found


def option_rules(rows: Rows, catalog: Rows = SAMPLE[FEATURES], nobs_min: int = 10) -> dict[tuple, tuple]:
    """The verdict, rate and count of each (dealer, base model, code) that has a rule."""
    pairs, eligible, rules = defaultdict(list), defaultdict(set), {}
    for (dealer, base, _), codes in builds(rows, catalog).items():
        pairs[dealer, base].append(codes)
        eligible[base] |= codes
    for (dealer, base), own in pairs.items():
        for code in eligible[base] if len(own) >= nobs_min else ():
            if not 0.2 < (rate := sum(code in codes for codes in own) / len(own)) < 0.6:
                rules[dealer, base, code] = ("must_have" if rate >= 0.6 else "must_not_have", rate, len(own))
    return rules


def stored_option_rules(market: Market, night: int) -> dict[tuple, tuple]:
    """The rules table's, in the form of `option_rules`."""
    return {
        (row["dealer_id"], row["base_model_id"], row["attribute_code"]): (row["rule"], row["demand_rate"], row["nobs"])
        for row in market.rules(day(night))
        if row["attribute_type"] == "OPTION_CODE"
    }
