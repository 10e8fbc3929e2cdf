"""What a run asks of S3: one day's files, the columns it needs, and several at a time."""

import datetime as dt
import random
import threading
from urllib.parse import unquote

import pyarrow as pa
import pytest
from lakes.handmade import Handmade
from lakes.layouts import BEFORE, BY_DAY, change, create, dated, grade, on
from lakes.proxy import Answer
from support.sample import CANDIDATES, DAY, HISTORY, RULES, SAMPLE

pytestmark = pytest.mark.parametrize("lake", ["sqlite"], indirect=True)


def own_table(lake, asset, schema, spec=BY_DAY):
    """An empty table in place of one that the tests share."""
    lake.config["tables"][asset] = {"identifier": f"{lake.outputs}.{asset.replace('/', '_')}"}
    create(lake, asset, schema, spec)
    return Handmade(lake, asset)


def fetched(lake, suffix):
    paths = (request.path for request in lake.storage.requests if request.method != "PUT")
    return {f"s3:/{unquote(path)}" for path in paths if path.endswith(suffix)}


def add_days(table, days, *real):
    """Lists a file for each of `days` without storing it. `real` files share a manifest with the nearest 30 days.

    The other days get a manifest each, which is not stored either, and so cannot be merged.
    """
    table.metadata["properties"]["commit.manifest-merge.enabled"] = "false"
    folder = table.table.location()
    files = [table.entry(f"{folder}/{day}-unwritten.parquet", 900, 9, partition=on(day)) for day in days]
    files.sort(key=lambda file: abs(file.data_file["partition"]["partition_date"] - DAY))
    table.manifests += [table.manifest([file], store=False) for file in files[30:]]
    table.commit([*files[:30], *real])


def test_with_730_days_in_every_table_a_run_opens_only_its_own(lake, mongo, plain):
    lake.config["mongo"]["database"] = mongo.fresh_database().name
    for asset in SAMPLE:
        table = own_table(lake, asset, dated(asset).schema)
        today = table.data(dated(asset), partition=on(DAY))
        add_days(table, [DAY + dt.timedelta(n) for n in range(-700, 30) if n], today)
    for step in ("coverage-check", "dealer-rules"):
        lake.run(step).expect(0)
    # The check compares itself with the latest earlier record, so that one is real.
    table = Handmade(lake, HISTORY)
    record = table.data(change(table.table.scan().to_arrow(), partition_date=BEFORE), partition=on(BEFORE))
    add_days(table, [BEFORE - dt.timedelta(n) for n in range(1, 729)], record)
    add_days(Handmade(lake, RULES), [DAY - dt.timedelta(n) for n in range(1, 730)])

    lake.storage.requests.clear()
    [check, _] = lake.run("coverage-check").expect(0).json["checks"]
    assert check["since_previous"]["partition"] == str(BEFORE)
    lake.run("dealer-rules").expect(0)
    assert lake.run("mongo-sync", env={"MONGO_PPM_URI_DEV": mongo.uri}).expect(0).json["inserted"] == 6
    assert len(fetched(lake, ".parquet")) >= len(SAMPLE)
    assert not fetched(lake, ("unwritten.avro", "unwritten.parquet"))
    assert len(lake.storage.requests) < 130
    assert lake.rules() == plain["rules"]
    table = lake.table(RULES)
    manifests = table.current_snapshot().manifests(table.io)
    assert sum(each.added_rows_count + each.existing_rows_count for each in manifests) == 729 * 9 + 8


def downloaded(lake, path):
    requests = [request for request in lake.storage.requests if path.endswith(request.path)]
    assert requests and all(request.method == "GET" and request.headers["range"] for request in requests)
    return sum(len(request.answer.body) for request in requests)


def test_only_the_columns_in_use_are_downloaded(lake, plain):
    noise, rows = random.Random(1), dated(CANDIDATES)
    rows = change(rows, photo=pa.array([noise.randbytes(500_000) for _ in range(len(rows))]))
    table = own_table(lake, CANDIDATES, rows.schema)
    file = table.data(rows, {"row_group_size": 9}, partition=on(DAY))
    table.commit([file])
    assert grade(lake) == plain["checks"]
    assert downloaded(lake, file.path) < file.data_file["file_size_in_bytes"] / 5


def test_row_groups_of_other_days_are_not_downloaded(lake, plain):
    noise = random.Random(1)
    other = dated(CANDIDATES, BEFORE, [{"model_id": noise.randbytes(250_000).hex()} for _ in range(18)])
    table = own_table(lake, CANDIDATES, other.schema, {})
    file = table.data(pa.concat_tables([other, dated(CANDIDATES)]), {"row_group_size": 18})
    table.commit([file])
    assert grade(lake) == plain["checks"]
    assert downloaded(lake, file.path) < file.data_file["file_size_in_bytes"] / 5


@pytest.mark.parametrize("suffix", ["m.avro", ".parquet"], ids=["manifests", "data"])
def test_the_files_of_a_table_are_fetched_at_the_same_time(lake, plain, suffix):
    rows = dated(CANDIDATES)
    table = own_table(lake, CANDIDATES, rows.schema)
    table.commit(*([table.data(rows.slice(at, 3), partition=on(DAY))] for at in range(0, 18, 3)))
    waiting, together = set(), threading.Event()

    def handle(request):
        # No file is served until four are being asked for.
        if "candidates" in request.path and request.path.endswith(suffix):
            waiting.add(request.path)
            if len(waiting) >= 4:
                together.set()
            if not together.wait(20):
                return Answer(403)
        return lake.storage.forward(request)

    lake.storage.handle = handle
    assert grade(lake) == plain["checks"]
    assert len(waiting) == 6


def test_the_s3a_scheme_of_hadoop(lake, plain):
    table = own_table(lake, CANDIDATES, dated(CANDIDATES).schema)
    file = table.data(dated(CANDIDATES), name="a%20b c+é.parquet", partition=on(DAY))
    file.data_file["file_path"] = file.path.replace("s3://", "s3a://")
    table.commit([file])
    assert grade(lake) == plain["checks"]
