"""Each guard at its boundary, and the flag that lifts it."""

import pyarrow as pa
import pytest
from support.sample import DAY, DEALERS, EXPECTED_RULES
from sync.model import MUST, document, key
from sync.stage import D1, D2, IDLE, LAST_NIGHT, NEXT_DAY, NEXT_WANTED, guards, write_rules

FLAGS = {"--allow-mass-retire", "--allow-new-shape", "--allow-older"}


def stale(count, prefix="OLD", dealer=D1, **more):
    return [document(key(dealer, f"{prefix}{n}"), **more) for n in range(count)]


def refused(stage, guard, flag=None, **options):
    """Asserts that `guard` refuses although every other guard is lifted, and that it names its own flag."""
    result = stage.run_without_writing(4, *sorted(FLAGS - {flag}), **options)
    assert guards(result) == [guard]
    assert result.json["error"]["exit_code"] == 4
    assert flag is None or flag in result.stderr
    return result


def test_retiring_over_a_thousand_and_over_half_needs_allow_mass_retire(stage):
    stage.seed(stale(1001))
    assert refused(stage, "mass_retire", "--allow-mass-retire").json["retired"] == 1001
    assert stage.sync("--allow-mass-retire").json["retired"] == 1001


def test_retiring_exactly_a_thousand_is_allowed(stage):
    stage.seed(stale(1000))
    assert stage.sync().json["retired"] == 1000


def test_retiring_exactly_half_is_allowed_and_one_more_is_not(stage):
    write_rules(stage.market, {("d1", "b1", "OPTION_CODE", f"KEPT{n}"): MUST for n in range(1001)})
    stage.seed(stale(1001, "KEPT") + stale(1001))
    assert stage.run("--dry-run").expect(0).json["retired"] == 1001
    stage.seed(stale(1, "MORE"))
    refused(stage, "mass_retire", "--allow-mass-retire")


def test_locked_and_out_of_scope_documents_do_not_dilute_the_retired_share(stage):
    others = stale(1001, "OWN", isDealerSet=True) + stale(1001, "CA", sync_owner="stellantis/ca")
    stage.seed(stale(1001) + others + stale(1001, dealer=IDLE))
    refused(stage, "mass_retire", "--allow-mass-retire")


def test_max_retire_fraction_moves_the_limit(stage):
    stage.settings["max_retire_fraction"] = 1
    stage.seed(stale(1001))
    assert stage.sync().json["retired"] == 1001


def test_retiring_anything_while_nothing_is_wanted_needs_allow_mass_retire(stage):
    write_rules(stage.market, {cell: rule for cell, rule in EXPECTED_RULES.items() if cell[2] != "OPTION_CODE"})
    stage.seed(stale(1))
    refused(stage, "mass_retire", "--allow-mass-retire")
    assert stage.sync("--allow-mass-retire", wanted={}).json["retired"] == 1
    assert stage.sync(wanted={}).json["retired"] == 0


@pytest.mark.parametrize("shape", [{"without": ["rule"]}, {"rule": "MH"}], ids=["no field", "other values"])
def test_a_collection_mostly_of_another_shape_needs_allow_new_shape(stage, shape):
    stage.seed(stale(49) + stale(51, "ODD", **shape))
    refused(stage, "new_shape", "--allow-new-shape")
    stage.sync("--allow-new-shape")


@pytest.mark.parametrize(
    "documents",
    [
        pytest.param(stale(50) + stale(50, "ODD", rule="MH"), id="exactly half"),
        pytest.param(stale(99, rule="MH"), id="fewer than 100"),
        pytest.param(stale(100, rule="MH", isDealerSet=True), id="locked"),
        pytest.param(stale(100, rule="MH", sync_owner="stellantis/ca"), id="out of scope"),
    ],
)
def test_the_shape_guard_needs_most_of_a_hundred_unlocked_documents_in_scope(stage, documents):
    stage.seed(documents)
    stage.sync()


def test_a_day_older_than_the_rules_tables_newest_needs_allow_older(later):
    refused(later, "older_partition", "--allow-older").expect(4, str(DAY), str(NEXT_DAY))
    later.sync("--allow-older")


def test_a_day_older_than_the_last_one_synced_needs_allow_older(stage, later):
    later.sync(day=NEXT_DAY, wanted=NEXT_WANTED)
    refused(stage, "older_partition", "--allow-older").expect(4, str(DAY), str(NEXT_DAY))
    stage.sync("--allow-older")


def test_after_a_rollback_the_newer_day_syncs_without_a_flag(later):
    later.sync(day=NEXT_DAY, wanted=NEXT_WANTED)
    later.sync("--allow-older")
    later.sync(day=NEXT_DAY, wanted=NEXT_WANTED)


def test_a_newer_partition_that_was_emptied_does_not_count_as_the_newest(later):
    write_rules(later.market, {}, NEXT_DAY)
    later.sync()


def test_a_wanted_key_stamped_by_another_owner_is_refused_whatever_the_flags(stage):
    stage.seed([document(key(D2, "BBB"), sync_owner="stellantis/ca")])
    refused(stage, "foreign_owner").expect(4, "stellantis/ca")


@pytest.mark.parametrize("stored", [44394, 44394.0, 1007], ids=["int", "double", "leading zero lost"])
def test_text_ids_that_the_collection_holds_as_numbers_are_refused_whatever_the_flags(stage, stored):
    stage.seed([document(key(stored, "AAA"), without=["sync_owner"])])
    refused(stage, "id_type")


def test_integer_ids_that_the_collection_holds_as_text_are_refused(stage):
    stage.market.drop(DEALERS)
    stage.market.write(DEALERS, pa.table({"dealer_id": ["d1", "d2"], "dealer_code": [44394, 1007]}))
    stage.seed([document(key(D1, "AAA"), without=["sync_owner"])])
    refused(stage, "id_type")


def test_other_dealers_ids_may_be_of_any_type(stage):
    stage.seed([*LAST_NIGHT, document(key(99999, "AAA"), without=["sync_owner"])])
    stage.sync()


def test_every_refusal_is_reported_at_once(later):
    later.seed([*stale(1001, rule="MH"), document(key(D2, "BBB"), sync_owner="stellantis/ca")])
    found = guards(later.run_without_writing(4))
    assert sorted(found) == ["foreign_owner", "mass_retire", "new_shape", "older_partition"]
