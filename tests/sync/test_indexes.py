"""The unique index on the key, and other people's indexes."""

import pytest
from sync.model import KEY, assert_nothing_lost, document, key
from sync.stage import D1, D2, IDLE, IN_SCOPE, LAST_NIGHT, WANTED


def test_the_unique_index_is_created(stage):
    stage.sync()
    [index] = (index for index in stage.collection.list_indexes() if index["name"] != "_id_")
    assert (list(index["key"].items()), index["unique"]) == ([(field, 1) for field in KEY], True)


def test_an_equivalent_index_under_another_name_is_accepted(stage):
    stage.collection.create_index(list(zip(KEY, [1, 1, 1, -1], strict=True)), unique=True, name="theirs")
    stage.seed(LAST_NIGHT)
    stage.sync()
    assert set(stage.collection.index_information()) == {"_id_", "theirs"}


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, id="not unique"),
        pytest.param({"unique": True, "sparse": True}, id="sparse"),
        pytest.param({"unique": True, "partialFilterExpression": {"isDealerSet": False}}, id="partial"),
        pytest.param({"unique": True, "collation": {"locale": "en", "strength": 2}}, id="collated"),
    ],
)
def test_an_index_on_the_key_that_is_not_equivalent_is_named(stage, options):
    stage.collection.create_index(list(KEY), name="theirs", **options)
    stage.run_without_writing(2).expect(2, "theirs")


def test_a_collection_with_a_default_collation_is_refused(stage):
    stage.database.create_collection("dealer_rules", collation={"locale": "en", "strength": 2})
    stage.run_without_writing(2).expect(2, "default collation")


@pytest.mark.parametrize("args", [[], ["--dry-run"]], ids=["real", "dry"])
def test_duplicates_that_block_the_index_are_listed_even_out_of_scope(stage, args):
    repeated = [document(key(D1, "TWICE")), document(key(IDLE, "ALSO"), isDealerSet=True)]
    stage.collection.insert_many([dict(each) for each in LAST_NIGHT + repeated * 2])
    stage.run_without_writing(2, *args).expect(2, D1, "TWICE", IDLE, "ALSO")


def test_unrelated_indexes_are_left_alone(stage):
    stage.collection.create_index("dealer_id", name="theirs")
    stage.sync()
    assert "theirs" in stage.collection.index_information()


def test_a_second_unique_index_that_rejects_an_insert_is_not_taken_for_a_lock_and_nothing_is_retired(stage):
    stage.collection.create_index(["dealer_id", "attribute_code"], unique=True, name="one_per_code")
    before = stage.seed([*LAST_NIGHT, document(key(D2, "CCC", "DISCONTINUED"))])
    stage.run().expect(1, "one_per_code")
    assert before.keys() <= stage.documents().keys()
    assert_nothing_lost(before, stage.documents(), WANTED, IN_SCOPE)


def test_a_second_unique_index_that_rejects_an_update_retires_nothing(stage):
    stage.collection.create_index(["dealer_id", "rule", "slot"], unique=True, name="one_per_slot")
    # Flipping CCC makes it collide with OLD.
    before = stage.seed([document(key(D1, "CCC"), slot=1), document(key(D1, "OLD"), "must_not_have", slot=1)])
    before = stage.seed(document(at, rule, slot=at[3]) for at, rule in WANTED.items() if at not in before)
    stage.run().expect(1, "one_per_slot")
    assert before.keys() == stage.documents().keys()


def test_a_validator_that_rejects_the_documents_retires_nothing(stage):
    before = stage.seed(LAST_NIGHT)
    stage.database.command("collMod", "dealer_rules", validator={"attribute_code": {"$ne": "DDD"}})
    stage.run().expect(1, "validation")
    assert before.keys() <= stage.documents().keys()
