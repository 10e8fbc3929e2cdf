"""Documents that the sync must leave alone: those with any kind of lock, and those of a dealer that it left out."""

import pytest
from audit.site import warned
from support.sample import DEALERS, INVENTORY, SAMPLE, vehicles
from sync.model import MUST, MUST_NOT, assert_includes, document, key
from sync.proxy import WRITES, At
from sync.stage import D1, D2, IDLE, LAST_NIGHT, WANTED


@pytest.mark.parametrize("lock", ["true", 1, 0, "false", "", 1.0, {}, [], [False], [None]], ids=repr)
def test_anything_but_false_null_or_absent_is_a_lock_with_a_warning(stage, lock):
    # One each that would be restamped, updated and retired.
    before = stage.seed(document(key(D1, code), MUST, isDealerSet=lock) for code in ("AAA", "CCC", "OLD"))
    result = stage.sync().json
    assert (result["skipped_locked"], result["retired"]) == (2, 0)
    assert_includes(stage.documents(), before)
    assert warned(result, "isDealerSet")


def test_false_null_and_absent_are_no_lock_and_true_needs_no_warning(stage):
    shapes = {"CCC": {"isDealerSet": None}, "OLD": {"isDealerSet": None}, "GONE": {"without": ["isDealerSet"]}}
    stage.seed(document(key(D1, code), MUST, **shape) for code, shape in shapes.items())
    stage.seed([document(key(D1, "OFF")), document(key(D1, "AAA"), isDealerSet=True)])
    assert stage.sync().json["warnings"] == []
    assert stage.verdicts() == WANTED


@pytest.mark.parametrize("lock", ["true", [False]], ids=repr)
def test_such_a_lock_holds_when_it_is_set_after_the_plan(stage, lock):
    before, edited = stage.seed(LAST_NIGHT), {}

    def set_locks():
        edited.update({key(D1, code): stage.lock(key(D1, code), isDealerSet=lock) for code in ("AAA", "CCC", "OLD")})

    result = stage.run_through(At(set_locks, *WRITES))
    stage.assert_synced(before | edited, result)


def test_explain_shows_such_a_lock(stage):
    stage.seed([document(key(D2, "BBB"), MUST_NOT, isDealerSet=1)])
    cell = ["--dealer=01007", "--model=DT_LARAMIE", "--code=BBB"]
    (shown,) = (
        stage.market.run("explain", *cell, env={"MONGO_PPM_URI_DEV": stage.mongo.uri}).expect(0).json["documents"]
    )
    assert (shown["locked"], shown["rule"]) == (True, MUST_NOT)


@pytest.mark.parametrize("column", [None, "dc_active_first_seen"])
def test_a_dealer_that_is_left_out_for_having_two_oem_ids_keeps_its_documents(stage, column):
    stage.settings["active_dealers_column"] = column
    stage.market.write(DEALERS, [*SAMPLE[DEALERS], SAMPLE[DEALERS][2] | {"dealer_code": "55556"}])
    stage.market.write(INVENTORY, SAMPLE[INVENTORY] + vehicles(1, "d3", "m1", []))
    before = stage.seed([document(key(IDLE, "AAA")), document(key("55556", "AAA"))])
    result = stage.sync().json
    assert_includes(stage.documents(), before)
    assert warned(result, "d3", "left out")
