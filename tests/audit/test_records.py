"""Profiles and refusals show in the result, the tables' properties, `validate`, the report and the metrics."""

import html
import json
import re

import pytest
import yaml
from audit.nights import day, stock, tables, without
from audit.site import ALLOW, write_nights
from support.market import finish, forecourt
from support.sample import HISTORY, INVENTORY, MODELS, RULES
from support.tools import ROOT
from telemetry.collector import collecting

DEFAULTS = {
    "max_fall": 0.08,
    "max_rise": 0.25,
    "max_dealer_change": 0.03,
    "max_share_fall": 0.02,
    "max_filled_fall": 0.035,
    "max_codes_change": 0.05,
    "max_catalog_fall": 0.05,
    "max_orderable_fall": 0.15,
    "max_flip_fraction": 0.05,
}


def record(site, asset, night):
    """A stored day's record, and its settings as text without spaces."""
    properties = site.market.table(asset).properties
    found = json.loads(properties[f"forecourt.day.{day(night)}"])
    return found, json.dumps(json.loads(properties[f"forecourt.settings.{found['settings']}"])).replace(" ", "")


def findings(result, level):
    return [each["message"].replace(",", "") for each in result.json["findings"] if each["level"] == level]


def page(site):
    return (site.market.folder / "forecourt-report.html").read_text()


def rules_tile(site):
    return re.search(r'class="card ([\w ]+)">\s*<h2>Dealer rules', page(site))[1]


def test_the_result_has_the_profile(site):
    audit = site.accepts("dealer-rules", 1)
    expected = {"inventory_rows": 6000, "vehicles": 6000, "dealers": 40, "models": 72}
    expected |= {"inventory_in_models": 1, "feature_ids_in_features": 1}
    expected["codes_per_vehicle"] = sum(len(row["feature_ids"]) for row in stock(1)) / 6000
    assert {name: audit["profile"][name] for name in expected} == pytest.approx(expected, abs=0.001)
    assert (audit["baseline"], audit["moves"], audit["frozen_since"]) == (str(day(0)), [], None)


@pytest.mark.parametrize(
    ("step", "asset", "setting", "old", "new"),
    [("dealer-rules", RULES, "nobs_min", 10, 12), ("coverage-check", HISTORY, "min_candidates_per_model", 1, 3)],
)
def test_each_stored_day_records_how_it_was_made(site, step, asset, setting, old, new):
    earlier = record(site, asset, 0)
    result = site.run(step, 1, f"--set={step}.{setting}={new}").expect(0).json
    stored, settings = record(site, asset, 1)
    assert forecourt("--version", cwd=site.market.folder).stdout.split() == ["forecourt", stored["version"]]
    assert (stored["deployment"], stored["profile"]) == ("prod", result["audit"]["profile"])
    for each in (MODELS, INVENTORY):
        snapshot = site.market.table(each).current_snapshot().snapshot_id
        assert stored["snapshots"][site.market.identifier(each)] == str(snapshot)
    assert f'"{setting}":{new}' in settings and f'"{setting}":{old}' in earlier[1]
    assert record(site, asset, 0) == earlier
    site.run(step, 1).expect(0)
    assert record(site, asset, 1)[0]["settings"] == earlier[0]["settings"]


def test_days_that_commit_at_once_keep_each_others_records(site):
    runs = [site.market.start("dealer-rules", f"--set=dealer-rules.nobs_min={n}", day=day(n)) for n in (1, 2, 3)]
    assert [finish(run).code for run in runs] == [0, 0, 0]
    assert all(f'"nobs_min":{night}' in record(site, RULES, night)[1] for night in (1, 2, 3))


def test_the_limits_have_these_defaults(market):
    assert market.run("validate", "--offline").expect(0).json["settings"]["audit"] == DEFAULTS


@pytest.mark.parametrize(("limits", "word"), [({"max_fall": -0.1}, "max_fall"), ({"max_rize": 1}, "max_rise")])
def test_a_bad_limit_is_named(market, limits, word):
    market.config["audit"] = limits
    market.refuses(2, "dealer-rules", saying=[word])


def test_validate_notes_the_profiles_and_warns_of_a_refusal(live):
    clean = live.run("validate", 0).expect(0)
    assert any("6000" in note for note in findings(clean, "note")) and findings(clean, "warning") == []
    live.write(1, {INVENTORY: without(stock(1), 0.2)})
    warnings = findings(live.run("validate", 1).expect(0), "warning")
    assert any(ALLOW in warning and "4800" in warning for warning in warnings), warnings


def test_the_report_shows_the_profile_of_a_clean_night_in_green(site):
    assert site.run("report", 0).expect(0).json["refusals"] == []
    assert rules_tile(site) == "green"
    assert "6,000" in page(site)


def test_the_report_shows_which_steps_refuse_the_night_and_why(site):
    site.write(1, {MODELS: without(tables(1)[MODELS], 0.5)})
    before = site.market.footprint()
    refusals = {each["step"]: each["message"] for each in site.run("report", 1).expect(0).json["refusals"]}
    assert refusals.keys() == {"coverage-check", "dealer-rules"}
    assert all(ALLOW in message for message in refusals.values())
    assert ALLOW in html.unescape(page(site)) and rules_tile(site) != "green"
    assert site.market.footprint() == before


def test_a_night_that_has_only_not_run_yet_is_no_refusal(site):
    assert site.run("report", 1).expect(0).json["refusals"] == []


@pytest.mark.parametrize("cause", ["inputs", "settings"])
def test_the_rules_tile_is_not_green_over_a_collapse(site, cause):
    site.market.inference["allowed_attribute_types"] = []
    if cause == "inputs":
        site.write(1, {INVENTORY: without(stock(1), 0.6)})
    else:
        site.market.inference["nobs_min"] = 22
    site.run("dealer-rules", 1, ALLOW).expect(0)
    before, after = (
        each["must_have"] + each["must_not_have"] for each in site.run("report", 1).expect(0).json["rules"]
    )
    assert after < 0.31 * before and rules_tile(site) != "green"


def test_the_metrics_have_the_figures_the_refusal_and_the_days_frozen(site):
    write_nights(site.market, INVENTORY, {1: stock(0), 2: stock(0), 3: without(stock(3), 0.2)})
    seen = []
    for night, code in {0: 0, 1: 0, 2: 0, 3: 5}.items():
        with collecting() as collector:
            site.run("dealer-rules", night, env=collector.env).expect(code)
        vehicles = collector.gauge("forecourt.audit.figure", "step", "figure")["dealer-rules", "vehicles"]
        refused = collector.gauge("forecourt.audit.refused", "step")["dealer-rules"]
        seen.append((vehicles, refused, collector.gauge("forecourt.audit.frozen_days", "market")["stellantis/us"]))
    assert seen == [(6000, 0, 0), (6000, 0, 1), (6000, 0, 2), (4800, 1, 0)]


def test_a_refusal_and_a_frozen_feed_have_alerts():
    (group,) = yaml.safe_load((ROOT / "docs" / "alerts.yaml").read_text())["groups"]
    watched = {metric for rule in group["rules"] for metric in re.findall(r"forecourt_\w+", rule["expr"])}
    assert {"forecourt_audit_refused", "forecourt_audit_frozen_days"} <= watched
