"""`backtest --candidates` counts the later arrivals whose option codes some candidate had."""

import random

import pytest
from audit.nights import day
from audit.site import write_nights
from support.sample import ATTRIBUTES, CANDIDATES, FEATURES, INVENTORY, MODELS, features, model, offers, vehicles

# Each model's candidates and paints. They lie on both sides of the bands' edges, at 2, 5 and 20 candidates a paint.
SIZES = {"none": (0, 2), "a": (5, 3), "b": (6, 3), "c": (9, 2), "d": (10, 2), "e": (39, 2), "f": (40, 2)}
# The last two features stand for one code.
CODES = {f"f{n}": f"C{min(n, 7)}" for n in range(9)}
COUNTS = ("arrivals", "exact", "within_one", "within_two")


def some_builds(seed, count):
    chance = random.Random(seed)
    return [[feature for feature in CODES if chance.random() < 0.4] for _ in range(count)]


OFFERED = {name: some_builds(f"offered {name}", count) for name, (count, _) in SIZES.items()}
ARRIVED = {night: {name: some_builds(f"{night} {name}", 12) for name in SIZES} for night in (0, 1, 3)}


def taken_in(night):
    return [
        vehicles(1, "d1", name, build, vin=f"{night}-{name}-{number}")[0]
        for name, builds in ARRIVED[night].items()
        for number, build in enumerate(builds)
    ]


def matches(names, nights=(1, 3)):
    def distance(one, other):
        return len({CODES[feature] for feature in one} ^ {CODES[feature] for feature in other})

    arrivals = [(name, build) for name in names for night in nights for build in ARRIVED[night][name]]
    nearest = [min((distance(build, other) for other in OFFERED[name]), default=99) for name, build in arrivals]
    return [len(nearest), *(sum(codes <= most for codes in nearest) for most in (0, 1, 2))]


def counts(row):
    return [row[key] for key in COUNTS]


@pytest.fixture(scope="module")
def later(sample_market, tmp_path_factory):
    """Only the inventory has later days. `unsold` has no arrival, and `plain` has no choice axis."""
    market = sample_market.fork(tmp_path_factory.mktemp("candidates"))
    paints = {name: width for name, (_, width) in SIZES.items()} | {"unsold": 2, "plain": 0}
    market.write(MODELS, [model(name, name) for name in paints])
    market.write(FEATURES, [row for name in paints for row in features(name, **CODES)])
    market.write(ATTRIBUTES, [row for name in paints for row in offers(name, "PAINT_COLOR", *"XYZ"[: paints[name]])])
    market.drop(CANDIDATES)
    market.write(CANDIDATES, [{"model_id": name, "feature_ids": build} for name in SIZES for build in OFFERED[name]])
    traded = [row | {"dealer_id": "d2"} for row in taken_in(0)[::2]]
    uncounted = vehicles(1, "d1", "f", ["f1"], vin=None) + vehicles(1, "d1", "f", None) + vehicles(1, "d1", "plain", [])
    nights = {0: taken_in(0), 1: taken_in(0) + taken_in(1) * 2, 3: traded + taken_in(1) + taken_in(3) + uncounted}
    write_nights(market, INVENTORY, nights)
    return market


@pytest.fixture(scope="module")
def found(later):
    before = later.footprint()
    found = later.run("backtest", "--candidates").expect().json
    assert later.footprint() == before
    return found


def test_each_new_vin_is_held_against_its_own_models_candidates(found):
    arrivals, exact, within_one, within_two = matches(SIZES)
    assert 0 < exact < within_one < within_two < arrivals
    assert (counts(found), found["models"]) == (matches(SIZES), len(SIZES))
    assert (found["until"], found["days_read"]) == (str(day(3)), 2)
    assert {row["model_id"]: (row["candidates"], row["widest_axis"], counts(row)) for row in found["by_model"]} == {
        name: (*size, matches([name])) for name, size in SIZES.items()
    }


def test_models_are_banded_by_candidates_for_each_value_of_their_widest_axis(found):
    bands = {(0, 2): ["none", "a"], (2, 5): ["b", "c"], (5, 20): ["d", "e"], (20, None): ["f"]}
    assert [((row["from"], row["below"]), row["models"], counts(row)) for row in found["bands"]] == [
        (band, len(names), matches(names)) for band, names in bands.items()
    ]


def test_each_factor_has_the_models_that_would_pass_it(found):
    passing = {1: "abcdef", 2: "bcdef", 3: "cdef", 5: "def", 10: "ef", 20: "f"}
    assert [(row["from"], row["models"], counts(row)) for row in found["by_factor"]] == [
        (factor, len(names), matches(names)) for factor, names in passing.items()
    ]


def test_until_leaves_out_later_arrivals(later):
    found = later.run("backtest", "--candidates", f"--until={day(2)}").expect().json
    assert (counts(found), found["days_read"]) == (matches(SIZES, nights=[1]), 1)


def test_people_see_each_bands_shares_beside_its_counts(later):
    lines = later.run("backtest", "--candidates", json=False).expect().stdout.splitlines()
    (line,) = (line for line in lines if line.strip().startswith("5 to under 20"))
    arrivals, *matched = matches("de")
    shown = [float(word.removesuffix("%")) for word in line.split()[4:]]
    assert shown == pytest.approx([2, arrivals, *(100 * count / arrivals for count in matched)], abs=0.5)


def test_candidates_without_builds_cannot_be_scored(market):
    market.write(INVENTORY, vehicles(1, "d1", "m1", ["f1"], vin="new"), day(1))
    market.run("backtest", "--candidates").expect(2, "feature_ids", "candidates_output")


def test_a_day_with_nothing_after_it_is_late_input(later):
    later.run("backtest", "--candidates", day=day(3)).expect(5, "inventory")
