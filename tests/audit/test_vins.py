"""A blank or a placeholder is no VIN, so its rows are not merged into one vehicle."""

import pytest
from audit.nights import day
from support.sample import INVENTORY, SAMPLE, vehicles

NO_VINS = ["", "   ", "UNKNOWN", "unknown ", "N/A", "TBD", "0", "0" * 17]


def counts(market):
    """Each dealer's counted vehicles, and the share of them that carry AAA."""
    market.run("dealer-rules", "--set=dealer-rules.nobs_min=1").expect(0)
    rules = (row for row in market.rules() if row["attribute_code"] == "AAA")
    return {row["dealer_id"]: (row["nobs"], row["demand_rate"]) for row in rules}


def ten_rows(dealer, vin):
    return vehicles(1, dealer, "m1", ["f1"], vin=vin) + vehicles(9, dealer, "m1", ["f2"], vin=vin)


def test_each_row_with_a_blank_or_a_placeholder_is_a_vehicle_of_its_own(market):
    dealers = {f"d{n}": vin for n, vin in enumerate(NO_VINS)}
    market.write(INVENTORY, [row for dealer, vin in dealers.items() for row in ten_rows(dealer, vin)])
    assert counts(market) == dict.fromkeys(dealers, (10, 0.1))


@pytest.mark.parametrize(("dealers", "each"), [(5, (10, 0.1)), (4, (1, 1))])
def test_a_vin_that_repeats_at_five_dealers_is_a_placeholder(market, dealers, each):
    names = [f"d{n}" for n in range(dealers)]
    market.write(INVENTORY, [row for dealer in names for row in ten_rows(dealer, "1C4XXXXXXXXXXXXXX")])
    assert counts(market) == dict.fromkeys(names, each)


def test_rows_whose_vins_differ_only_in_whitespace_are_one_vehicle(market):
    market.write(INVENTORY, ten_rows("d1", "1C4A") + ten_rows("d1", " 1C4A ") + ten_rows("d1", "1C4B"))
    assert counts(market) == {"d1": (2, 1)}


def test_explain_counts_them_as_a_run_does(market):
    market.write(INVENTORY, ten_rows("d1", "UNKNOWN"))
    found = market.run("explain", "--dealer=d1", "--model=b1", "--code=AAA").expect(0).json
    assert (found["nobs"], found["carrying"], found["rule"]) == (10, 1, "must_not_have")


def test_backtest_takes_none_of_them_for_a_new_vehicle(market):
    market.fill(day(1))
    arrived = [vehicles(1, "d1", "m1", ["f1"], vin=vin)[0] for vin in [*NO_VINS, "real"]]
    market.write(INVENTORY, SAMPLE[INVENTORY] + arrived, day(1))
    assert market.run("backtest").expect(0).json["vehicles"] == 1


@pytest.mark.parametrize(("dealers", "each"), [(19, (1, 1)), (20, (3, 1))])
def test_a_vin_that_repeats_on_one_build_is_a_vehicle_on_the_move_up_to_twenty_dealers(market, dealers, each):
    names = [f"d{n}" for n in range(dealers)]
    rows = [row for dealer in names for row in vehicles(1, dealer, "m1", ["f1"], vin="1C4A")]
    market.write(INVENTORY, rows * 3)
    assert counts(market) == dict.fromkeys(names, each)
