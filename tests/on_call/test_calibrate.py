"""`calibrate` finds the largest factor that past days would have passed."""

from datetime import timedelta

import pytest
from support.market import Market
from support.sample import ATTRIBUTES, CANDIDATES, DAY, HISTORY, INVENTORY, MODELS, SAMPLE, candidates, model, offers

LATER = DAY + timedelta(2)


@pytest.fixture(scope="module")
def two_days(sample_market, tmp_path_factory):
    """Both models have 6 candidates a value on the first day. Two days later m1 has 8 for 3 paints."""
    market = sample_market.fork(tmp_path_factory.mktemp("calibrate")).fill(LATER)
    market.write(ATTRIBUTES, SAMPLE[ATTRIBUTES] + offers("m1", "PAINT_COLOR", "GREEN"), LATER)
    market.write(CANDIDATES, candidates(m1=8, m2=6), LATER)
    return market


def test_the_tightest_day_binds_and_the_factor_is_rounded_down(two_days):
    found = two_days.run("calibrate", day=LATER).expect().json
    assert (found["largest_passing_factor"], found["days_read"]) == (2.6666, 2)
    expected = {"market": "stellantis/us", "partition": str(LATER), "model_id": "m1", "candidates": 8, "widest_axis": 3}
    assert expected.items() <= found["binding"].items()
    assert "2.6666" in two_days.run("calibrate", day=LATER, json=False).expect().stdout
    assert not two_days.exists(HISTORY)


@pytest.mark.parametrize(("factor", "passed"), [("2.6666", True), ("2.6667", False)])
def test_the_check_turns_red_just_above_that_factor(two_days, factor, passed):
    setting = f"--set=coverage-check.candidate_coverage_factor={factor}"
    assert two_days.run("coverage-check", "--dry-run", setting, day=LATER).json["checks"][1]["passed"] is passed


def test_days_outside_the_range_do_not_count(two_days):
    found = two_days.run("calibrate", f"--from={DAY}", f"--to={DAY + timedelta(1)}").expect().json
    assert (found["largest_passing_factor"], found["days_read"]) == (6, 1)


def test_the_answer_is_dated_by_the_last_day_of_the_range(two_days):
    args, today = ["calibrate", f"--to={LATER}"], LATER + timedelta(40)
    assert two_days.run(*args, day=today).expect().json["partition"] == str(LATER)
    text = two_days.run(*args, day=today, json=False).expect().stdout
    assert text.split()[:3] == ["calibrate", "stellantis/us", str(LATER)] and str(today) not in text


def test_the_distribution_has_each_model_once_on_its_worst_day(market):
    # Model n has two paints, and n candidates on one of the days. Model 0 fails at any factor, and is left out.
    names = {f"m{n}": n for n in range(31)}
    for parity, day in enumerate((DAY, LATER)):
        market.write(MODELS, [model(name) for name in names], day)
        market.write(ATTRIBUTES, [row for name in names for row in offers(name, "PAINT_COLOR", "RED", "BLUE")], day)
        counts = {name: n if n % 2 == parity else 3 * n for name, n in names.items()}
        market.write(CANDIDATES, candidates(**counts), day)
    market.write(INVENTORY, SAMPLE[INVENTORY], LATER)
    # By nearest rank, the percentiles of 30 models are the 2nd, 8th, 15th, 23rd and 29th.
    expected = [(5, 1), (25, 4), (50, 7.5), (75, 11.5), (95, 14.5)]
    found = market.run("calibrate", day=LATER).expect().json
    assert [(row["percentile"], row["factor"]) for row in found["distribution"]] == expected
    assert (found["largest_passing_factor"], found["days_read"]) == (0.5, 2)
    rows = [line.split() for line in market.run("calibrate", day=LATER, json=False).expect().stdout.splitlines()]
    assert all([f"{percentile}%", str(factor)] in rows for percentile, factor in expected)


def test_each_factor_lists_the_models_that_it_would_flag_once(two_days):
    found = two_days.run("calibrate", "--factors=2,6,6.5", day=LATER).expect().json["factors"]
    assert [(row["factor"], row["models_flagged"]) for row in found] == [(2, 0), (6, 1), (6.5, 2)]
    assert [sorted(model["model_id"] for model in row["models"]) for row in found] == [[], ["m1"], ["m1", "m2"]]


def test_the_tightest_of_several_markets_binds(two_days, tmp_path):
    other = Market(tmp_path)
    other.config["market"] = "ca"
    other.fill().write(CANDIDATES, candidates(m1=12, m2=2))
    configs = [f"--config={market.save()}" for market in (other, two_days)]
    found = two_days.run("calibrate", *configs, day=LATER).expect().json
    assert (found["largest_passing_factor"], found["days_read"]) == (2, 3)
    assert (found["binding"]["market"], found["binding"]["model_id"]) == ("stellantis/ca", "m2")


def test_models_that_no_factor_saves_or_that_are_out_of_scope_do_not_bind(market):
    market.write(MODELS, [*SAMPLE[MODELS], model("old", year=2020)])
    market.write(ATTRIBUTES, SAMPLE[ATTRIBUTES] + offers("old", "PAINT_COLOR", *"ABCDE"))
    market.write(CANDIDATES, candidates(m1=1, old=1))
    found = market.run("calibrate").expect().json
    assert (found["largest_passing_factor"], found["failing_at_any_factor"]) == (0.5, 1)
    assert sorted(row["model_id"] for row in found["fewer_candidates_than_axis"]) == ["m1", "m2"]


def test_a_range_with_no_data_or_the_wrong_way_round_is_refused(market):
    market.run("calibrate", "--from=2026-01-01", "--to=2026-01-03").expect(5, "2026-01-01")
    market.run("calibrate", "--from=2026-03-11", "--to=2026-03-10").expect(2, "--from")
