"""`onboard` suggests the coverage settings of a new OEM from its tables alone."""

import pytest
import yaml
from support.sample import ATTRIBUTES, MODELS, offers


@pytest.fixture
def newcomer(market):
    market.config = {key: market.config[key] for key in ("oem", "market", "catalog")}
    market.drop(MODELS)
    return market


def models(year, count, **flags):
    """Each flag is true on that many of the year's models."""
    return [
        {"model_id": f"m{year}-{n}", "base_model_id": "b1", "model_year": year}
        | {f"{group}_exists": n < true for group, true in flags.items()}
        for n in range(count)
    ]


def write_two_groups(market):
    rows = models(2024, 2, sales=2, guide=0) + models(2025, 3, sales=3, guide=0) + models(2026, 4, sales=1, guide=3)
    market.write(MODELS, rows + rows[-2:])


def write_widths(market, **widths):
    rows = [
        offers(f"m2026-{n}", kind, *map(str, range(width)))
        for kind, by_model in widths.items()
        for n, width in enumerate(by_model)
    ]
    market.write(ATTRIBUTES, [row for group in rows for row in group])


def test_the_group_whose_older_years_drop_to_zero_is_the_predicate(newcomer):
    write_two_groups(newcomer)
    found = newcomer.run("onboard").expect().json
    assert sorted(found["model_years"], key=lambda row: row["model_year"]) == [
        {"model_year": 2024, "models": 2, "flags": {"sales_exists": 2, "guide_exists": 0}},
        {"model_year": 2025, "models": 3, "flags": {"sales_exists": 3, "guide_exists": 0}},
        {"model_year": 2026, "models": 4, "flags": {"sales_exists": 1, "guide_exists": 3}},
    ]
    assert found["predicate"] == "guide_exists"


@pytest.mark.parametrize("flags", [{"feed": 2}, {}], ids=["one flag, always true", "no flag"])
def test_the_predicate_stays_unset_when_no_flag_tells_models_apart(newcomer, flags):
    newcomer.write(MODELS, models(2025, 2, **flags) + models(2026, 2, **flags))
    found = newcomer.run("onboard").expect().json
    assert found["predicate"] is None
    assert "unset" in found["why"].lower()
    (component,) = yaml.safe_load(found["configuration"])
    assert component["attributes"]["coverage_check"].get("orderable_models_filter") is None


def test_types_come_widest_first_and_the_far_wider_ones_are_menus(newcomer):
    write_two_groups(newcomer)
    write_widths(newcomer, PAINT=[4, 6, 9], WHEEL=[2, 2, 3], SEAT=[3, 4, 5], EXTRAS=[30, 40, 45])
    found = newcomer.run("onboard").expect().json["attribute_types"]
    assert [(row["attribute_type"], row["max_width"], row["median_width"], row["likely_menu"]) for row in found] == [
        ("EXTRAS", 45, 40, True),
        ("PAINT", 9, 6, False),
        ("SEAT", 5, 4, False),
        ("WHEEL", 3, 2, False),
    ]


def test_the_suggested_configuration_runs_as_pasted(newcomer):
    write_two_groups(newcomer)
    write_widths(newcomer, PAINT=[4, 6, 9], WHEEL=[2, 2, 3], EXTRAS=[30, 40, 45])
    configuration = newcomer.run("onboard").expect().json["configuration"]
    assert configuration.strip() in newcomer.run("onboard", json=False).expect().stdout
    newcomer.config["components"] = yaml.safe_load(configuration)
    result = newcomer.run("coverage-check", "--set=coverage-check.candidate_coverage_factor=2").expect()
    breakdown = result.json["checks"][1]["metadata"]["below_floor_breakdown"]
    assert [(row["model_id"], row["floor"]) for row in breakdown] == [("m2026-2", 18), ("m2026-1", 12), ("m2026-0", 8)]


def test_a_day_with_no_models_is_late_input(newcomer):
    write_two_groups(newcomer)
    newcomer.run("onboard", day="2026-03-11").expect(5, "2026-03-11")
