"""Manifests are read by field id and by the table's own metadata, whatever their names and headers say."""

import pytest
from lakes.layouts import AFTER, BEFORE, grade, old_rules, three_days
from lakes.shapes import CASES, no_partition_field_ids, reshape
from support.sample import CANDIDATES, DAY, RULES


@pytest.mark.parametrize("shape, version", CASES)
def test_reading(market, plain, shape, version):
    reshape(market, CANDIDATES, three_days(CANDIDATES), shape, version)
    assert grade(market) == plain["checks"]


# PyIceberg cannot read a spec without field ids, so Spark checks that one.
@pytest.mark.parametrize("shape, version", [case for case in CASES if no_partition_field_ids not in case])
def test_overwriting(market, plain, shape, version):
    market.config["deployment"] = "prod"
    reshape(market, RULES, old_rules(BEFORE, DAY, AFTER), shape, version)
    for _ in range(2):
        market.run("dealer-rules").expect(0)
    stored = {day: market.rules(day) for day in (BEFORE, DAY, AFTER)}
    assert stored[DAY] == [row | {"since": None, "site": None, "tags": None} for row in plain["rules"]]
    for day in (BEFORE, AFTER):
        kept = {"since": BEFORE, "site": {"floor": 1}, "tags": ["a"]}
        assert stored[day] == [row | kept for row in old_rules(day).to_pylist()]
