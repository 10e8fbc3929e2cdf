"""Seeded nights on which rules change and dealers lock, unlock, leave and return, against the model."""

import datetime as dt
import itertools
import random
from collections import Counter

import pytest
from support.sample import DAY, DEALERS, INVENTORY, MODELS, SAMPLE, vehicles
from sync.model import COUNTS, MUST, MUST_NOT, document, fields, key, locked, scope
from sync.stage import counts, write_rules

NIGHTS = 8
CODES = {f"d{n}": f"0{n}000" for n in range(6)}
MODEL_KEYS = {"b1": "DT_LARAMIE", "b2": "JL_SPORT"}
CELLS = list(itertools.product(CODES, MODEL_KEYS, ["OPTION_CODE", "PAINT_COLOR"], "ABCDE"))


def key_of(cell):
    dealer, base, attribute_type, code = cell
    return (CODES[dealer], MODEL_KEYS[base], attribute_type, code)


def meddle(stage, chance):
    """A day in the life of the collection."""
    present = stage.documents()
    for at in chance.sample(sorted(present), len(present) // 4):
        edit = chance.choice(
            [
                {"$set": {"isDealerSet": not locked(present[at])}},
                {"$set": {"isDealerSet": True, "rule": chance.choice([MUST, MUST_NOT, "neutral"])}},
                {"$set": {"note": chance.random()}},
                {"$unset": {chance.choice(["sync_batch_id", "isDealerSet", "rule"]): ""}},
            ]
        )
        stage.collection.update_one(fields(at), edit)
    legacy = ["sync_owner", "sync_batch_id", "isDealerSet"]
    strays = {
        at: document(at, chance.choice([MUST, MUST_NOT]), without=legacy[: chance.randint(1, 3)])
        for at in [*map(key_of, chance.sample(CELLS, 8)), key("unlisted", chance.choice("ABC"))]
    }
    foreign = key(chance.choice(list(CODES.values())), chance.choice("XYZ"))
    strays[foreign] = document(foreign, sync_owner="stellantis/ca")
    stage.seed(stray for at, stray in strays.items() if at not in present)


@pytest.mark.parametrize("active_only", [True, False], ids=["active dealers", "all dealers"])
def test_random_nights_match_the_model(stage, version, active_only):
    chance = random.Random(f"{version} {active_only}")
    market = stage.market
    # The models never change, so one copy serves every night.
    market.config["tables"] = {MODELS: {"partition_column": None}}
    if not active_only:
        del stage.settings["active_dealers_column"]
    rules, totals = {}, Counter()
    for night in range(NIGHTS):
        day = DAY + dt.timedelta(days=night)
        rules |= {cell: chance.choice([MUST, MUST_NOT, None]) for cell in chance.sample(CELLS, 50)}
        present = chance.sample(sorted(CODES), chance.randint(3, 6))
        listed = CODES if active_only else present
        market.write(DEALERS, [SAMPLE[DEALERS][0] | {"dealer_id": d, "dealer_code": CODES[d]} for d in listed], day)
        if active_only:
            stock = [vehicles(1, d, "m1", [], dc_active_first_seen=day if d in present else None)[0] for d in CODES]
            market.write(INVENTORY, stock, day)
        tonight = {cell: rule for cell, rule in rules.items() if rule and cell[0] in listed}
        write_rules(market, tonight, day)
        meddle(stage, chance)

        stage.settings["restamp_unchanged"] = chance.random() < 0.5
        wanted = {key_of(c): rule for c, rule in tonight.items() if c[0] in present and c[2] == "OPTION_CODE"}
        in_scope = scope({CODES[dealer] for dealer in present}, or_stamped=not active_only)
        # Half of the dealers may go in one night.
        totals.update(counts(stage.sync("--allow-unusual-inputs", day=day, wanted=wanted, in_scope=in_scope)))
    assert all(totals[count] > 0 for count in COUNTS), totals
