"""A run with the default deployment cannot hurt production."""

import pytest
from audit.nights import day, right_documents, stock, tables, without
from audit.site import warned
from support.sample import EXPECTED_RULES, HISTORY, INVENTORY, RULES
from sync.stage import WANTED, guards

BRANCH, PROD = "--set=deployment=branch", "--set=deployment=prod"
OWNER = "forecourt.deployment"
EVERY_FLAG = [
    f"--allow-{name}" for name in ("unusual-inputs", "mass-flip", "mass-retire", "new-keys", "new-shape", "older")
]

each_table = pytest.mark.parametrize(("step", "asset"), [("dealer-rules", RULES), ("coverage-check", HISTORY)])


def unstamp(table, *prefixes):
    names = [name for name in table.properties if name.startswith(prefixes)]
    table.transaction().remove_properties(*names).commit_transaction()


def sync_as_prod(stage, *args, **options):
    return stage.market.run("mongo-sync", PROD, *args, env={"MONGO_PPM_URI": stage.mongo.uri}, **options)


@each_table
def test_a_branch_cannot_write_prods_table(market, step, asset):
    market.run(step, PROD).expect(0)
    assert market.table(asset).properties[OWNER] == "prod"
    refusal = market.refuses(4, step, "--allow-unusual-inputs", saying=[market.identifier(asset), "prod"])
    assert refusal.json["error"]["exit_code"] == 4


@each_table
def test_a_branch_cannot_write_a_table_that_nobody_stamped_and_prod_claims_it(market, step, asset):
    market.run(step).expect(0)
    unstamp(market.table(asset), "forecourt.")
    market.refuses(4, step, saying=[market.identifier(asset)])
    market.run(step, PROD).expect(0)
    assert market.table(asset).properties[OWNER] == "prod"


def test_a_branch_may_preview_against_a_table_that_it_may_not_write(stage):
    assert stage.market.run("dealer-rules", "--dry-run").expect(0).json["changes"]["unchanged"] == 8


@each_table
def test_prod_takes_over_a_table_that_a_branch_created_with_a_warning(market, step, asset):
    market.run(step).expect(0)
    assert market.table(asset).properties[OWNER] == "branch"
    assert warned(market.run(step, PROD).expect(0).json, market.identifier(asset), "branch")
    assert market.table(asset).properties[OWNER] == "prod"
    assert not warned(market.run(step, PROD).expect(0).json, "branch")
    market.refuses(4, step)


def test_prod_never_audits_against_a_day_that_a_branch_wrote(fresh):
    fresh.write(1, {INVENTORY: without(stock(1), 0.5)})
    for step in ("coverage-check", "dealer-rules"):
        fresh.accepts(step, 1, BRANCH)
        assert fresh.accepts(step, 3)["baseline"] is None
        assert fresh.accepts(step, 0)["baseline"] == str(day(3))


@pytest.mark.parametrize("records", [(), ("forecourt.day.", "forecourt.settings.")], ids=["now", "first release"])
def test_prod_never_publishes_a_day_that_a_branch_wrote(fresh, records):
    fresh.accepts("dealer-rules", 0, BRANCH)
    if records:
        unstamp(fresh.market.table(RULES), *records)
    assert guards(fresh.run("mongo-sync", 0, *EVERY_FLAG)) == ["branch_rules"]
    # Taking the table over does not make the branch's days prod's.
    assert fresh.accepts("dealer-rules", 1)["baseline"] is None
    assert guards(fresh.run("mongo-sync", 0, *EVERY_FLAG)) == ["branch_rules"]
    assert fresh.app.everything() == {}
    fresh.accepts("dealer-rules", 0)
    fresh.run("mongo-sync", 0, "--allow-older").expect(0)
    assert fresh.app.verdicts() == right_documents(tables(0))


def test_a_branchs_later_day_does_not_hold_up_prods_sync(fresh):
    fresh.accepts("dealer-rules", 3, BRANCH)
    fresh.run("run", 1).expect(0)
    assert fresh.app.verdicts() == right_documents(tables(1))


def test_a_branch_never_writes_a_collection_that_prod_has_synced(stage):
    stage.sync()
    sync_as_prod(stage).expect(0)
    assert guards(stage.run_without_writing(4, *EVERY_FLAG)) == ["prod_collection"]
    stage.settings["collection"] = "scratch_rules"
    stage.sync()


def test_a_branchs_sync_leaves_no_note_on_prods_history(stage):
    stage.market.run("coverage-check", PROD).expect(0)
    before = stage.market.footprint()
    stage.sync()
    assert stage.market.footprint() == before and stage.market.verdicts() == EXPECTED_RULES


@pytest.mark.parametrize("name", ["admin", "local", "config"])
def test_a_uri_that_ends_in_a_system_database_does_not_name_the_apps(stage, name):
    uri = f"{stage.mongo.uri}/{name}"
    stage.run("--set=mongo.database=null", uri=uri).expect(2, "mongo.database")
    stage.run(uri=uri).expect(0)
    assert stage.verdicts() == WANTED
    assert not {"dealer_rules", "forecourt_sync"} & set(stage.mongo.client[name].list_collection_names())
