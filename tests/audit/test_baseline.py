"""Which day a night is compared with, and what is not refused for being different."""

import pytest
from audit.nights import BASES, CODES, arrivals, catalog, day, right_rules, stock, tables, without
from audit.site import ALLOW, moved, warned, write_nights
from support.sample import DEALER_STATS, FEATURES, INVENTORY, MODELS, RULES, SAMPLE, vehicles
from sync.stage import write_rules

STEPS = ["coverage-check", "dealer-rules"]


def forget_the_days(market):
    """Leaves the rules table as the first release would have."""
    table = market.table(RULES)
    records = [name for name in table.properties if name.startswith(("forecourt.day.", "forecourt.settings."))]
    table.transaction().remove_properties(*records).commit_transaction()


def test_a_first_run_has_no_baseline_whatever_came_before(fresh):
    fresh.write(1, {INVENTORY: without(stock(1), 0.5)})
    audit = fresh.accepts("dealer-rules", 1)
    assert (audit["baseline"], audit["moves"], audit["frozen_since"]) == (None, [], None)


def test_two_bad_nights_are_both_refused_and_the_next_good_one_passes(site):
    write_nights(site.market, INVENTORY, {night: without(stock(night), 0.2) for night in (1, 2)})
    assert [site.refuses(5, "dealer-rules", night)["baseline"] for night in (1, 2)] == [str(day(0))] * 2
    assert site.accepts("dealer-rules", 3)["baseline"] == str(day(0))
    assert site.market.verdicts(day(3)) == right_rules(tables(3))


def test_a_late_input_passes_once_it_has_arrived(site):
    site.write(1, {INVENTORY: without(stock(1), 0.2)})
    site.refuses(5, "dealer-rules", 1)
    site.write(1, {INVENTORY: stock(1)})
    site.accepts("dealer-rules", 1)


def test_a_night_that_the_flag_accepted_is_the_next_baseline_and_can_be_run_again(site):
    write_nights(site.market, INVENTORY, {night: without(stock(1), 0.2 + night / 100) for night in (1, 2)})
    assert moved(site.accepts("dealer-rules", 1, ALLOW))["vehicles"] == (6000, 4740)
    site.accepts("dealer-rules", 1)
    assert site.accepts("dealer-rules", 2)["baseline"] == str(day(1))


def test_a_rerun_on_inputs_that_have_since_broken_keeps_the_stored_day(site):
    site.write(0, {INVENTORY: without(stock(0), 0.2)})
    assert moved(site.refuses(5, "dealer-rules", 0))["vehicles"] == (6000, 4800)


@pytest.mark.parametrize("step", STEPS)
def test_a_backfill_in_any_order_is_compared_with_the_nearest_day(fresh, step):
    baselines = [fresh.accepts(step, night)["baseline"] for night in (3, 0, 1, 2)]
    assert baselines[1:3] == [str(day(3)), str(day(0))]
    assert baselines[3] in (str(day(1)), str(day(3)))


def test_a_bad_day_in_a_backfill_is_refused_against_a_later_one(fresh):
    fresh.accepts("dealer-rules", 3)
    fresh.write(2, {INVENTORY: without(stock(2), 0.3)})
    before = fresh.market.footprint()
    result = fresh.run("dealer-rules", 2)
    assert result.code in (4, 5) and result.json["audit"]["baseline"] == str(day(3))
    assert fresh.market.footprint() == before


def test_limits_widen_over_a_gap_of_weeks_but_not_without_end(site):
    # Five times the limit of 8%, after 25 days.
    site.write(25, {**tables(0), INVENTORY: without(stock(25), 0.6)})
    site.refuses(5, "dealer-rules", 25)
    site.write(25, {INVENTORY: without(stock(25), 0.2)})
    # Nights 1 to 3 never ran, but their inputs pass, so any of them may stand in for night 0.
    assert {site.accepts(step, 25)["baseline"] for step in STEPS} <= {str(day(night)) for night in range(4)}


def test_a_fall_that_stays_is_refused_night_after_night_and_a_slow_drift_is_not(site):
    # By night 9 the limit alone would have widened to 24%.
    for asset, rows in tables(0).items():
        if asset != INVENTORY:
            write_nights(site.market, asset, dict.fromkeys(range(4, 10), rows))
    write_nights(site.market, INVENTORY, {night: without(stock(night), 0.18) for night in range(1, 10)})
    for night in (1, 6, 9):
        site.refuses(5, "dealer-rules", night)
    write_nights(site.market, INVENTORY, {night: without(stock(night), 0.02 * night) for night in range(1, 10)})
    site.accepts("dealer-rules", 9)


def test_a_flip_that_stays_is_still_refused_after_twenty_days(site):
    # Unchecked, the limit of 5% would have widened to 22%. These base models' features stand for other codes.
    other = dict(zip(CODES, reversed(CODES), strict=True))
    swapped = [
        row | {"option_code": other[row["option_code"]]} if row["model_id"][:3] in BASES[:11] else row
        for row in tables(0)[FEATURES]
    ]
    night = {**tables(0), FEATURES: swapped}
    before, after = right_rules(tables(0)), right_rules(night)
    had = [cell for cell, rule in before.items() if (cell[2], rule) == ("OPTION_CODE", "must_have")]
    flipped = sum(after.get(cell) == "must_not_have" for cell in had)
    assert 0.18 < flipped / len(had) < 0.22
    site.write(20, night)
    audit = site.refuses(4, "dealer-rules", 20)
    assert moved(audit)["must_have_rules_not_flipped"] == (len(had), len(had) - flipped)


def test_a_new_model_year_passes_every_step(live):
    night = {asset: rows + catalog(2028).get(asset, []) for asset, rows in tables(1).items()}
    live.write(1, {asset: night[asset] for asset in catalog(2028)})
    coverage = live.run("run", 1, "--require-inputs").expect(0).json["steps"][0]["result"]
    assert coverage["checks"][0]["metadata"]["model_year_window"] == {"first": 2027, "last": 2028}
    assert live.market.verdicts(day(1)) == right_rules(night)


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({"oc_must_have_threshold": 1, "oc_must_not_have_threshold": 0.95}, id="thresholds that flip"),
        pytest.param({"nobs_min": 22}, id="a minimum that drops most rules"),
        pytest.param({"allowed_attribute_types": ["INTERIOR"]}, id="fewer types"),
        pytest.param({"allowed_attribute_types": []}, id="no statistics"),
    ],
)
def test_a_change_of_settings_is_not_refused_and_does_not_switch_the_audit_off(site, settings):
    site.market.inference.update(settings)
    site.accepts("dealer-rules", 1, "--dry-run")
    site.write(1, {INVENTORY: without(stock(1), 0.2)})
    site.refuses(5, "dealer-rules", 1)


def test_dealer_rules_are_audited_with_history_off(fresh):
    fresh.market.config["history"] = False
    fresh.accepts("dealer-rules", 0)
    fresh.write(1, {FEATURES: without(tables(1)[FEATURES], 0.5)})
    assert fresh.refuses(5, "dealer-rules", 1)["baseline"] == str(day(0))


@pytest.mark.parametrize("writer", ["the first release", "another engine"])
def test_a_stored_day_without_a_profile_is_profiled_from_its_inputs(site, writer):
    if writer == "another engine":
        site.market.drop(RULES)
        write_rules(site.market, right_rules(tables(0)), day(0))
    else:
        forget_the_days(site.market)
    assert site.accepts("dealer-rules", 1, "--dry-run")["baseline"] == str(day(0))
    site.write(1, {INVENTORY: without(stock(1), 0.2)})
    assert moved(site.refuses(5, "dealer-rules", 1))["vehicles"] == (6000, 4800)


def test_a_stored_day_without_a_profile_or_inputs_stops_nothing(site):
    forget_the_days(site.market)
    site.write(0, {INVENTORY: [], MODELS: []})
    site.accepts("dealer-rules", 1)


def test_a_stored_profile_outlives_its_inputs(site):
    write_nights(site.market, INVENTORY, {0: [], 1: without(stock(1), 0.2)})
    assert moved(site.refuses(5, "dealer-rules", 1))["vehicles"] == (6000, 4800)


def test_changes_of_a_handful_are_never_refused(market):
    market.run("dealer-rules").expect(0)
    market.fill(day(1))
    market.write(INVENTORY, vehicles(10, "d1", "m1", ["f3"]), day(1))
    market.write(DEALER_STATS, SAMPLE[DEALER_STATS][:1], day(1))
    audit = market.run("dealer-rules", day=day(1)).expect(0).json["audit"]
    assert (audit["baseline"], audit["refused"]) == (str(day(0)), False)


def test_a_frozen_inventory_warns_from_its_second_night_until_it_moves(site):
    write_nights(site.market, INVENTORY, {1: stock(0), 2: stock(0)[::-1], 3: stock(0)[1:] + arrivals(1, "thaw")})
    results = [site.run("dealer-rules", night).expect(0).json for night in (1, 2, 3)]
    assert [warned(result, "identical", "frozen") for result in results] == [True, True, False]
    assert [result["audit"]["frozen_since"] for result in results] == [str(day(0)), str(day(0)), None]


def test_a_rerun_is_not_a_frozen_feed(site):
    result = site.run("dealer-rules", 0).expect(0).json
    assert (result["warnings"], result["audit"]["frozen_since"]) == ([], None)
