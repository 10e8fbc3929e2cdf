"""Row-level deletes. Each table holds the sample and some ghosts: exactly the ghosts must go.

Each test also holds a delete that names live rows and does not apply to them.
"""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest
from lakes.deletes import deletion_vectors, equality_deletes, position_deletes
from lakes.handmade import DELETED, EXISTING, Handmade
from lakes.layouts import AFTER, BEFORE, BY_DAY, change, create, dated, on, outcome
from pyiceberg.types import LongType, StringType
from support.sample import CANDIDATES, DAY, INVENTORY

TODAY = {"partition": on(DAY)}


@pytest.fixture(params=[CANDIDATES, INVENTORY], ids=["candidates", "inventory"])
def asset(request):
    return request.param


def live(asset):
    """The sample's rows, whose `key` counts from 0."""
    rows = dated(asset)
    return change(rows, key=pa.array(range(len(rows)), pa.int32()), lot="a")


def ghosts(asset, count=6):
    """More rows of the day, with other VINs, whose `key` counts from 100."""
    rows = change(dated(asset, BEFORE), partition_date=DAY).slice(0, count)
    return change(rows, key=pa.array(range(100, 100 + count), pa.int32()), lot="a")


def keys(*values):
    return pa.table({"key": pa.array(values, pa.int32())})


def joined(*parts):
    return pa.concat_tables(parts)


def empty(market, asset, spec=BY_DAY, version=None):
    create(market, asset, live(asset).schema, spec)
    return Handmade(market, asset, version)


def by_position(table, positions, **entry):
    """Deletion vectors in format 3, and a position delete file before it."""
    if table.version == 3:
        return deletion_vectors(table, positions, **entry)
    return [position_deletes(table, positions, **entry)]


def assert_pyiceberg_agrees(market, asset):
    assert sorted(row["key"] for row in market.read(asset)) == live(asset)["key"].to_pylist()


@pytest.mark.parametrize("version", [2, 3], ids=["position-deletes", "deletion-vectors"])
class TestByPosition:
    def test_one_delete_file_for_several_data_files(self, market, plain, asset, version):
        table, rows, extra = empty(market, asset, version=version), live(asset), ghosts(asset)
        first = table.data(joined(extra[:1], rows[:8], extra[1:2]), {"row_group_size": 4}, **TODAY)
        second = table.data(joined(rows[8:10], extra[2:5], rows[10:12]), **TODAY)
        untouched, emptied = table.data(rows[12:], **TODAY), table.data(extra[5:], **TODAY)
        table.commit([first, second, untouched, emptied])
        positions = {first.path: [0, 9], second.path: [2, 3, 4], emptied.path: [0], f"{untouched.path}.gone": [0, 1]}
        table.commit(by_position(table, positions, **TODAY))
        assert_pyiceberg_agrees(market, asset)
        assert outcome(market) == plain

    def test_positions_count_the_rows_of_other_days(self, market, plain, asset, version):
        table, rows = empty(market, asset, {}, version), live(asset)
        earlier = change(rows, partition_date=BEFORE)
        data = table.data(joined(earlier, rows[:3], ghosts(asset), rows[3:]), {"row_group_size": 5})
        start = len(earlier) + 3
        # In the data's own commit, as a streaming writer does it.
        table.commit([data], by_position(table, {data.path: [0, 1, *range(start, start + 6)]}))
        assert_pyiceberg_agrees(market, asset)
        assert outcome(market) == plain

    def test_positions_far_into_a_large_file(self, market, plain, asset, version):
        table, rows = empty(market, asset, version=version), live(asset)
        many = ghosts(asset).take([0] * 70_000)
        data = table.data(joined(rows[:5], many, rows[5:], many[:10]), {"row_group_size": 68_000}, **TODAY)
        end = len(rows) + len(many)
        table.commit([data], by_position(table, {data.path: [*range(5, 70_005), *range(end, end + 10)]}, **TODAY))
        assert outcome(market) == plain

    def test_a_delete_that_was_removed_no_longer_applies(self, market, plain, asset, version):
        table = empty(market, asset, version=version)
        data = table.data(joined(ghosts(asset), live(asset)), **TODAY)
        [mistake] = by_position(table, {data.path: range(10)}, **TODAY)
        table.commit([data], [mistake])
        table.manifests.pop()
        table.commit(
            [replace(mistake, status=DELETED, sequence=1), *by_position(table, {data.path: range(6)}, **TODAY)]
        )
        assert_pyiceberg_agrees(market, asset)
        assert outcome(market) == plain


def test_position_deletes_that_overlap(market, plain, asset):
    table = empty(market, asset)
    data = table.data(joined(ghosts(asset), live(asset)), **TODAY)
    table.commit([data])
    table.commit([position_deletes(table, {data.path: [0, 1, 2, 2, 3]}, **TODAY)])
    table.commit([position_deletes(table, {data.path: [2, 3, 4, 5]}, referenced_data_file=data.path, **TODAY)])
    assert_pyiceberg_agrees(market, asset)
    assert outcome(market) == plain


def test_position_deletes_from_before_an_upgrade_to_format_3(market, plain, asset):
    table, rows, extra = empty(market, asset), live(asset), ghosts(asset)
    first, second = (table.data(joined(*parts), **TODAY) for parts in [(extra[:3], rows[:5]), (extra[3:], rows[5:])])
    table.commit([first, second], [position_deletes(table, {first.path: [0, 1, 2], second.path: [0]}, **TODAY)])
    table = Handmade(market, asset, version=3)
    table.commit(deletion_vectors(table, {second.path: [0, 1, 2]}, **TODAY))
    assert outcome(market) == plain


def test_a_deletion_vector_that_fails_its_checksum_is_an_error(market):
    table = empty(market, CANDIDATES, version=3)
    data = table.data(live(CANDIDATES), **TODAY)
    [vector] = deletion_vectors(table, {data.path: [2]}, **TODAY)
    table.commit([data], [vector])
    puffin = Path(vector.path.removeprefix("file://"))
    content = bytearray(puffin.read_bytes())
    # The position's low byte, which leaves a well-formed bitmap.
    content[vector.data_file["content_offset"] + vector.data_file["content_size_in_bytes"] - 6] ^= 1
    puffin.write_bytes(content)
    market.run("coverage-check").expect(2, puffin.name)


def test_equality_deletes_spare_rows_of_their_own_commit_and_later(market, plain, asset):
    table, rows = empty(market, asset), live(asset)
    table.commit([table.data(joined(rows[6:], change(ghosts(asset), key=rows["key"][:6])), **TODAY)])
    table.commit([table.data(rows[:3], **TODAY)], [equality_deletes(table, keys(*range(6)), **TODAY)])
    table.commit([table.data(rows[3:6], **TODAY)])
    assert outcome(market) == plain


def test_equality_deletes_go_by_an_entrys_own_sequence_number(market, plain, asset):
    table = empty(market, asset)
    old, new = (
        table.data(change(ghosts(asset), key=pa.scalar(0, pa.int32())), **TODAY),
        table.data(live(asset), **TODAY),
    )
    delete = equality_deletes(table, keys(0), **TODAY)
    for files in ([old], [delete], [new]):
        table.commit(files)
    # A compaction adds files under their old number, and a rewrite of manifests keeps every number.
    table.manifests.clear()
    table.commit(
        [replace(old, sequence=1), replace(new, status=EXISTING, sequence=3)],
        [replace(delete, status=EXISTING, sequence=2)],
    )
    assert outcome(market) == plain


def test_equality_deletes_stay_in_their_partition(market, plain, asset):
    table = empty(market, asset, BY_DAY | {"lot": "identity"})

    def within(day, lot):
        return {"partition": on(day) | {"lot": lot}}

    haunted = change(ghosts(asset), key=live(asset)["key"][:6], lot="b")
    table.commit([table.data(live(asset), **within(DAY, "a")), table.data(haunted, **within(DAY, "b"))])
    table.commit([equality_deletes(table, keys(*range(6)), **within(*at)) for at in [(DAY, "b"), (AFTER, "a")]])
    assert outcome(market) == plain


def test_unpartitioned_equality_deletes_apply_everywhere(market, plain, asset):
    table = empty(market, asset)
    # The files lack the date, which only their partition supplies.
    table.commit([table.data(joined(live(asset), ghosts(asset)).drop_columns("partition_date"), **TODAY)])
    rows = joined(ghosts(asset), change(live(asset), partition_date=AFTER)).select(["partition_date", "key"])
    table.commit([equality_deletes(table, rows, spec_id=0)])
    assert outcome(market) == plain


def test_equality_deletes_need_every_column_to_match_and_null_matches_null(market, plain, asset):
    table, null = empty(market, asset), pa.scalar(None, pa.string())
    unlotted = change(ghosts(asset), key=live(asset)["key"][:6], lot=null)
    table.commit([table.data(joined(live(asset), unlotted), **TODAY)])
    # Whole rows, as some engines write them: only `key` and `lot` count.
    rows = joined(change(unlotted, model_id="other"), change(ghosts(asset), lot="a"), change(live(asset), lot=""))
    table.commit([equality_deletes(table, rows, by=["lot", "key"], **TODAY)])
    assert outcome(market) == plain


def test_equality_deletes_on_different_columns_beside_position_deletes(market, plain, asset):
    table, extra = empty(market, asset), ghosts(asset)
    data = table.data(joined(extra[:2], change(extra[2:4], lot="b"), extra[4:], live(asset)), **TODAY)
    table.commit([data])
    by_key, by_lot = (equality_deletes(table, rows, **TODAY) for rows in (keys(100, 101), pa.table({"lot": ["b"]})))
    table.commit([by_key, by_lot, position_deletes(table, {data.path: [4, 5]}, **TODAY)])
    assert outcome(market) == plain


@pytest.mark.parametrize("since", ["renamed", "dropped", "promoted"])
def test_equality_deletes_on_a_column_that_changed_since(market, plain, since):
    table = empty(market, INVENTORY)
    table.commit([table.data(joined(live(INVENTORY), ghosts(INVENTORY)), **TODAY)])
    table.commit([equality_deletes(table, keys(100, 101, 102), **TODAY)])
    with market.table(INVENTORY).update_schema() as schema:
        if since == "renamed":
            schema.rename_column("key", "serial")
        if since == "promoted":
            schema.update_column("key", LongType())
    table = Handmade(market, INVENTORY)
    later = keys(103, 104, 105).rename_columns(["serial" if since == "renamed" else "key"])
    table.commit([equality_deletes(table, later, **TODAY)])
    if since == "dropped":
        market.table(INVENTORY).update_schema().delete_column("key").commit()
    assert outcome(market) == plain


@pytest.mark.parametrize("kind", ["position", "equality"])
def test_deletes_in_a_partition_whose_column_was_promoted_since(market, plain, kind):
    rows = change(joined(ghosts(CANDIDATES), live(CANDIDATES)), year=pa.scalar(2026, pa.int32()))
    create(market, CANDIDATES, rows.schema, BY_DAY | {"year": "identity"})
    table, within = Handmade(market, CANDIDATES), {"partition": on(DAY) | {"year": 2026}}
    data = table.data(rows, **within)
    table.commit([data])
    market.table(CANDIDATES).update_schema().update_column("year", LongType()).commit()
    table = Handmade(market, CANDIDATES)
    if kind == "position":
        table.commit([position_deletes(table, {data.path: range(6)}, **within)])
    else:
        table.commit([equality_deletes(table, keys(*range(100, 106)), **within)])
    assert outcome(market) == plain


def test_equality_deletes_on_a_required_column_that_later_files_lack(market, plain):
    rows = joined(ghosts(CANDIDATES), live(CANDIDATES)[:9])
    create(market, CANDIDATES, rows.schema)
    with market.table(CANDIDATES).update_schema(allow_incompatible_changes=True) as schema:
        schema.update_column("key", required=True)
    table = Handmade(market, CANDIDATES)
    table.commit([table.data(rows, **TODAY)])
    table.commit([equality_deletes(table, keys(*range(100, 106)), **TODAY)])
    market.table(CANDIDATES).update_schema().delete_column("key").commit()
    table = Handmade(market, CANDIDATES)
    table.commit([table.data(live(CANDIDATES)[9:].drop_columns("key"), **TODAY)])
    assert outcome(market) == plain


def test_a_column_is_null_to_equality_deletes_in_files_older_than_it(market, plain, asset):
    table = empty(market, asset)
    table.commit([table.data(ghosts(asset), **TODAY)])
    market.table(asset).update_schema().add_column("batch", StringType()).commit()
    table = Handmade(market, asset)
    table.commit([table.data(change(live(asset), batch="new"), **TODAY)])
    table.commit([equality_deletes(table, pa.table({"batch": pa.nulls(1, pa.string())}), **TODAY)])
    assert outcome(market) == plain


def test_a_day_whose_rows_were_all_deleted_is_late_input(market):
    table = empty(market, INVENTORY)
    table.commit([table.data(live(INVENTORY), **TODAY)])
    table.commit([equality_deletes(table, pa.table({"lot": ["a"]}), **TODAY)])
    market.run("dealer-rules").expect(5, "inventory")
