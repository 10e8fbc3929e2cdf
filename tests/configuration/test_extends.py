"""Markets share settings through `extends`."""

import pytest
import yaml
from support.market import forecourt
from support.sample import DAY

RULES, SYNC = (f"ai_dagster.components.{name}" for name in ("DealerRulesComponent", "DealerRulesMongoComponent"))


@pytest.fixture
def write(market):
    """Writes a file beside the market's own, which is `forecourt.yaml`."""
    market.save()

    def write(name, **values):
        path = market.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(yaml.safe_dump(values))

    return write


def run(market, *args, name="own.yaml"):
    return forecourt(*args, f"--config={market.folder / name}", f"--date={DAY}", "--json", cwd=market.folder.parent)


def settings(market, name="own.yaml"):
    return run(market, "validate", "--offline", name=name).expect(0).json["settings"]


def component(kind, **attributes):
    return {"type": kind, "attributes": attributes}


def test_a_file_that_only_extends_another_is_that_market(market, write):
    write("own.yaml", extends="forecourt.yaml")
    assert settings(market) == settings(market, "forecourt.yaml")


def test_mappings_merge_and_later_files_win(market, write):
    write("first.yaml", timezone="Asia/Tokyo", mongo={"lease_seconds": 30, "lease_wait_seconds": 31})
    write("second.yaml", timezone="Europe/Rome", mongo={"lease_seconds": 40})
    write("own.yaml", extends=["forecourt.yaml", "first.yaml", "second.yaml"], mongo={"lease_wait_seconds": 50})
    found = settings(market)
    assert found["timezone"] == "Europe/Rome"
    assert found["mongo"] == {"database": "ppm", "lease_seconds": 40, "lease_wait_seconds": 50}


def test_components_of_one_type_and_name_merge_and_lists_are_replaced(market, write):
    changes = [
        component(RULES, nobs_min=15, allowed_attribute_types=["PAINT_COLOR"]),
        component(SYNC, name="option_code_rules_mongo", base_model_id_fields=["model_code"]),
        component(SYNC, name="fleet", collection="fleet_rules", base_model_id_fields=["trim_identifier"]),
    ]
    write("own.yaml", extends="forecourt.yaml", components=changes)
    merged = settings(market)
    market.inference.update(changes[0]["attributes"])
    market.sync.update(changes[1]["attributes"])
    market.config["components"].append(changes[2])
    assert merged == settings(market, market.save().name)
    assert run(market, "dealer-rules", "--dry-run").expect(0).json["rules"] == 2


def test_each_path_is_relative_to_the_file_that_names_it(market, write):
    write("common/defs.yaml", **component(RULES, nobs_min=15))
    write("common/oem.yaml", extends="../forecourt.yaml", components=["defs.yaml"])
    write("own.yaml", extends="common/oem.yaml")
    assert run(market, "dealer-rules", "--dry-run").expect(0).json["rules"] == 2


def test_a_shared_template_takes_the_markets_variables_and_set_still_wins(market, write):
    write("shared.yaml", extends="forecourt.yaml", vars={"n": 1}, components=[component(RULES, nobs_min="{{ n }}")])
    write("own.yaml", extends="shared.yaml", vars={"n": 15})
    assert run(market, "dealer-rules", "--dry-run").expect(0).json["rules"] == 2
    assert run(market, "dealer-rules", "--dry-run", "--set=dealer-rules.nobs_min=10").expect(0).json["rules"] == 8


@pytest.mark.parametrize(
    ("shared", "word"),
    [
        pytest.param({"extends": "own.yaml"}, "extends", id="a circle"),
        pytest.param({"extends": "absent.yaml"}, "absent.yaml", id="a missing file"),
        pytest.param({"extends": {"file": "forecourt.yaml"}}, "extends", id="a mapping"),
        pytest.param({"extends": "forecourt.yaml", "timezon": "UTC"}, "timezone", id="a mistyped key"),
    ],
)
def test_a_fault_in_a_shared_file_is_exit_2(market, write, shared, word):
    write("shared.yaml", **shared)
    write("own.yaml", extends="shared.yaml")
    run(market, "dealer-rules").expect(2, word)
