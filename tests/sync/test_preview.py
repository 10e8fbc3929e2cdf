"""`run --dry-run` plans the sync from the rules that it has just inferred."""

import pytest
from support.sample import RULES
from sync.model import COUNTS, MUST_NOT, key
from sync.stage import D1, D2, WANTED

# d1's BBB at 0.4 becomes a must-not-have, d2's at 0.6 flips to one, and what is carried by all stays a must-have.
STRICTER = ["--set=dealer-rules.oc_must_have_threshold=0.9", "--set=dealer-rules.oc_must_not_have_threshold=0.6"]


@pytest.fixture
def version():
    """None of this depends on the server."""
    return "mongo8"


def plan(stage, *args):
    """The sync's counts and samples, from `run`."""
    steps = stage.market.run("run", *args, env={"MONGO_PPM_URI_DEV": stage.mongo.uri}).expect(0).json["steps"]
    result = steps[2]["result"]
    samples = sorted(result["syncs"][0]["samples"], key=lambda sample: sorted(map(str, sample.items())))
    return [result[name] for name in COUNTS], samples


def preview(stage, *args):
    before = stage.market.footprint(), stage.everything()
    planned = plan(stage, "--dry-run", *args)
    assert (stage.market.footprint(), stage.everything()) == before
    return planned


def test_other_thresholds_are_previewed_as_a_real_run_then_applies_them(stage):
    stage.market.drop(RULES)
    plan(stage)
    planned = preview(stage, *STRICTER)
    assert planned[0] == [1, 1, 5, 0, 0]
    assert plan(stage, *STRICTER) == planned
    assert stage.verdicts() == WANTED | {key(D1, "BBB"): MUST_NOT, key(D2, "BBB"): MUST_NOT}


def test_a_preview_needs_no_rules_table(stage):
    stage.market.drop(RULES)
    planned = preview(stage)
    assert planned[0] == [6, 0, 0, 0, 0]
    assert plan(stage)[0] == planned[0]
    assert stage.verdicts() == WANTED


def test_a_preview_has_the_overrides_and_respects_locks(stage):
    stage.market.drop(RULES)
    plan(stage)
    stage.lock(key(D2, "AAA"))
    pin = {"attribute_type": "OPTION_CODE", "attribute_code": "AAA", "rule": MUST_NOT}
    stage.market.inference["overrides"] = [pin | {"dealer_filter": {"region": "north"}}]
    planned = preview(stage, "--set=dealer-rules.nobs_min=11")
    assert planned[0] == [0, 1, 0, 1, 4]
    assert plan(stage, "--set=dealer-rules.nobs_min=11") == planned


def test_a_preview_that_a_guard_would_refuse_exits_4(stage):
    stage.market.drop(RULES)
    plan(stage)
    env = {"MONGO_PPM_URI_DEV": stage.mongo.uri}
    steps = stage.market.refuses(4, "run", "--dry-run", "--set=dealer-rules.nobs_min=11", env=env).json["steps"]
    assert [refusal["guard"] for refusal in steps[2]["result"]["syncs"][0]["refusals"]] == ["mass_retire"]
