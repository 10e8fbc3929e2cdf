"""`backtest` says how many arrivals had a rule, and scores several values of a setting side by side."""

from itertools import pairwise

import pytest
from audit.nights import day
from steps.season import builds, option_rules, window, with_season

SCORED, LATER = 2, (3, 4, 5)


@pytest.fixture(scope="module")
def season(sample_market, tmp_path_factory):
    return with_season(sample_market.fork(tmp_path_factory.mktemp("compare")))


def expected(lookback_days=1, nobs_min=10, later=LATER):
    nights = [option_rules(window(night, lookback_days), nobs_min=nobs_min) for night in (SCORED, *later)]
    nights = [{cell: rule for cell, (rule, _, _) in rules.items()} for rules in nights]
    known = builds(window(SCORED, lookback_days))
    arrivals = [(key[:2], codes) for key, codes in builds(window(later[-1], len(later))).items() if key not in known]
    found = {
        "vehicles": len(arrivals),
        "covered": sum(pair in {cell[:2] for cell in nights[0]} for pair, _ in arrivals),
        "changed": sum(old.get(cell) != new.get(cell) for old, new in pairwise(nights) for cell in old | new),
        "cells": sum(len(old | new) for old, new in pairwise(nights)),
    }
    for verdict in ("must_have", "must_not_have"):
        cells = [cell for cell, rule in nights[0].items() if rule == verdict]
        carried = [cell[2] in codes for cell in cells for pair, codes in arrivals if pair == cell[:2]]
        found[verdict] = carried.count(verdict == "must_have"), len(carried)
    return found


def figures(row):
    scores = {verdict: (row[verdict]["hits"], row[verdict]["trials"]) for verdict in ("must_have", "must_not_have")}
    return {key: row[key] for key in ("vehicles", "covered", "changed", "cells")} | scores


def test_an_arrival_is_covered_when_its_pair_has_a_rule(season):
    found, right = season.run("backtest", day=day(SCORED)).expect().json, expected()
    assert 0 < right["covered"] < right["vehicles"]
    assert (found["vehicles"], found["covered"]) == (right["vehicles"], right["covered"])


@pytest.mark.parametrize(("setting", "values"), [("lookback_days", [3, 1, 2]), ("nobs_min", [5, 10, 99])])
def test_each_value_has_its_coverage_hits_and_churn(season, setting, values):
    before, right = season.footprint(), [expected(**{setting: value}) for value in values]
    assert len({str(row) for row in right}) == len(values)
    found = season.run("backtest", f"--compare={setting}={','.join(map(str, values))}", day=day(SCORED)).expect().json
    assert (found["setting"], found["until"], found["days_read"]) == (setting, str(day(5)), 3)
    assert [row["value"] for row in found["values"]] == list(map(str, values))
    assert [figures(row) for row in found["values"]] == right
    assert season.footprint() == before


def test_a_compared_value_wins_over_set_and_other_flags_still_hold(season):
    flags = ["--set=dealer-rules.nobs_min=99", "--set=dealer-rules.lookback_days=2", f"--until={day(4)}"]
    found = season.run("backtest", "--compare=dealer-rules.nobs_min=12", *flags, day=day(SCORED)).expect().json
    assert [figures(row) for row in found["values"]] == [expected(lookback_days=2, nobs_min=12, later=(3, 4))]


def test_people_see_a_row_of_percentages_for_each_value(season):
    text = season.run("backtest", "--compare=lookback_days=1,3", day=day(SCORED), json=False).expect().stdout
    rows = {words[0]: words[1:] for words in map(str.split, text.splitlines()) if words}
    for days in (1, 3):
        right, (vehicles, *shown) = expected(lookback_days=days), rows[str(days)]
        shares = [(right["covered"], right["vehicles"]), right["must_have"], right["must_not_have"]]
        shares = [100 * part / whole for part, whole in [*shares, (right["changed"], right["cells"])]]
        assert int(vehicles) == right["vehicles"]
        assert [float(share.removesuffix("%")) for share in shown] == pytest.approx(shares, abs=0.5)


@pytest.mark.parametrize(
    ("args", "word"),
    [
        (["--compare=lookback_days"], "SETTING=VALUE"),
        (["--compare=lookback_dys=1,2"], "lookback_dys"),
        (["--compare=lookback_days=1,0"], "lookback_days"),
        (["--compare=nobs_min=5", "--candidates"], "--candidates"),
    ],
)
def test_a_bad_comparison_is_named(season, args, word):
    season.run("backtest", *args, day=day(SCORED)).expect(2, word)
