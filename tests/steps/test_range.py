"""`run --from --to` runs each day in turn, and syncs at most the last."""

import pytest
from audit.nights import day
from steps.season import option_rules, stock, stored_option_rules, with_season
from support.sample import DEALERS, FEATURES, HISTORY, RULES, SAMPLE

UNSYNCED = [("coverage-check", 0), ("dealer-rules", 0)]
SYNCED = [*UNSYNCED, ("mongo-sync", 0)]
OEM_IDS = {row["dealer_id"]: row["dealer_code"] for row in SAMPLE[DEALERS]}
MODEL_KEYS = {"b1": "DT_LARAMIE", "b2": "JL_SPORT"}


@pytest.fixture(scope="module")
def season(sample_market, tmp_path_factory):
    return with_season(sample_market.fork(tmp_path_factory.mktemp("range")))


@pytest.fixture
def database(mongo):
    return mongo.fresh_database()


@pytest.fixture
def market(season, database, tmp_path):
    market = season.fork(tmp_path / "market")
    market.config["mongo"]["database"] = database.name
    return market


@pytest.fixture
def run(market, mongo):
    def run(first, last, *args, **options):
        env = {"MONGO_PPM_URI_DEV": mongo.uri}
        return market.run("run", f"--from={day(first)}", f"--to={day(last)}", *args, day=None, env=env, **options)

    return run


def endings(found):
    return [[(step["step"], step["exit_code"]) for step in night["steps"]] for night in found["nights"]]


def stored_days(market, asset):
    return sorted(set(market.table(asset).scan().to_arrow()["partition_date"].to_pylist()))


def assert_has_night(database, night):
    rules = option_rules(stock(night)).items()
    expected = {(OEM_IDS[dealer], MODEL_KEYS[base], code, rule) for (dealer, base, code), (rule, _, _) in rules}
    found = {(d["dealer_id"], d["model_key"], d["attribute_code"], d["rule"]) for d in database.dealer_rules.find()}
    assert found == expected != set()


def test_every_day_is_stored_and_only_the_last_is_synced(market, run, database):
    found = run(1, 3).expect().json
    assert (found["market"], found["from"], found["to"]) == ("stellantis/us", str(day(1)), str(day(3)))
    assert [night["partition"] for night in found["nights"]] == [str(day(night)) for night in (1, 2, 3)]
    assert (endings(found), found["warnings"]) == ([UNSYNCED, UNSYNCED, SYNCED], [])
    assert not any("error" in night for night in found["nights"])
    assert stored_days(market, RULES) == stored_days(market, HISTORY) == [day(1), day(2), day(3)]
    for night in (1, 2, 3):
        assert stored_option_rules(market, night) == option_rules(stock(night))
    assert_has_night(database, 3)
    # Each day sees what the one before it wrote.
    baselines = [night["steps"][1]["result"]["audit"]["baseline"] for night in found["nights"]]
    assert baselines == [None, str(day(1)), str(day(2))]


def test_the_range_ends_on_the_partition_by_default(market, mongo):
    found = market.run("run", f"--from={day(2)}", day=day(3), env={"MONGO_PPM_URI_DEV": mongo.uri}).expect().json
    assert (found["to"], endings(found)) == (str(day(3)), [UNSYNCED, SYNCED])


def test_a_failed_day_does_not_stop_the_next(market, run, database):
    market.write(FEATURES, [], day(2))
    found = run(1, 3).expect(5, str(day(2))).json
    assert endings(found) == [UNSYNCED, [("coverage-check", 0), ("dealer-rules", 5)], SYNCED]
    assert ["error" in night for night in found["nights"]] == [False, True, False]
    assert "features" in found["nights"][1]["error"]["message"]
    assert stored_days(market, RULES) == [day(1), day(3)]
    assert_has_night(database, 3)


def test_the_exit_code_is_the_first_failures_and_a_failed_last_day_syncs_nothing(market, run, database):
    # Night 1 is before the start, which is exit 2, and night 3 has no catalog, which is exit 5.
    market.inference["start_date"] = str(day(2))
    market.write(FEATURES, [], day(3))
    found = run(1, 3).expect(2, str(day(1))).json
    assert [night[1][1] for night in endings(found)] == [2, 0, 5]
    assert found["nights"][2]["steps"][2]["halted"] is True
    assert database.list_collection_names() == []


def test_nothing_is_synced_when_the_rules_table_has_a_newer_day(market, run, database):
    market.run("dealer-rules", day=day(4)).expect()
    found = run(2, 3).expect().json
    assert endings(found) == [UNSYNCED, UNSYNCED]
    (warning,) = found["warnings"]
    assert str(day(3)) in warning and str(day(4)) in warning
    assert warning in run(3, 3, json=False).expect().stdout
    assert (stored_days(market, RULES), database.list_collection_names()) == ([day(2), day(3), day(4)], [])


def test_a_dry_run_writes_nothing_anywhere(market, run, database):
    before = market.footprint()
    assert endings(run(2, 3, "--dry-run").expect().json) == [UNSYNCED, SYNCED]
    assert (market.footprint(), database.list_collection_names()) == (before, [])


def test_people_see_how_each_day_ended(market, run):
    market.write(FEATURES, [], day(2))
    lines = [line.split()[:2] for line in run(2, 3, json=False).expect(5).stdout.splitlines()]
    assert ["FAILED", str(day(2))] in lines and ["done", str(day(3))] in lines


@pytest.mark.parametrize(
    ("args", "word"),
    [
        pytest.param([f"--from={day(2)}", f"--to={day(1)}"], "--from", id="the wrong way round"),
        pytest.param([f"--from={day(-363)}", f"--to={day(3)}"], "366", id="367 days"),
        pytest.param([f"--to={day(3)}"], "--from", id="no first day"),
        pytest.param(["--from=2026-02-30"], "2026-02-30", id="no such day"),
    ],
)
def test_a_bad_range_runs_nothing(market, args, word):
    market.refuses(2, "run", *args, saying=[word])
