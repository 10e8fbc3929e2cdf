"""The three steps together, down to a real MongoDB."""

import datetime as dt
import re

import pytest
import yaml
from pyiceberg.catalog import load_catalog
from support.market import forecourt
from support.sample import CANDIDATES, FEATURES, RULES

STEPS = ["coverage-check", "dealer-rules", "mongo-sync"]
HASH = "[0-9a-f]{32}"


@pytest.fixture
def collection(mongo, market):
    database = mongo.fresh_database()
    market.config["mongo"]["database"] = database.name
    return database.dealer_rules


@pytest.fixture
def run(market, mongo, collection):
    """Returns each step's exit code, or "halted"."""

    def run(code, *args):
        steps = market.run("run", *args, env={"MONGO_PPM_URI_DEV": mongo.uri}).expect(code).json["steps"]
        return {step["step"]: "halted" if step.get("halted") else step["exit_code"] for step in steps}

    return run


def test_run_takes_the_steps_in_order_from_tables_to_documents(run, collection):
    assert list(run(0).items()) == [(step, 0) for step in STEPS]
    assert {(d["dealer_id"], d["model_key"], d["attribute_code"], d["rule"]) for d in collection.find()} == {
        ("44394", "DT_LARAMIE", "AAA", "must_have"),
        ("44394", "DT_LARAMIE", "CCC", "must_not_have"),
        ("44394", "JL_SPORT", "DDD", "must_have"),
        ("01007", "DT_LARAMIE", "AAA", "must_not_have"),
        ("01007", "DT_LARAMIE", "BBB", "must_have"),
        ("01007", "DT_LARAMIE", "CCC", "must_have"),
    }


def test_a_red_check_that_is_not_blocking_halts_nothing(market, run):
    market.write(CANDIDATES, [])
    assert run(0) == dict.fromkeys(STEPS, 0)


def test_a_red_blocking_check_halts_what_follows(market, run, collection):
    market.coverage.update(blocking=True, min_candidates_per_model=100)
    assert list(run(3).values()) == [3, "halted", "halted"]
    assert not market.exists(RULES) and collection.count_documents({}) == 0


@pytest.mark.parametrize(("blocking", "rest"), [(False, 0), (True, "halted")])
def test_a_check_that_cannot_run_halts_the_rest_only_when_blocking(market, run, blocking, rest):
    market.write(CANDIDATES, [])
    market.coverage["blocking"] = blocking
    assert list(run(5, "--require-inputs").values()) == [5, rest, rest]


def test_failed_inference_halts_the_sync(market, run):
    market.write(FEATURES, [])
    assert list(run(5).values()) == [0, 5, "halted"]


def test_run_leaves_out_steps_that_have_no_component(market, run):
    market.config["components"] = market.config["components"][1:2]
    assert run(0) == {"dealer-rules": 0}


def test_a_dry_run_of_every_step_writes_nothing_anywhere(market, run, collection):
    market.run("dealer-rules").expect()
    before = market.footprint()
    assert run(0, "--dry-run") == dict.fromkeys(STEPS, 0)
    assert (market.footprint(), collection.database.list_collection_names()) == (before, [])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's folder and what it printed, from a run with no server and no file."""
    folder = tmp_path_factory.mktemp("demo")
    return folder / "forecourt-demo", forecourt("demo", cwd=folder).expect().stdout


def test_the_demo_shows_shortfalls_documents_and_what_to_try_next(demo):
    folder, text = demo
    for expected in ("never_stocked", "stocked_zero", "thin", "must_have", "MONGO_PPM_URI_DEV", "forecourt explain"):
        assert expected in text
    assert (folder / "report.html").exists()


def test_pyiceberg_reads_the_demos_ten_days_of_rules(demo):
    config = yaml.safe_load((demo[0] / "forecourt.yaml").read_text())
    catalog = load_catalog(**{"name": "default"} | config["catalog"])
    rules = catalog.load_table(f"{config['oem']}_{config['market']}.acceptance_dealer_rules").scan().to_arrow()
    days = set(rules["partition_date"].to_pylist())
    assert (len(days), max(days) - min(days)) == (10, dt.timedelta(days=9))


def test_the_steps_run_on_the_demo_with_no_flags(demo):
    checks = forecourt("coverage-check", "--json", cwd=demo[0]).expect().json["checks"]
    assert [check["passed"] for check in checks] == [False, False]
    assert forecourt("dealer-rules", "--json", cwd=demo[0]).expect().json["rules"] > 0


def test_the_demo_has_hashes_for_ids_and_shows_names(demo):
    folder, text = demo
    (name,) = set(re.findall(r"explain --model (RIDGE_TRAIL-\d{4}) ", text))
    found = forecourt("explain", f"--model={name}", "--json", cwd=folder).expect().json
    assert (found["model_name"], found["reason"]) == (name, "thin")
    dealer = forecourt("explain", "--dealer=01007", "--json", cwd=folder).expect().json
    for each in (found["model_id"], dealer["dealer_id"], dealer["rules"][0]["base_model_id"]):
        assert re.fullmatch(HASH, each)
    assert re.findall(HASH, text + (folder / "report.html").read_text()) == []


def test_every_command_that_the_demo_suggests_works(demo, mongo):
    commands = re.findall(r"^  forecourt (.+?) *# ", demo[1], re.MULTILINE)
    assert "explain --dealer 01007" in commands and any("--compare" in command for command in commands)
    for command in commands:
        text = forecourt(*command.split(), cwd=demo[0], env={"MONGO_PPM_URI_DEV": mongo.uri}).expect().stdout
        # `explain` has one line that gives the ids behind the names.
        assert text and re.findall(HASH, re.sub(r"(?m)^  (model_id|stored as) .*", "", text)) == [], command


def test_a_second_demo_keeps_an_edited_file_and_syncs_when_given_a_server(demo, mongo):
    path = demo[0] / "forecourt.yaml"
    edited = path.read_text() + "# mine\n"
    path.write_text(edited)
    forecourt("demo", demo[0], cwd=demo[0].parent, env={"MONGO_PPM_URI_DEV": mongo.uri}).expect()
    assert path.read_text() == edited
    assert set(mongo.client.forecourt_demo.dealer_rules.distinct("rule")) == {"must_have", "must_not_have"}


def test_the_demo_refuses_to_overwrite_another_markets_tables(market):
    market.refuses(2, "demo", market.folder, saying=["empty folder"])
