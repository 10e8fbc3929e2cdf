"""`explain` tells what a dealer has, what has changed for it, and where dealers overrule the rules."""

import pytest
from audit.nights import day
from audit.site import write_nights
from support.sample import EXPECTED_RULES, INVENTORY, SAMPLE, vehicles

MUST, MUST_NOT, TODAY = "must_have", "must_not_have", 16
OTHERS = [row for row in SAMPLE[INVENTORY] if row["dealer_id"] == "d2"]
STOCK = {
    0: vehicles(10, "d1", "m1", ["f2"]) + OTHERS,
    2: vehicles(10, "d1", "m1", ["f3"]) + vehicles(10, "d1", "m2", ["f4"]) + OTHERS,
    15: vehicles(10, "d1", "m1", ["f1"]) + OTHERS,
    TODAY: SAMPLE[INVENTORY],
    17: vehicles(10, "d1", "m1", ["f3"]) + OTHERS,
}
# What those nights do to d1 up to today, newest first. Its rules for paint never change.
CHANGES = [
    (16, "b1", "BBB", MUST_NOT, None),
    (16, "b2", "DDD", None, MUST),
    (15, "b1", "AAA", MUST_NOT, MUST),
    (15, "b1", "CCC", MUST, MUST_NOT),
    (15, "b2", "DDD", MUST, None),
    (2, "b1", "BBB", MUST, MUST_NOT),
    (2, "b1", "CCC", MUST_NOT, MUST),
    (2, "b2", "DDD", None, MUST),
]
# The dealer, model and code of each lock, what it holds, today's rule, and how the two stand.
LOCKS = [
    ("01007", "DT_LARAMIE", "AAA", MUST, MUST_NOT, "disagrees"),
    ("01007", "DT_LARAMIE", "BBB", MUST, MUST, "agrees"),
    ("44394", "DT_LARAMIE", "AAA", MUST_NOT, MUST, "disagrees"),
    ("44394", "DT_LARAMIE", "BBB", MUST, None, "no_rule"),
    ("44394", "DT_LARAMIE", "CCC", MUST_NOT, MUST_NOT, "agrees"),
    ("44394", "DT_RETIRED", "AAA", MUST, None, "no_rule"),
    ("44394", "JL_SPORT", "DDD", "neutral", MUST, "disagrees"),
]


@pytest.fixture(scope="module")
def stored(sample_market, tmp_path_factory):
    market = sample_market.fork(tmp_path_factory.mktemp("dealer"))
    for asset, rows in SAMPLE.items():
        write_nights(market, asset, STOCK if asset == INVENTORY else dict.fromkeys(STOCK, rows))
    for night in STOCK:
        market.run("dealer-rules", day=day(night)).expect()
    return market


@pytest.fixture
def market(stored, tmp_path):
    return stored.fork(tmp_path / "market")


@pytest.fixture
def locked(live):
    """The environment of a collection that has `LOCKS`, among documents that are no locks of this market's."""
    collection, env = live
    names = ("dealer_id", "model_key", "attribute_code", "rule")
    locks = [dict(zip(names, lock, strict=False), attribute_type="OPTION_CODE", isDealerSet=True) for lock in LOCKS]
    others = [
        locks[0] | {"attribute_code": "CCC", "isDealerSet": False},
        locks[2] | {"attribute_type": "PAINT_COLOR", "attribute_code": "RED"},
        locks[2] | {"dealer_id": "99999"},
    ]
    collection.insert_many(others + locks[::-1])
    before = list(collection.find())
    yield env
    assert (list(collection.find()), collection.database.list_collection_names()) == (before, [collection.name])


def explain(market, *args, **options):
    return market.run("explain", *args, day=day(TODAY), **options)


def picked(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def assert_changes(found, expected):
    changes = picked(found["changes"], "partition", "base_model_id", "attribute_code", "from", "to")
    assert changes == [(str(day(night)), *rest) for night, *rest in expected]


def rows_of(result):
    return [line.split() for line in result.expect().stdout.splitlines()]


@pytest.mark.parametrize(("name", "dealer"), [("44394", "d1"), ("d1", "d1"), ("01007", "d2"), ("55555", "d3")])
def test_a_dealer_alone_has_all_its_stored_rules_and_no_others(market, name, dealer):
    found = explain(market, f"--dealer={name}").expect().json
    expected = sorted((*cell[1:], rule) for cell, rule in EXPECTED_RULES.items() if cell[0] == dealer)
    assert picked(found["rules"], "base_model_id", "attribute_type", "attribute_code", "rule") == expected
    assert (found["dealer_id"], found["locks"]) == (dealer, None)


@pytest.mark.parametrize(("days", "since"), [(None, 2), (16, 0), (13, 15), (1, 15), (0, 16)])
def test_changes_are_between_the_stored_days_of_the_window(market, days, since):
    found = explain(market, "--dealer=44394", *[f"--days={days}"] * (days is not None)).expect().json
    assert found["since"] == str(day(since))
    assert_changes(found, [change for change in CHANGES if change[0] > since])


def test_another_dealers_changes_are_not_shown(market):
    assert explain(market, "--dealer=01007", "--days=30").expect().json["changes"] == []


@pytest.mark.parametrize(("base", "code", "days"), [("b2", "DDD", 16), ("b2", "DDD", 14), ("b1", "BBB", 16)])
def test_one_rule_has_its_own_story(market, base, code, days):
    found = explain(market, "--dealer=44394", f"--model={base}", f"--code={code}", f"--days={days}").expect().json
    assert_changes(found, [it for it in CHANGES if it[1:3] == (base, code) and it[0] > TODAY - days])


def test_a_dealers_locks_stand_beside_the_rules(market, locked):
    found = explain(market, "--dealer=d1", env=locked).expect().json["locks"]
    assert picked(found, "dealer_id", "model_key", "attribute_code", "holds", "inferred", "stance") == LOCKS[2:]
    assert explain(market, "--dealer=55555", env=locked).expect().json["locks"] == []


def test_people_see_a_dealers_rules_locks_and_changes(market, locked):
    rows = rows_of(explain(market, "--dealer=44394", env=locked, json=False))
    assert ["b1", MUST, "AAA", "PAINT_COLOR=RED"] in rows and ["b2", MUST, "DDD"] in rows
    assert [row[-1] for row in rows if row[:2] == ["DT_LARAMIE", "AAA"]] == ["disagrees"]
    assert [str(day(15)), "b1", "AAA", MUST_NOT, MUST] in rows


def test_locks_are_counted_by_code_and_by_dealer_with_the_most_disagreement_first(market, locked):
    found, keys = explain(market, "--locks", env=locked).expect().json, ("disagree", "no_rule", "agree")
    assert picked([found], "locks", *keys) == [(7, 3, 2, 2)]
    by_code = [("AAA", 2, 1, 0), ("DDD", 1, 0, 0), ("BBB", 0, 1, 1), ("CCC", 0, 0, 1)]
    assert picked(found["by_code"], "name", *keys) == by_code
    assert picked(found["by_dealer"], "name", *keys) == [("44394", 2, 2, 1), ("01007", 1, 0, 1)]
    rows = rows_of(explain(market, "--locks", env=locked, json=False))
    assert ["AAA", "2", "1", "0"] in rows and ["44394", "2", "2", "1"] in rows


def test_what_the_sync_wrote_is_no_lock_until_a_dealer_edits_it(market, live):
    collection, env = live
    market.run("mongo-sync", "--allow-older", day=day(TODAY), env=env).expect()
    assert (collection.count_documents({}), explain(market, "--locks", env=env).expect().json["locks"]) == (6, 0)
    collection.update_many({"attribute_code": "CCC"}, {"$set": {"isDealerSet": True, "rule": MUST}})
    found = explain(market, "--locks", env=env).expect().json
    assert picked(found["by_dealer"], "name", "agree", "disagree") == [("44394", 0, 1), ("01007", 1, 0)]


def test_locks_cannot_be_counted_without_mongodb(market):
    explain(market, "--locks").expect(2, "MONGO_PPM_URI_DEV")


def test_a_day_with_no_stored_rules_is_late_input(sample_market, tmp_path):
    sample_market.fork(tmp_path / "new").run("explain", "--dealer=44394").expect(5, "dealer-rules")


@pytest.mark.parametrize(
    ("args", "word"),
    [
        (["--dealer=99999"], "99999"),
        (["--dealer=44394", "--model=b1"], "--code"),
        (["--dealer=44394", "--code=AAA"], "--model"),
        (["--dealer=44394", "--days=1001"], "--days"),
        (["--dealer=44394", "--locks"], "--locks"),
        ([], "--dealer"),
    ],
)
def test_a_question_that_cannot_be_answered_says_what_is_wrong(market, args, word):
    explain(market, *args).expect(2, word)
