"""A file that is missing or corrupt is an error that names it, and never fewer rows."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest
from lakes.deletes import position_deletes
from lakes.handmade import Handmade
from lakes.layouts import create, dated, on
from support.sample import DAY, INVENTORY, RULES

DAMAGE = {
    "missing": Path.unlink,
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-20]),
    "overwritten": lambda path: path.write_bytes(b"\xa5" * path.stat().st_size),
}


@pytest.fixture
def files(market):
    """The paths of each kind of file in an inventory table that this test alone has."""
    create(market, INVENTORY, dated(INVENTORY).schema)
    table = Handmade(market, INVENTORY)
    options = {"write_page_checksum": True, "compression": "none", "use_dictionary": False}
    data = table.data(dated(INVENTORY), options, partition=on(DAY))
    deletes = position_deletes(table, {data.path: [0]}, partition=on(DAY))
    table.commit([data], [deletes])
    paths = {"data": data.path, "deletes": deletes.path, "manifest": table.manifests[0]["manifest_path"]}
    paths["manifest-list"] = table.metadata["snapshots"][-1]["manifest-list"]
    paths["metadata"] = market.table(INVENTORY).metadata_location
    return {kind: Path(path.removeprefix("file://")) for kind, path in paths.items()}


def assert_named(market, path):
    result = market.run("dealer-rules").expect(2, path.name)
    assert "panicked" not in result.stderr
    assert not market.exists(RULES)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("kind", ["data", "deletes", "manifest", "manifest-list", "metadata"])
def test_a_damaged_file_is_named(market, files, kind, damage):
    DAMAGE[damage](files[kind])
    assert_named(market, files[kind])


def cut_after_header(path):
    """Leaves valid Avro with no records: the header ends with the marker that also ends each block."""
    content = path.read_bytes()
    path.write_bytes(content[: content.index(content[-16:]) + 16])


@pytest.mark.parametrize("kind", ["manifest", "manifest-list"])
def test_an_avro_file_cut_off_after_its_header_is_not_an_empty_one(market, files, kind):
    cut_after_header(files[kind])
    assert_named(market, files[kind])


def test_a_manifest_list_cut_off_between_blocks_is_not_built_upon(market):
    market.run("dealer-rules").expect(0)
    path = Path(market.table(RULES).current_snapshot().manifest_list.removeprefix("file://"))
    cut_after_header(path)
    before = market.table(RULES).metadata_location
    market.run("dealer-rules").expect(2, path.name)
    assert market.table(RULES).metadata_location == before


def test_a_page_that_fails_its_checksum_is_named(market, files):
    content = files["data"].read_bytes()
    assert b"\x02\x00\x00\x00d2" in content
    files["data"].write_bytes(content.replace(b"\x02\x00\x00\x00d2", b"\x02\x00\x00\x00d3", 1))
    assert_named(market, files["data"])


def test_a_damaged_page_under_a_sound_footer_is_named(market, files):
    start = pq.read_metadata(files["data"]).row_group(0).column(1).data_page_offset
    with files["data"].open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 40)
    assert_named(market, files["data"])


def test_a_file_with_fewer_rows_than_its_manifest_says_is_named(market):
    create(market, INVENTORY, dated(INVENTORY).schema)
    table = Handmade(market, INVENTORY)
    data = table.data(dated(INVENTORY).slice(1), name="short.parquet", partition=on(DAY))
    data.data_file["record_count"] += 1
    table.commit([data])
    assert_named(market, Path(data.path))
