"""A row group far larger than the windows that it is read through."""

import random
import threading

import pyarrow as pa
import pytest
from lakes.deletes import position_deletes
from lakes.handmade import Handmade
from lakes.layouts import AFTER, BEFORE, change, create, dated, outcome
from lakes.proxy import Answer
from support.sample import DAY, HISTORY, INVENTORY

WINDOW = 4 * 2**20
FILLER_ROWS = 30
on_s3 = pytest.mark.parametrize("lake", ["sqlite"], indirect=True)


def compacted(market, **options):
    """The day's vehicles and a deleted one, between other days whose VINs take 30 MB. Returns the file."""
    noise = random.Random(1)

    def filler(day):
        vins = pa.array([noise.randbytes(250_000).hex() for _ in range(FILLER_ROWS)])
        return change(dated(INVENTORY, day).take([0] * FILLER_ROWS), vin=vins)

    deleted = change(dated(INVENTORY, BEFORE)[:1], partition_date=DAY)
    rows = pa.concat_tables([filler(BEFORE), deleted, dated(INVENTORY), filler(AFTER)])
    create(market, INVENTORY, rows.schema, {})
    table = Handmade(market, INVENTORY)
    file = table.data(rows, {"compression": "none", "use_dictionary": False, "write_batch_size": 3} | options)
    table.commit([file])
    table.commit([position_deletes(table, {file.path: [FILLER_ROWS]})])
    return file


@pytest.fixture
def file(lake):
    lake.config["tables"][INVENTORY] = {"identifier": f"{lake.outputs}.inventory"}
    return compacted(lake)


@pytest.mark.parametrize(
    "options",
    [{}, {"data_page_size": 2**30}, {"use_dictionary": True}, {"data_page_version": "2.0", "compression": "zstd"}],
    ids=["many-pages", "one-page", "dictionary", "v2-pages"],
)
def test_on_disk(market, plain, options):
    compacted(market, **options)
    assert outcome(market) == plain


@on_s3
def test_on_s3_no_request_is_for_more_than_a_window(lake, plain, file):
    assert outcome(lake) == plain
    sizes = [len(request.answer.body) for request in lake.storage.requests if file.path.endswith(request.path)]
    assert sizes.count(WINDOW) >= 7 and max(sizes) == WINDOW


def is_a_late_window(request, file):
    start = int(request.headers.get("range", "0-").removeprefix("bytes=").split("-")[0])
    return file.path.endswith(request.path) and 4 * WINDOW < start < 5 * WINDOW


@on_s3
def test_an_outage_in_the_middle_is_not_taken_for_damage(lake, file):
    lake.storage.handle = lambda it: Answer(503) if is_a_late_window(it, file) else lake.storage.forward(it)
    result = lake.run("dealer-rules").expect(75, "cannot read", file.path)
    assert "corrupt" not in result.stderr


@on_s3
def test_a_history_that_hangs_once_does_not_keep_the_inputs_from_being_read(lake, file):
    lake.run("coverage-check").expect(0)
    history, asked, over = lake.table(HISTORY).current_snapshot().manifest_list, threading.Event(), threading.Event()

    def handle(request):
        if history.endswith(request.path) and not asked.is_set():
            asked.set()
            over.wait()
        return lake.storage.forward(request)

    lake.storage.handle = handle
    try:
        assert "did not answer" not in lake.run("coverage-check").expect(0).stdout
    finally:
        over.set()
    assert asked.is_set()
