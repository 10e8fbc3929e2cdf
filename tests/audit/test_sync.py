"""The sync audits its dealers, and refuses mass flips and keys that miss the collection."""

import pytest
from audit.nights import DEALER_IDS, day, right_documents, right_rules, stock, tables
from audit.site import ALLOW
from support.sample import DEALERS, INVENTORY, SAMPLE
from sync.model import MUST, MUST_NOT, document, key
from sync.stage import D1, guards, write_rules

FLAGS = {ALLOW, "--allow-mass-flip", "--allow-new-keys", "--allow-mass-retire", "--allow-new-shape", "--allow-older"}


def refused(stage, guard, flag):
    """Asserts that `guard` refuses although every other is lifted, and that it names its own flag."""
    assert guards(stage.run_without_writing(4, *sorted(FLAGS - {flag})).expect(4, flag)) == [guard]


def want(stage, verdicts):
    """Gives d1 these rules, and returns their documents."""
    write_rules(stage.market, {("d1", "b1", "OPTION_CODE", code): rule for code, rule in verdicts.items()})
    return {key(D1, code): rule for code, rule in verdicts.items()}


def codes(count, rule=MUST, prefix="C"):
    return {f"{prefix}{n}": rule for n in range(count)}


def seed(stage, verdicts, **more):
    stage.seed(document(key(D1, code), rule, **more) for code, rule in verdicts.items())


@pytest.mark.parametrize(("old", "new"), [(MUST, MUST_NOT), (MUST_NOT, MUST)])
def test_a_hundred_flips_of_either_verdict_need_allow_mass_flip(stage, old, new):
    # The other verdict's documents are many, and do not dilute the share.
    steady = codes(2500, new, "S")
    seed(stage, codes(200, old) | steady)
    wanted = want(stage, codes(200, old) | codes(100, new) | steady)
    refused(stage, "mass_flip", "--allow-mass-flip")
    assert stage.sync("--allow-mass-flip", wanted=wanted).json["updated"] == 100


@pytest.mark.parametrize(("live", "flips"), [(99, 99), (2500, 100)], ids=["fewer than 100", "4%"])
def test_few_flips_pass(stage, live, flips):
    seed(stage, codes(live))
    assert stage.sync(wanted=want(stage, codes(live) | codes(flips, MUST_NOT))).json["updated"] == flips


def test_locked_documents_do_not_flip(stage):
    seed(stage, codes(200), isDealerSet=True)
    assert stage.sync(wanted=want(stage, codes(200, MUST_NOT))).json["skipped_locked"] == 200


def test_thresholds_that_flip_the_rules_are_stopped_at_the_app(live):
    live.market.inference.update(oc_must_have_threshold=1, oc_must_not_have_threshold=0.95)
    before = live.app.everything()
    _, rules, sync = live.run("run", 1).expect(4, "--allow-mass-flip").json["steps"]
    assert (rules["exit_code"], sync["exit_code"], live.app.everything()) == (0, 4, before)
    assert live.run("run", 1, "--allow-mass-flip").expect(0).json["steps"][2]["result"]["updated"] > 100


@pytest.mark.parametrize("stamp", [{}, {"without": ["sync_owner"]}], ids=["ours", "not yet adopted"])
def test_a_wrong_dealer_id_field_needs_allow_new_keys(stage, stamp):
    seed(stage, codes(50), **stamp)
    want(stage, codes(50))
    stage.settings["dealer_id_field"] = "region"
    stage.market.write(DEALERS, [row | {"region": f"r{row['dealer_id']}"} for row in SAMPLE[DEALERS]])
    refused(stage, "new_keys", "--allow-new-keys")
    assert stage.run("--allow-new-keys").expect(0).json["inserted"] == 50


def test_a_wrong_model_key_needs_allow_new_keys(stage):
    seed(stage, codes(60))
    want(stage, codes(60))
    stage.settings["model_key_separator"] = "-"
    refused(stage, "new_keys", "--allow-new-keys")


@pytest.mark.parametrize(
    ("live", "wanted"),
    [
        pytest.param(codes(49, prefix="OLD"), codes(100), id="49 documents"),
        pytest.param(codes(100, prefix="OLD"), codes(49), id="49 inserts"),
        pytest.param(codes(10) | codes(90, prefix="OLD"), codes(100), id="a tenth matches"),
    ],
)
def test_new_keys_pass_in_a_small_collection_or_when_some_match(stage, live, wanted):
    seed(stage, live)
    stage.sync(wanted=want(stage, wanted))


def test_another_markets_documents_do_not_make_a_first_sync_suspect(stage):
    stage.seed(document(key("90001", code), sync_owner="stellantis/ca") for code in codes(100))
    assert stage.sync(wanted=want(stage, codes(100))).json["inserted"] == 100


def inactive(night, count):
    return [
        row | {"dc_active_first_seen": None} if row["dealer_id"] in DEALER_IDS[:count] else row for row in stock(night)
    ]


def test_dealers_that_turn_inactive_in_numbers_are_refused_until_the_flag_accepts_them(live):
    for night in (1, 2):
        live.write(night, {INVENTORY: inactive(night, 10)})
    live.accepts("dealer-rules", 1)
    audit = live.refuses(5, "mongo-sync", 1)
    assert audit["baseline"] == str(day(0)) and (40, 30) in [(move["from"], move["to"]) for move in audit["moves"]]
    live.accepts("mongo-sync", 1, "--dry-run", "--set=audit.max_dealer_change=0.3")
    live.accepts("mongo-sync", 1, ALLOW)
    live.accepts("dealer-rules", 2)
    assert live.accepts("mongo-sync", 2)["baseline"] == str(day(1))


def test_dealers_that_vanish_from_their_table_keep_their_documents_with_history_off(fresh):
    fresh.market.config["history"] = False
    del fresh.market.sync["active_dealers_column"]
    write_rules(fresh.market, right_rules(tables(0)), day(0))
    assert fresh.accepts("mongo-sync", 0)["baseline"] is None
    rules = {cell: rule for cell, rule in right_rules(tables(1)).items() if cell[0] not in DEALER_IDS[:5]}
    write_rules(fresh.market, rules, day(1))
    fresh.write(1, {DEALERS: tables(1)[DEALERS][5:]})
    fresh.refuses(5, "mongo-sync", 1)
    assert fresh.app.verdicts() == right_documents(tables(0))
