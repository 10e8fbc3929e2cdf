"""A predicate means what it means in DuckDB, or is refused."""

import random
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from audit.predicates import Judge, expression, truths, write_models
from support.sample import CANDIDATES, MODELS, candidates, model

SEEDS, EACH = range(4), 60

ORDINARY = [
    "discontinued IS NOT TRUE",
    "discontinued IS NOT FALSE AND b IS NOT TRUE",
    "discontinued IS TRUE OR b IS FALSE",
    "launch <= '2026-06-01'",
    "'2026-06-01' > launch",
    "launch BETWEEN '2026-03-10' AND '2026-06-01'",
    "launch NOT BETWEEN DATE '2026-03-10' AND DATE '2026-06-01'",
    "launch <= CURRENT_DATE",
    "launch > CURRENT_DATE - INTERVAL '30 days'",
    "seen < '2026-03-10 00:00:00'",
    "updated >= '2026-03-10'",
    "updated >= '2026-03-09 19:00:00-05:00'",
    "updated < TIMESTAMP '2026-03-10 00:00:00'",
    "updated <= CURRENT_DATE",
    "spec.year >= 2026",
    "spec.name IS NULL",
    "s NOT IN ('a', 'ab')",
    "i NOT IN (1, NULL)",
    "i IS DISTINCT FROM j",
    "s = NULL",
]


@pytest.fixture(scope="module")
def lake(sample_market, tmp_path_factory):
    market = sample_market.fork(tmp_path_factory.mktemp("predicates"))
    write_models(market)
    return market


@pytest.fixture(scope="module")
def judge():
    return Judge()


@pytest.mark.parametrize("predicate", ORDINARY)
def test_an_ordinary_predicate_works(lake, judge, predicate):
    assert truths(lake, predicate) == judge.truths(predicate)


@pytest.mark.parametrize(
    "predicate", ["updated >= '2026-03-10'", "CAST(updated AS DATE) = CURRENT_DATE", "updated > seen"]
)
def test_a_time_without_a_zone_is_in_the_markets(lake, judge, predicate):
    expected = Judge("America/Detroit").truths(predicate)
    assert expected != judge.truths(predicate)
    assert truths(lake, predicate, "--set=timezone=America/Detroit") == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_predicate_is_equal_or_refused_and_most_are_equal(lake, judge, seed):
    chance, expected = random.Random(seed), {}
    while len(expected) < EACH:
        predicate = expression(chance, "bool", depth=chance.choice([2, 2, 3]))
        try:
            expected[predicate] = judge.truths(predicate)
        except duckdb.Error:
            continue
    with ThreadPoolExecutor(2) as pool:
        found = dict(zip(expected, pool.map(lambda each: truths(lake, each), expected), strict=True))
    refused = {predicate: message for predicate, message in found.items() if isinstance(message, str)}
    assert [
        predicate for predicate in expected if predicate not in refused and found[predicate] != expected[predicate]
    ] == []
    assert len(refused) < EACH / 4, refused


def test_is_not_true_keeps_a_null_row_and_so_a_red_check_red(market):
    market.drop(MODELS)
    market.write(MODELS, [model("m1", discontinued=False), model("m2", discontinued=None)])
    market.write(CANDIDATES, candidates(m1=12))
    market.coverage.update(orderable_models_filter="discontinued IS NOT TRUE", blocking=True)
    assert market.run("coverage-check").expect(3).json["checks"][0]["metadata"]["models_in_scope"] == 2


def test_an_overrides_filter_and_a_mapping_are_the_same_sql(market):
    market.write(MODELS, [model("m1", code_guides_exists=None), model("m2", "b2")])
    predicate = "code_guides_exists IS NOT TRUE AND CURRENT_DATE = '2026-03-10'"
    pin = {"attribute_type": "PAINT_COLOR", "attribute_code": "RED", "rule": "must_have"}
    market.inference["overrides"] = [pin | {"dealer_filter": {"region": "south"}, "model_filter": predicate}]
    market.run("dealer-rules").expect(0)
    assert [row["base_model_id"] for row in market.rules() if row["source"] == "override"] == ["b1"]
    market.config["tables"] = {MODELS: {"columns": {"code_guides_exists": predicate}}}
    assert [market.run("explain", f"--model={name}").expect(0).json["in_scope"] for name in ("m1", "m2")] == [
        True,
        False,
    ]
