"""`backtest` scores a day's option-code rules on the vehicles that arrived afterwards."""

from datetime import timedelta

import pytest
from support.sample import DAY, INVENTORY, RULES, SAMPLE, vehicles

SECOND, THIRD = DAY + timedelta(1), DAY + timedelta(3)

# Each rule that the arrivals put on trial: (rate, trials, hits, the chance of a hit at the day's national rate).
# Of 20 vehicles of b1, 11 carry AAA, 10 BBB and 10 CCC. No vehicle arrives for d1's must-have on b2.
SCORED = {
    "must_have": {"d1 AAA": (1, 4, 3, 0.55), "d2 BBB": (0.6, 2, 1, 0.5), "d2 CCC": (1, 2, 2, 0.5)},
    "must_not_have": {"d1 CCC": (0, 4, 3, 0.5), "d2 AAA": (0.1, 2, 1, 0.45)},
}


def arrivals(dealer, *builds):
    return [vehicles(1, dealer, "m1", build, vin=f"new-{dealer}-{n}")[0] for n, build in enumerate(builds)]


@pytest.fixture(scope="module")
def later(sample_market, tmp_path_factory):
    market = sample_market.fork(tmp_path_factory.mktemp("backtest")).fill(SECOND).fill(THIRD)
    at_d1 = arrivals("d1", ["f1"], ["f1"], ["f1"], ["f3"])
    # One vehicle on two rows, one with no VIN, and one whose build is unknown.
    at_d2 = arrivals("d2", ["f1", "f2"], ["f3"], None) + arrivals("d2", ["f3"])
    at_d2 += vehicles(1, "d2", "m1", ["f1"], vin=None)
    market.write(INVENTORY, SAMPLE[INVENTORY] + at_d1, SECOND)
    market.write(INVENTORY, SAMPLE[INVENTORY][5:] + at_d1[1:] + at_d2, THIRD)
    return market


@pytest.fixture(scope="module")
def scores(later):
    return later.run("backtest").expect().json


def assert_scores(found, rules):
    trials, hits = sum(rule[1] for rule in rules), sum(rule[2] for rule in rules)
    assert (found["rules"], found["trials"], found["hits"]) == (len(rules), trials, hits)
    rates = (hits / trials, sum(rule[1] * rule[3] for rule in rules) / trials) if trials else (None, None)
    assert (found["hit_rate"], found["national_rate"]) == pytest.approx(rates)


def test_each_new_vehicle_counts_once(later, scores):
    assert (scores["vehicles"], scores["days_read"]) == (6, 2)
    assert not later.exists(RULES)


@pytest.mark.parametrize("rule", SCORED)
def test_hits_stand_beside_what_the_national_rate_predicts(scores, rule):
    assert_scores(scores[rule]["overall"], list(SCORED[rule].values()))


@pytest.mark.parametrize(("rule", "sign"), [("must_have", 1), ("must_not_have", -1)])
def test_each_threshold_scores_the_rules_that_it_would_keep(scores, rule, sign):
    rows = scores[rule]["by_threshold"]
    assert len({row["rules"] for row in rows}) > 1
    for row in rows:
        assert_scores(row, [r for r in SCORED[rule].values() if sign * r[0] >= sign * row["threshold"]])


def test_rules_are_grouped_by_their_observation_count(market):
    # Forty more vehicles leave d1's rules as they are, on 50 observations, and AAA on 51 of 60 vehicles.
    stock = SAMPLE[INVENTORY] + vehicles(40, "d1", "m1", ["f1", "unknown"])
    market.write(INVENTORY, stock)
    market.fill(SECOND).write(INVENTORY, stock + arrivals("d1", ["f1"]) + arrivals("d2", ["f3"], ["f1"]), SECOND)
    rows = market.run("backtest").expect().json["must_have"]["by_nobs"]
    few, many = (row for row in rows if row["rules"])
    assert few["from"] <= 10 <= few["to"] < many["from"] <= 50
    assert_scores(few, [(0.6, 2, 0, 10 / 60), (1, 2, 1, 10 / 60)])
    assert_scores(many, [(1, 1, 1, 51 / 60)])


def test_a_vehicle_in_stock_is_not_new_when_its_build_becomes_known(market):
    market.write(INVENTORY, SAMPLE[INVENTORY] + arrivals("d1", None))
    market.fill(SECOND).write(INVENTORY, SAMPLE[INVENTORY] + arrivals("d1", ["f1"], ["f1"]), SECOND)
    assert market.run("backtest").expect().json["vehicles"] == 1


def test_until_leaves_out_later_arrivals(later):
    found = later.run("backtest", f"--until={SECOND}").expect().json
    assert (found["vehicles"], found["days_read"]) == (4, 1)
    assert_scores(found["must_have"]["overall"], [SCORED["must_have"]["d1 AAA"]])


def test_other_settings_are_scored_and_overrides_are_not(later):
    pin = "{dealer_filter: {dealer_id: d1}, attribute_type: OPTION_CODE, attribute_code: AAA, rule: must_have}"
    settings = ["--set=dealer-rules.oc_must_have_threshold=0.7", f"--set=dealer-rules.overrides=[{pin}]"]
    found = later.run("backtest", *settings).expect().json
    assert_scores(found["must_have"]["overall"], [SCORED["must_have"]["d2 CCC"]])


def test_people_see_both_rates_as_percentages(later):
    text = later.run("backtest", json=False).expect().stdout
    assert "75.0%" in text and "52.5%" in text


def test_a_day_with_nothing_after_it_is_late_input(market):
    market.run("backtest").expect(5, "inventory")
    market.run("backtest", f"--until={DAY}").expect(2, "--until")
