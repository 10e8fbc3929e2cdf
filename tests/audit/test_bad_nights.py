"""A night with broken inputs changes neither the rules table nor the app, or gives the clean night's result."""

import pytest
from audit.nights import (
    BASES,
    CODES,
    DEALER_IDS,
    arrivals,
    day,
    right_documents,
    right_rules,
    spoiled,
    tables,
    without,
)
from audit.site import ALLOW, assert_names_only_the_flag, moved
from support.sample import ATTRIBUTES, DEALER_STATS, FEATURES, INVENTORY, MODELS, NATIONAL_STATS, RULES

CLEAN = tables(1)
RATE = "sales_hl90_take_rate"


def lose(share):
    return lambda rows: without(rows, share)


def lose_models(count):
    gone = {row["model_id"] for row in CLEAN[MODELS][-count:]}
    return lambda rows: [row for row in rows if row["model_id"] not in gone]


def lose_dealers(count):
    return lambda rows: [row for row in rows if row["dealer_id"] not in DEALER_IDS[:count]]


def spoil(share, column, change):
    return lambda rows: spoiled(rows, share, column, change)


def pad_builds(share):
    return spoil(share, "feature_ids", lambda ids: [f"{each} " for each in ids])


def swap_codes(bases):
    """Every count and every join stays as it was, but these base models' features stand for other codes."""
    following = dict(zip(CODES, CODES[1:] + CODES[:1], strict=True))
    return lambda rows: [
        row | {"option_code": following[row["option_code"]]} if row["model_id"][:3] in BASES[:bases] else row
        for row in rows
    ]


def percent(rate):
    return rate * 100


# The table, its damage, the exit code of dealer-rules, and a figure that must have moved.
BAD_NIGHTS = {
    "empty builds on 90%": (INVENTORY, spoil(0.9, "feature_ids", lambda _: []), 4, "codes_per_vehicle"),
    "empty builds on 8%": (INVENTORY, spoil(0.08, "feature_ids", lambda _: []), 4, "codes_per_vehicle"),
    "empty builds on 4%": (INVENTORY, spoil(0.04, "feature_ids", lambda _: []), 4, None),
    "builds cut short": (INVENTORY, spoil(0.5, "feature_ids", lambda ids: ids[:-1]), 4, "codes_per_vehicle"),
    "a fifth of the inventory missing": (INVENTORY, lose(0.2), 5, "vehicles"),
    "a tenth of the inventory missing": (INVENTORY, lose(0.1), 5, "vehicles"),
    "three dealers missing": (INVENTORY, lose_dealers(3), 5, "dealers"),
    "a third more inventory": (INVENTORY, lambda rows: rows + arrivals(2000, "extra"), 4, "vehicles"),
    "model ids respelt on 5%": (INVENTORY, spoil(0.05, "model_id", str.upper), 5, "inventory_in_models"),
    "half of the features missing": (FEATURES, lose(0.5), 5, "feature_ids_in_features"),
    "4% of the features missing": (FEATURES, lose(0.04), 5, "feature_ids_in_features"),
    "the features of 42 models missing": (FEATURES, lose_models(42), 5, None),
    "the features of 4 models missing": (FEATURES, lose_models(4), 5, None),
    "42 of 72 models missing": (MODELS, lose_models(42), 5, "inventory_in_models"),
    "half of the models missing": (MODELS, lose(0.5), 5, "inventory_in_models"),
    "4 models missing": (MODELS, lose_models(4), 5, "inventory_in_models"),
    "half of the dealer statistics missing": (DEALER_STATS, lose(0.5), 5, None),
    "a tenth of the dealer statistics missing": (DEALER_STATS, lose(0.1), 5, None),
    "half of the national statistics missing": (NATIONAL_STATS, lose(0.5), 5, None),
    "the attributes of 60 models missing": (ATTRIBUTES, lose_models(60), 5, None),
    "every option code swapped": (FEATURES, swap_codes(24), 4, None),
    "the option codes of 6 base models swapped": (FEATURES, swap_codes(6), 4, None),
    "a tenth of the take rates null": (DEALER_STATS, spoil(0.1, RATE, lambda _: None), 4, None),
    "take rates inverted": (DEALER_STATS, spoil(1, RATE, lambda rate: 1 - rate), 4, None),
}


def run_without_publishing(site):
    """Runs night 1, and returns the dealer-rules step."""
    before = site.market.table(RULES).metadata_location, site.app.everything()
    result = site.run("run", 1, "--require-inputs")
    assert result.code != 0
    assert (site.market.table(RULES).metadata_location, site.app.everything()) == before
    _, rules, sync = result.json["steps"]
    assert sync["halted"]
    return rules


@pytest.mark.parametrize(("asset", "damage", "code", "figure"), BAD_NIGHTS.values(), ids=BAD_NIGHTS)
def test_a_bad_night_is_refused(site, asset, damage, code, figure):
    site.write(1, {asset: damage(CLEAN[asset])})
    audit = site.refuses(code, "dealer-rules", 1)
    assert audit["baseline"] == str(day(0))
    assert audit["moves"] and figure in [None, *moved(audit)]


@pytest.mark.parametrize("share", [0.9, 0.04])
def test_builds_that_turn_unknown_are_refused(site, share):
    site.write(1, {INVENTORY: spoiled(CLEAN[INVENTORY], share, "feature_ids", lambda _: None)})
    before = site.market.footprint()
    result = site.run("dealer-rules", 1)
    assert result.code in (4, 5) and result.json["audit"]["refused"] is True
    assert site.market.footprint() == before


@pytest.mark.parametrize("name", ["empty builds on 90%", "a fifth of the inventory missing", "42 of 72 models missing"])
def test_a_refusal_halts_the_run_before_the_app(live, name):
    asset, damage, code, _ = BAD_NIGHTS[name]
    live.write(1, {asset: damage(CLEAN[asset])})
    step = run_without_publishing(live)
    assert (step["exit_code"], step["result"]["audit"]["refused"]) == (code, True)


@pytest.mark.parametrize("share", [1, 0.01])
def test_take_rates_as_percentages_reach_nothing(live, share):
    live.write(1, {DEALER_STATS: spoiled(CLEAN[DEALER_STATS], share, RATE, percent)})
    assert run_without_publishing(live)["exit_code"] == 2


@pytest.mark.parametrize("share", [0, 0.5, 0.03])
def test_a_clean_night_and_one_with_padded_feature_ids_give_the_right_rules(live, share):
    live.write(1, {INVENTORY: pad_builds(share)(CLEAN[INVENTORY])})
    live.run("run", 1, "--require-inputs").expect(0)
    assert live.market.verdicts(day(1)) == right_rules(CLEAN)
    assert live.app.verdicts() == right_documents(CLEAN)


def test_an_inventory_that_was_loaded_twice_gives_the_clean_nights_rules(site):
    site.write(1, {INVENTORY: CLEAN[INVENTORY] * 2})
    profile = site.accepts("dealer-rules", 1)["profile"]
    assert (profile["inventory_rows"], profile["vehicles"]) == (12000, 6000)
    assert site.market.verdicts(day(1)) == right_rules(CLEAN)


@pytest.mark.parametrize(
    "change",
    [lose(0.06), lambda rows: rows + arrivals(960, "extra"), lose_dealers(2), spoil(0.03, "feature_ids", lambda _: [])],
    ids=["6% fewer vehicles", "16% more", "two dealers fewer", "3% fewer codes"],
)
def test_what_real_nights_do_is_accepted(site, change):
    night = {**CLEAN, INVENTORY: change(CLEAN[INVENTORY])}
    site.write(1, {INVENTORY: night[INVENTORY]})
    site.accepts("dealer-rules", 1)
    assert site.market.verdicts(day(1)) == right_rules(night)


def test_the_message_says_which_figure_moved_from_what_to_what(site):
    site.write(1, {INVENTORY: without(CLEAN[INVENTORY], 0.2)})
    assert moved(site.refuses(5, "dealer-rules", 1, "--dry-run"))["vehicles"] == (6000, 4800)
    message = site.run("dealer-rules", 1, json=False).expect(5, "vehicles", str(day(0))).stderr
    assert "6000" in message.replace(",", "") and "4800" in message.replace(",", "")
    assert_names_only_the_flag(message)


def test_the_flag_publishes_the_night_as_it_is(live):
    night = {**CLEAN, INVENTORY: lose_dealers(5)(CLEAN[INVENTORY])}
    live.write(1, {INVENTORY: night[INVENTORY]})
    live.run("run", 1, ALLOW).expect(0)
    assert live.market.verdicts(day(1)) == right_rules(night)
    # A dealer that goes inactive keeps its documents.
    kept = {at: rule for at, rule in right_documents(tables(0)).items() if at[0] < "44005"}
    assert live.app.verdicts() == kept | right_documents(night)


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("a tenth of the inventory missing", "max_fall=0.15"),
        ("a third more inventory", "max_rise=0.5"),
        ("4% of the features missing", "max_share_fall=0.1"),
        ("empty builds on 4%", "max_filled_fall=0.1"),
        ("builds cut short", "max_codes_change=0.2"),
        ("the option codes of 6 base models swapped", "max_flip_fraction=0.3"),
    ],
)
def test_each_limit_is_a_setting(site, name, setting):
    asset, damage, _, _ = BAD_NIGHTS[name]
    site.write(1, {asset: damage(CLEAN[asset])})
    site.accepts("dealer-rules", 1, "--dry-run", f"--set=audit.{setting}")
