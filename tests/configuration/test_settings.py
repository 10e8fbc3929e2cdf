"""Layers, value checks and secrets."""

import pytest
from support.market import forecourt
from support.process import free_port
from support.sample import DAY

FLOOR = "coverage-check.min_candidates_per_model"
FLOOR_VARIABLE = "FORECOURT_COVERAGE_CHECK__MIN_CANDIDATES_PER_MODEL"
THRESHOLDS = ["must_have_threshold", "must_not_have_threshold", "oc_must_have_threshold", "oc_must_not_have_threshold"]


@pytest.mark.parametrize(
    ("env", "args", "floor"),
    [
        pytest.param({}, [], 2, id="file over default"),
        pytest.param({FLOOR_VARIABLE: "3"}, [], 3, id="environment over file"),
        pytest.param({FLOOR_VARIABLE: "3"}, [f"--set={FLOOR}=4"], 4, id="set over environment"),
        pytest.param({}, [f"--set={FLOOR}=4", f"--set={FLOOR}=5"], 5, id="last set"),
    ],
)
def test_the_last_layer_wins(market, env, args, floor):
    market.coverage["min_candidates_per_model"] = 2
    checks = market.run("coverage-check", "--dry-run", *args, env=env).expect().json["checks"]
    assert checks[1]["metadata"]["absolute_floor"] == floor


def test_a_double_underscore_nests_in_the_environment(market):
    uri = market.config["catalog"].pop("uri")
    env = {"FORECOURT_CATALOG__URI": uri, "FORECOURT_DEALER_RULES__NOBS_MIN": "15"}
    assert market.run("dealer-rules", env=env).expect().json["rules"] == 2


def test_set_reaches_a_component_from_a_defs_file_and_the_variables_that_it_uses(migrated):
    assert migrated.run("dealer-rules", "--set", "dealer-rules.nobs_min=15").expect().json["rules"] == 3
    migrated.refuses(2, "dealer-rules", "--set", "vars.start_date=2026-04-01", saying=["2026-04-01"])


@pytest.mark.parametrize(
    ("args", "env", "cause"),
    [
        (["--set=dealer-rules.nob_min=3"], {}, "nobs_min"),
        (["--set=dealer-rule.nobs_min=3"], {}, "dealer-rules"),
        (["--set=nobs_min"], {}, "KEY=VALUE"),
        ([], {"FORECOURT_TIMEZON": "UTC"}, "timezone"),
    ],
)
def test_a_mistyped_set_or_variable_is_an_error(market, args, env, cause):
    market.refuses(2, "dealer-rules", *args, env=env, saying=[cause])


def test_kubernetes_service_links_are_not_settings(market):
    links = {"FORECOURT_SERVICE_HOST": "127.0.0.1", "FORECOURT_PORT": "tcp://127.0.0.1:1", "FORECOURT_PORT_1_TCP": "x"}
    assert market.run("dealer-rules", env=links).expect().json["rules"] == 8


def test_the_file_is_the_flag_then_the_variable_then_the_working_folders(market):
    for name in ("flag", "variable", "folder"):
        market.coverage["min_candidates_per_model"] = len(name)
        market.save().rename(market.folder / f"{name}.yaml")
    (market.folder / "folder.yaml").rename(market.path)

    def floor(*args, **env):
        result = forecourt("coverage-check", "--dry-run", "--json", "--date", DAY, *args, cwd=market.folder, env=env)
        return result.expect().json["checks"][1]["metadata"]["absolute_floor"]

    assert floor("--config", "flag.yaml", FORECOURT_CONFIG="variable.yaml") == len("flag")
    assert floor(FORECOURT_CONFIG="variable.yaml") == len("variable")
    assert floor() == len("folder")


def test_a_missing_file_is_named_and_parent_folders_are_not_searched(market):
    market.save()
    (market.folder / "below").mkdir()
    forecourt("coverage-check", cwd=market.folder / "below").expect(2, "forecourt.yaml")


def test_every_problem_is_reported_at_once_before_the_catalog_is_opened(market):
    market.config["catalog"]["uri"] = f"postgresql://127.0.0.1:{free_port()}/lake"
    market.config.update(timezone="Detroit", deployment="staging")
    market.coverage.update(active_model_years=0, orderable_models_filter="a AND", blocking=["models_have_cars"])
    market.inference.update(must_have_threshold="high", oc_must_not_have_threshold=0.7, nob_min=1)
    del market.sync["collection"]
    causes = ["Detroit", "staging", "active_model_years", "orderable_models_filter", "models_have_cars", "high"]
    market.refuses(2, "dealer-rules", saying=[*causes, "oc_must_not_have_threshold", "nob_min", "collection"])


def test_required_settings_are_named_when_missing(market):
    for name in THRESHOLDS:
        del market.inference[name]
    del market.config["oem"], market.config["market"], market.sync["base_model_id_fields"]
    market.refuses(2, "dealer-rules", saying=[*THRESHOLDS, "oem", "market", "base_model_id_fields"])


@pytest.mark.parametrize(
    "setting",
    [
        "dealer-rules.must_not_have_threshold=0.92",
        "dealer-rules.oc_must_have_threshold=0.1",
        "dealer-rules.must_have_threshold=92",
        "dealer-rules.oc_must_not_have_threshold=-0.1",
        "dealer-rules.must_have_threshold=nan",
        "dealer-rules.nobs_min=-1",
        "dealer-rules.start_date=01/02/2026",
        "coverage-check.candidate_coverage_factor=-5",
        "coverage-check.min_candidates_per_model=1.5",
        "coverage-check.blocking=maybe",
        "catalog.type=hive",
    ],
)
def test_a_value_out_of_range_is_refused_by_name(market, setting):
    market.refuses(2, "dealer-rules", "--set", setting, saying=[setting.split("=")[0].split(".")[1]])


def test_thresholds_may_be_zero_and_one(market):
    market.inference.update(zip(THRESHOLDS, [1, 0, 1, 0], strict=True))
    # d1: BLUE, AAA, CCC and DDD. d2: CCC.
    assert market.run("dealer-rules").expect().json["rules"] == 5


def test_secrets_appear_in_no_output_or_log(market):
    market.config["catalog"] |= {"s3.access-key-id": "reader", "s3.secret-access-key": "{{ env.KEY }}"}
    env = {"KEY": "hunter2", "FORECOURT_LOG": "trace", "MONGO_PPM_URI_DEV": "mongodb://app:hunter2@127.0.0.1:port/ppm"}
    runs = [("validate", "--offline", 0), ("dealer-rules", "--json", 0), ("mongo-sync", "--json", 2)]
    for command, flag, code in runs:
        result = market.run(command, flag, env=env).expect(code)
        assert "hunter2" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    "catalog",
    [
        pytest.param("{type: rest, token: hunter2, uri: [}", id="a syntax error on its line"),
        pytest.param("{type: rest, token: [hunter2]}", id="a wrong type"),
        pytest.param("{type: rest, token: 'hunter2{{ '}", id="a broken template"),
        pytest.param("{type: sql, uri: 'mysql://etl:hunter2@127.0.0.1/lake'}", id="an unsupported database"),
    ],
)
def test_an_error_does_not_quote_a_secret(tmp_path, catalog):
    component = "{type: ai_dagster.components.CandidatesOutputComponent, attributes: {coverage_check: {}}}"
    (tmp_path / "forecourt.yaml").write_text(f"oem: a\nmarket: b\ncatalog: {catalog}\ncomponents: [{component}]\n")
    result = forecourt("coverage-check", cwd=tmp_path).expect(2)
    assert "hunter2" not in result.stdout + result.stderr


def test_set_does_not_replace_a_mapping_that_a_template_stands_for(market):
    market.config["vars"] = {"check": dict(market.coverage)}
    market.config["components"][0]["attributes"]["coverage_check"] = "{{ check }}"
    market.refuses(2, "coverage-check", "--set=coverage-check.max_breakdown_rows=9", saying=["coverage_check", "vars"])
    checks = market.run("coverage-check", "--set=vars.check.min_candidates_per_model=7").expect().json["checks"]
    assert checks[1]["metadata"]["absolute_floor"] == 7


def test_a_set_before_the_command_is_not_lost_to_one_after_it(market):
    market.save()
    result = forecourt(f"--set={FLOOR}=4", "coverage-check", "--set=history=false", cwd=market.folder)
    result.expect(2, "--set", "after the command")


def test_an_undefined_variable_inside_a_mapping_is_an_error(market):
    market.config["components"][0]["attributes"]["coverage_check"] = "{{ {'orderable_models_filter': typo} }}"
    market.refuses(2, "coverage-check", saying=["typo", "undefined"])


@pytest.mark.parametrize("template", ["{{ 'x' * 100000 }}", "{% for i in range(5000) %}{% endfor %}"])
def test_the_template_limits_hold_for_the_whole_configuration(market, template):
    market.config["vars"] = {"once": template}
    market.run("validate", "--offline").expect()
    market.config["vars"] = {"often": [template] * 50}
    market.refuses(2, "coverage-check", saying=["limit"])


@pytest.mark.parametrize("aggregate", ["QUANTILE_CONT(model_year, 0.5)", "CORR(model_year, model_year)"])
def test_a_predicate_cannot_use_a_statistic_of_other_rows(market, aggregate):
    market.coverage["orderable_models_filter"] = f"model_year > {aggregate}"
    market.refuses(2, "coverage-check", saying=["aggregates"])


def test_a_null_partition_column_cannot_erase_the_other_days_of_the_rules_table(market):
    market.run("dealer-rules").expect()
    unset = "--set=tables.acceptance/dealer_rules.partition_column=null"
    market.refuses(2, "dealer-rules", unset, saying=["erase", "partition_column"])


@pytest.mark.parametrize(
    "assignment", [" catalog.token=hunter2", "catalog.s3={session-token: hunter2}", "catalog.uri=http://a:hunter2@b"]
)
def test_submit_keeps_secrets_out_of_the_job(tmp_path, assignment):
    result = forecourt("submit", "dealer-rules", f"--set={assignment}", cwd=tmp_path).expect(2, "secret")
    assert "hunter2" not in result.stdout + result.stderr
