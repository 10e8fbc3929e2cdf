"""`lookback_days` counts several days of inventory as if their rows were one partition."""

import pyarrow as pa
import pytest
from audit.nights import day
from audit.site import moved, write_nights
from lakes.layouts import change, dated, store
from steps.season import NIGHTS, option_rules, stock, stored_option_rules, window, with_season
from support.sample import DEALER_STATS, EXPECTED_RULES, FEATURES, INVENTORY, features, stats, vehicles


@pytest.fixture(scope="module")
def season(sample_market, tmp_path_factory):
    return with_season(sample_market.fork(tmp_path_factory.mktemp("lookback")))


@pytest.fixture
def market(season, tmp_path):
    return season.fork(tmp_path / "market")


def infer(market, night, days, *args):
    return market.run("dealer-rules", f"--set=dealer-rules.lookback_days={days}", *args, day=day(night))


@pytest.mark.parametrize("days", [1, 2, 3, 366])
def test_the_rules_are_those_of_the_union_of_the_days_up_to_the_partition(market, days):
    expected = option_rules(window(4, days))
    assert expected and expected != option_rules(window(4, days - 1 if days < 5 else 4))
    infer(market, 4, days).expect()
    assert stored_option_rules(market, 4) == expected


def test_the_default_is_the_day_alone(market):
    market.run("dealer-rules", day=day(4)).expect()
    assert stored_option_rules(market, 4) == option_rules(stock(4))


def test_a_missing_day_is_no_error_and_is_not_made_up_for_by_an_older_one(market):
    market.write(INVENTORY, [], day(3))
    infer(market, 4, 3).expect()
    assert stored_option_rules(market, 4) == option_rules(stock(2) + stock(4))


def all_nights(nights):
    return pa.concat_tables(change(dated(INVENTORY, rows=stock(it)), partition_date=day(it)) for it in nights)


def test_days_that_share_a_file_are_told_apart(market):
    store(market, INVENTORY, all_nights(NIGHTS), {})
    infer(market, 4, 3).expect()
    assert stored_option_rules(market, 4) == option_rules(window(4, 3))


def test_a_missing_day_is_not_blamed_on_a_stray_partition(market):
    rows = change(all_nights([2, 4]), partition_date=pa.string())
    store(market, INVENTORY, pa.concat_tables([rows, change(rows, partition_date=f"{day(0)}_bak")]))
    infer(market, 4, 3).expect()
    assert stored_option_rules(market, 4) == option_rules(stock(2) + stock(4))


def test_in_a_mapping_the_current_date_is_that_of_each_day(market):
    sql = f"CASE WHEN CURRENT_DATE = DATE '{day(3)}' THEN 'd9' ELSE dealer_id END"
    market.config["tables"] = {INVENTORY: {"columns": {"dealer_id": sql}}}
    infer(market, 4, 3).expect()
    moved_away = [row | {"dealer_id": "d9"} for row in stock(3)]
    assert stored_option_rules(market, 4) == option_rules(stock(2) + moved_away + stock(4))


def test_earlier_days_do_not_stand_in_for_the_partition(market):
    market.write(INVENTORY, [], day(4))
    market.refuses(5, "dealer-rules", "--set=dealer-rules.lookback_days=3", day=day(4), saying=["inventory"])


def test_a_vin_counts_once_at_each_dealer_and_a_row_without_one_every_day(market):
    steady = vehicles(6, "d1", "m1", ["f1"]) + vehicles(2, "d1", "m1", ["f3"], vin=None)
    refitted = [vehicles(1, "d1", "m1", [feature], vin="refitted") for feature in ("f1", "f2", "f2")]
    traded = [vehicles(1, dealer, "m1", ["f1"], vin="traded") for dealer in ("d1", "d1", "d2")]
    write_nights(market, INVENTORY, {night: steady + refitted[night] + traded[night] for night in range(3)})
    infer(market, 2, 3, "--set=dealer-rules.nobs_min=1", "--set=dealer-rules.oc_must_have_threshold=0.4").expect()
    # d1 has had 6 steady vehicles, 3 times 2 with no VIN, the refitted one and the traded one.
    assert stored_option_rules(market, 2) == {
        ("d1", "b1", "AAA"): ("must_have", 8 / 14, 14),
        ("d1", "b1", "BBB"): ("must_not_have", 1 / 14, 14),
        ("d1", "b1", "CCC"): ("must_have", 6 / 14, 14),
        ("d2", "b1", "AAA"): ("must_have", 1, 1),
        ("d2", "b1", "BBB"): ("must_not_have", 0, 1),
        ("d2", "b1", "CCC"): ("must_not_have", 0, 1),
    }


def test_a_vehicle_that_stays_two_nights_at_each_of_five_dealers_is_no_placeholder(market):
    dealers = [f"d{number}" for number in range(5)]
    nights = {night: vehicles(1, dealers[night // 2], "m1", ["f1"], vin="touring") for night in range(10)}
    write_nights(market.fill(day(10)), INVENTORY, nights | {10: nights[9]})
    infer(market, 10, 11, "--set=dealer-rules.nobs_min=1").expect()
    assert stored_option_rules(market, 10) == {(dealer, "b1", "AAA"): ("must_have", 1, 1) for dealer in dealers}


def test_an_inventory_that_has_no_days_is_counted_once(market):
    market.drop(INVENTORY)
    market.write(INVENTORY, vehicles(10, "d1", "m1", ["f1"], vin=None), day(3))
    market.config["tables"] = {INVENTORY: {"partition_column": None}}
    infer(market, 4, 3).expect()
    assert stored_option_rules(market, 4) == {("d1", "b1", "AAA"): ("must_have", 1, 10)}


def test_earlier_days_are_read_with_the_partitions_catalog(market):
    catalog = features("m1", f1="NEW", f2="AAA") + features("m2", f4="DDD")
    write_nights(market, FEATURES, {2: [], 4: catalog})
    infer(market, 4, 3).expect()
    assert stored_option_rules(market, 4) == option_rules(window(4, 3), catalog)


def test_attribute_rules_rest_on_the_days_own_statistics(market):
    market.write(DEALER_STATS, stats("d2", "b1", "PAINT_COLOR", 50, BLUE=1.0), day(3))
    infer(market, 4, 3).expect()
    painted = [
        {cell: rule for cell, rule in rules.items() if cell[2] != "OPTION_CODE"}
        for rules in (market.verdicts(day(4)), EXPECTED_RULES)
    ]
    assert painted[0] == painted[1] != {}


def test_a_backfill_gives_the_rules_that_the_night_did(market):
    for night in (5, 3, 4, 3):
        infer(market, night, 3).expect()
        assert stored_option_rules(market, night) == option_rules(window(night, 3))


def test_the_audit_profiles_the_day_alone(market):
    alone, wide = (infer(market, 4, days, "--dry-run").expect().json["audit"] for days in (1, 5))
    assert wide["profile"]["vehicles"] == len(stock(4))
    assert wide == alone


def test_earlier_days_do_not_hide_a_loss_from_the_audit(market):
    rows = vehicles(400, "d1", "m1", ["f1"])
    write_nights(market, INVENTORY, {0: rows, 1: rows[:200]})
    infer(market, 0, 7).expect()
    assert moved(infer(market, 1, 7).expect(5).json["audit"])["vehicles"] == (400, 200)


def test_explain_counts_the_same_days(market):
    (dealer, base, code), expected = min(option_rules(window(4, 3)).items())
    market.inference["lookback_days"] = 3
    found = market.run("explain", f"--dealer={dealer}", f"--model={base}", f"--code={code}", day=day(4)).expect().json
    assert (found["rule"], found["demand_rate"], found["nobs"]) == expected


@pytest.mark.parametrize("days", [0, 367, 1.5, "week"])
def test_a_length_that_is_not_from_1_to_366_is_refused(market, days):
    market.inference["lookback_days"] = days
    market.refuses(2, "dealer-rules", saying=["lookback_days"])
