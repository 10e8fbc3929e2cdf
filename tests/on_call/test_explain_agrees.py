"""On random markets, `explain` says of any cell what `dealer-rules` stored."""

import random
from collections import defaultdict
from itertools import product

import pytest
from support import sample
from support.market import RULE_KEY, Market

DEALERS = [f"d{n}" for n in range(6)]
MODELS = {"m1": "b1", "m2": "b1", "m3": "b2"}
OPTIONS = ["AAA", "BBB", "CCC", "DDD", "NO_EEE"]
ATTRIBUTES = {"PAINT_COLOR": ["RED", "BLUE", "NO_PAINT"], "INTERIOR": ["CLOTH", "LEATHER"], "WHEEL": ["R17", "R20"]}
RATES = [0, 0.05, 0.06, 0.5, 0.92, 1, 1, None, float("nan")]
CELLS_OF_EACH_KIND = 3


def random_tables(rng):
    tables = defaultdict(list)
    tables[sample.DEALERS] = [{"dealer_id": name, "dealer_code": f"0{name[1:]}"} for name in DEALERS]
    for model, base in MODELS.items():
        tables[sample.MODELS].append(sample.model(model, base))
        tables[sample.FEATURES] += sample.features(model, **{f"f{code}": code for code in rng.sample(OPTIONS, 4)})
        for kind, codes in ATTRIBUTES.items():
            tables[sample.ATTRIBUTES] += sample.offers(model, kind, *rng.sample(codes, 2))
        for dealer in DEALERS:
            taste = {f"f{code}": rng.choice([0, 0, 0.4, 1]) for code in OPTIONS}
            for _ in range(rng.choice([0, 2, 8])):
                build = [name for name, share in taste.items() if rng.random() < share] if rng.random() < 0.9 else None
                vin = rng.choice([None, *"ABCDEFGHJKLM"])
                tables[sample.INVENTORY] += sample.vehicles(1, dealer, model, build, vin=vin)
    for base, (kind, codes) in product(("b1", "b2"), ATTRIBUTES.items()):
        tables[sample.NATIONAL_STATS] += sample.national(base, kind, **{c: rng.choice(RATES[:-1]) for c in codes})
        for dealer in rng.sample(DEALERS, 4):
            rates = {code: rng.choice(RATES) for code in rng.sample(codes, 2)}
            tables[sample.DEALER_STATS] += sample.stats(dealer, base, kind, rng.choice([3, 4, 30, None]), **rates)
    return tables


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_explain_agrees_with_the_stored_rules(tmp_path, seed):
    rng, market = random.Random(seed), Market(tmp_path)
    for asset, rows in random_tables(rng).items():
        market.write(asset, rows)
    market.inference |= {"nobs_min": 4, "min_national_dealers": seed}
    market.inference["overrides"] = [
        {"dealer_filter": {"dealer_id": rng.sample(DEALERS, 2)}, "attribute_type": kind, "attribute_code": code}
        | {"rule": rng.choice(["must_have", "must_not_have"])}
        for kind, code in (("OPTION_CODE", rng.choice(OPTIONS[:4])), ("WHEEL", "R20"))
    ]
    market.run("dealer-rules").expect()
    stored = {tuple(row[name] for name in RULE_KEY): row for row in market.rules()}

    codes = [(kind, code) for kind, codes in (ATTRIBUTES | {"OPTION_CODE": OPTIONS}).items() for code in codes]
    kinds = defaultdict(list)
    for dealer, base, (kind, code) in product(DEALERS, ("b1", "b2"), codes):
        row = stored.get((dealer, base, kind, code), {})
        outcome = row["rule"] if row.get("source") == "inferred" else row.get("source")
        kinds[kind == "OPTION_CODE", outcome].append((dealer, base, kind, code))
    assert len(kinds) == 8, "both paths must have each rule, an override and no rule"

    for (_, outcome), cells in kinds.items():
        # There are more ways to have no rule than to have one.
        for cell in rng.sample(cells, min(len(cells), CELLS_OF_EACH_KIND * (1 if outcome else 3))):
            flags = [f"--{flag}={value}" for flag, value in zip(("dealer", "model", "type", "code"), cell, strict=True)]
            found, row = market.run("explain", *flags).expect().json, stored.get(cell, {})
            keys = ["rule", "source"] + ["demand_rate", "nobs"] * (row.get("source") == "inferred")
            assert {key: found[key] for key in keys} == {key: row.get(key) for key in keys}, cell
