"""Dagster's components and templates, and which keys are known."""

import json

import pytest
import yaml
from support.market import forecourt
from support.sample import DAY, EXPECTED_RULES

OVERRIDE = {("d1", "b1", "TRANSMISSION_TYPE", "MANUAL"): "must_not_have"}
PREFIX = "ai_dagster.components."


def pin(dealer_code):
    cell = {"attribute_type": "TRANSMISSION_TYPE", "attribute_code": "MANUAL", "rule": "must_not_have"}
    return [{"dealer_filter": {"dealer_code": dealer_code}} | cell]


def floor_metadata(market, **options):
    return market.run("coverage-check", "--dry-run", **options).expect().json["checks"][1]["metadata"]


@pytest.mark.parametrize("form", ["files", "inline", "one file of several documents"])
def test_dagsters_components_load_as_written(migrated, form):
    texts = [(migrated.folder / path).read_text() for path in migrated.config["components"]]
    if form == "inline":
        migrated.config["components"] = [yaml.safe_load(text) for text in texts]
    elif form != "files":
        (migrated.folder / "defs.yaml").write_text("---\n".join(texts))
        migrated.config["components"] = ["defs.yaml"]
    # Were the menus' template not resolved, m1's three packages would raise its floor to 15.
    assert floor_metadata(migrated)["models_below_floor"] == 0
    migrated.run("dealer-rules").expect()
    assert migrated.verdicts() == EXPECTED_RULES | OVERRIDE
    migrated.run("mongo-sync", day="2025-12-31").expect(2, "2026-01-01")


def test_a_defs_file_is_relative_to_the_configuration_and_not_the_working_folder(migrated, tmp_path):
    result = forecourt("dealer-rules", "--json", "--date", DAY, "--config", migrated.save(), cwd=tmp_path)
    assert result.expect().json["rules"] == 9


def test_a_missing_defs_file_is_named(market):
    market.config["components"].append("defs/absent.yaml")
    market.refuses(2, "dealer-rules", saying=["defs/absent.yaml"])


def test_a_whole_expression_takes_its_values_type(market):
    market.config["vars"] = {"base": 3}
    market.coverage.update(min_candidates_per_model="{{ base * 2 + 1 }}", blocking="{{ base > 2 }}")
    check = market.run("coverage-check").expect(3).json["checks"][1]
    assert (check["metadata"]["absolute_floor"], check["blocking"]) == (7, True)


@pytest.mark.parametrize("code", ["01007", "{{ code }}", "0{{ 1000 + 7 }}", "{{ env.DEALER }}"])
def test_text_stays_text_and_keeps_its_leading_zero(market, code):
    market.config["vars"] = {"code": "01007"}
    market.inference["overrides"] = pin(code)
    market.run("dealer-rules", env={"DEALER": "01007"}).expect()
    assert [row["dealer_id"] for row in market.rules() if row["source"] == "override"] == ["d2"]


@pytest.mark.parametrize(
    ("template", "floor"), [("{{ env.FLOOR }}", 4), ("{{ env('FLOOR', 9) }}", 4), ("{{ env('UNSET_FLOOR', 9) }}", 9)]
)
def test_templates_read_the_environment(market, template, floor):
    market.coverage["min_candidates_per_model"] = template
    assert floor_metadata(market, env={"FLOOR": "4"})["absolute_floor"] == floor


@pytest.mark.parametrize("template", ["{{ absent }}", "x AND {{ absent }}", "{{ env.absent }}"])
def test_an_undefined_variable_is_an_error(market, template):
    market.coverage["orderable_models_filter"] = template
    market.refuses(2, "coverage-check", saying=["absent", "orderable_models_filter"])


@pytest.mark.parametrize(
    ("section", "typo", "meant"),
    [
        ("config", "time_zone", "timezone"),
        ("coverage", "active_model_year", "active_model_years"),
        ("inference", "alowed_attribute_types", "allowed_attribute_types"),
        ("sync", "dealer_id_feild", "dealer_id_field"),
    ],
)
def test_an_unknown_key_suggests_the_nearest_known_one(market, section, typo, meant):
    getattr(market, section)[typo] = "x"
    market.refuses(2, "coverage-check", saying=[typo, meant])


def test_what_belongs_to_the_rest_of_dagster_is_ignored(market):
    candidates = market.config["components"][0]
    candidates.update(
        template_vars_module=".template_vars", requirements={"env": ["X"]}, post_processing={"assets": []}
    )
    candidates["attributes"].update(max_optional_depth=3, max_per_base="{{ only_dagster_knows }}")
    other = {"type": PREFIX + "AttributeStatisticsComponent", "attributes": {"name": "{{ only_dagster_knows }}"}}
    market.config["components"].append(other)
    assert floor_metadata(market)["models_in_scope"] == 2


def test_a_near_miss_of_coverage_check_is_an_error(market):
    attributes = market.config["components"][0]["attributes"]
    attributes["coverage_chek"] = attributes.pop("coverage_check")
    market.refuses(2, "dealer-rules", saying=["coverage_chek", "coverage_check"])


def test_a_checks_setting_left_outside_coverage_check_is_an_error(market):
    market.config["components"][0]["attributes"]["blocking"] = market.coverage.pop("blocking")
    market.refuses(2, "coverage-check", saying=["blocking", "coverage_check"])


def test_a_near_miss_of_a_component_type_is_an_error(market):
    market.config["components"][1]["type"] = PREFIX + "DealerRuleComponent"
    market.refuses(2, "coverage-check", saying=["DealerRuleComponent", "DealerRulesComponent"])


@pytest.mark.parametrize(("index", "step"), [(0, "coverage-check"), (1, "dealer-rules"), (2, "mongo-sync")])
def test_running_a_step_that_has_no_component_is_an_error(market, index, step):
    missing = market.config["components"].pop(index)["type"].removeprefix(PREFIX)
    market.refuses(2, step, saying=[missing])


def test_a_second_dealer_rules_component_is_an_error(market):
    market.config["components"].append(json.loads(json.dumps(market.config["components"][1])))
    market.refuses(2, "dealer-rules", saying=["DealerRulesComponent"])


def test_every_component_takes_op_tags(market):
    resources = {"requests": {"cpu": "2", "memory": "4Gi"}}
    tags = [
        {"dagster-k8s/config": json.dumps({"container_config": {"resources": resources}}), "team": "ordering"},
        {"dagster-k8s/config": {"container_config": {}}, "dagster-k8s/resource_requirements": resources},
        {"ecs/cpu": "2048", "ecs/memory": 4096, "ecs/ephemeral_storage": 30},
    ]
    for component, op_tags in zip(market.config["components"], tags, strict=True):
        component["attributes"]["op_tags"] = op_tags
    assert market.run("dealer-rules").expect().json["warnings"] == []
