"""Churn by cause, in the what-if and in the report."""

from datetime import timedelta

import pytest
from on_call.page import Page
from support.sample import DAY, FEATURES, INVENTORY, SAMPLE, features, vehicles

SECOND, THIRD, FOURTH = (DAY + timedelta(days=days) for days in (1, 2, 3))
UNUSUAL = "--allow-unusual-inputs"
# Drops d2's must-have of BBB, which 6 of its 10 vehicles carry.
STRICTER = "--set=dealer-rules.oc_must_have_threshold=0.9"

# Against the sample:
#   observations  d1 has 9 of m2, and loses DDD
#   rate          d1 gains BBB; d2's AAA flips, and it gains the new EEE and FFF
#   eligibility   d1 gains must-not-haves of EEE and FFF
MOVED = {
    FEATURES: SAMPLE[FEATURES] + features("m1", f5="EEE", f6="FFF"),
    INVENTORY: vehicles(10, "d1", "m1", ["f1", "f2"])
    + vehicles(10, "d2", "m1", ["f1", "f2", "f3", "f5", "f6"])
    + vehicles(9, "d1", "m2", ["f4"]),
}


def causes(observations=0, rate=0, eligibility=0, settings=0):
    return {"observations": observations, "rate": rate, "eligibility": eligibility, "settings": settings}


@pytest.fixture(scope="module")
def nights(sample_market, tmp_path_factory):
    """The sample, the moved day, the sample again, and the sample under a stricter threshold."""
    market = sample_market.fork(tmp_path_factory.mktemp("causes"))
    for asset, rows in (SAMPLE | MOVED).items():
        market.write(asset, rows, SECOND)
    market.fill(THIRD).fill(FOURTH)
    for day in (DAY, SECOND, THIRD):
        market.run("dealer-rules", UNUSUAL, day=day).expect()
    market.run("dealer-rules", STRICTER, day=FOURTH).expect()
    return market


def what_if(market, day, against, *args, **options):
    return market.run("dealer-rules", "--dry-run", UNUSUAL, f"--against={against}", *args, day=day, **options).expect()


@pytest.mark.parametrize(("day", "against", "churn"), [(SECOND, DAY, [5, 1, 1]), (DAY, SECOND, [1, 1, 5])])
def test_each_change_has_one_cause_in_either_direction(nights, day, against, churn):
    changes = what_if(nights, day, against).json["changes"]
    assert [changes[kind] for kind in ("added", "flipped", "dropped")] == churn
    assert changes["causes"] == causes(observations=1, rate=4, eligibility=2)


def test_people_see_the_causes_that_have_a_count(nights):
    assert "too few observations 1, the rate 4, eligibility 2\n" in what_if(nights, SECOND, DAY, json=False).stdout
    assert what_if(nights, THIRD, DAY).json["changes"]["causes"] == causes()
    assert "by cause" not in what_if(nights, THIRD, DAY, json=False).stdout


def test_a_change_of_settings_takes_all_the_blame(nights):
    assert what_if(nights, DAY, DAY, STRICTER).json["changes"]["causes"] == causes(settings=1)
    # Every must-have of the second day is at 100%, so here the threshold itself changes nothing.
    assert what_if(nights, SECOND, DAY, STRICTER).json["changes"]["causes"] == causes(settings=7)


def test_the_report_gives_each_days_causes(nights, tmp_path):
    report = nights.run("report", "--output", tmp_path / "page.html", day=FOURTH).expect().json
    moved = causes(observations=1, rate=4, eligibility=2)
    assert [day["causes"] for day in report["rules"]] == [None, moved, moved, causes(settings=1)]
    page = Page(tmp_path / "page.html")
    assert "Why rules came and went" in page.text
    assert f"<td>{SECOND}</td><td>1</td><td>4</td><td>2</td><td>0</td>" in page.source
