"""Data files as various writers leave them: read correctly, or refused by name."""

import datetime as dt
import resource

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lakes.handmade import Handmade
from lakes.layouts import AFTER, BEFORE, change, create, dated, grade, on, outcome
from support.market import finish
from support.sample import CANDIDATES, DAY, DEALER_STATS, INVENTORY, MODELS, SAMPLE, candidates

ASSETS = [MODELS, CANDIDATES, INVENTORY, DEALER_STATS]
WRITERS = {codec: {"compression": codec} for codec in ("none", "snappy", "gzip", "zstd", "lz4", "brotli")} | {
    "no-dictionary": {"use_dictionary": False},
    "dictionary-overflow": {"dictionary_pagesize_limit": 1, "data_page_size": 1, "write_batch_size": 2},
    "v2-pages": {"data_page_version": "2.0", "data_page_size": 1, "write_batch_size": 3, "write_page_index": True},
    "delta": {"use_dictionary": False, "column_encoding": dict.fromkeys(["model_id", "vin"], "DELTA_BYTE_ARRAY")},
    "checksums": {"write_page_checksum": True, "row_group_size": 7},
    "item-lists": {"use_compliant_nested_type": False},
    "arrow-schema": {"store_schema": True},
}


def empty(market, asset, **options):
    create(market, asset, dated(asset).schema)
    return Handmade(market, asset, **options)


@pytest.mark.parametrize("writer", WRITERS)
def test_compressions_and_encodings(market, plain, writer):
    for asset in ASSETS:
        table = empty(market, asset)
        table.commit([table.data(dated(asset), WRITERS[writer], partition=on(DAY))])
    assert outcome(market) == plain


def test_a_file_with_no_rows(market, plain):
    for asset in ASSETS:
        table = Handmade(market, asset)
        table.commit([table.data(dated(asset).slice(0, 0), partition=on(DAY))])
    assert outcome(market) == plain


def add_files(market, asset, folder, **names):
    """Registers plain Parquet files, which have no field ids, with their columns in another order."""
    table = create(market, asset, dated(asset).rename_columns(names).schema)
    for day in (BEFORE, DAY, AFTER):
        rows, path = dated(asset, day).rename_columns(names), folder / f"{table.name()[-1]}-{day}.parquet"
        rows = change(rows, model_id=pa.dictionary(pa.int32(), pa.string())) if asset == CANDIDATES else rows
        pq.write_table(rows.select(rows.column_names[::-1]), path)
        table.add_files([f"file://{path}"])
    return table


def test_files_registered_without_field_ids(market, plain, tmp_path):
    for asset in SAMPLE:
        add_files(market, asset, tmp_path)
    assert outcome(market) == plain


def test_files_without_field_ids_follow_a_rename(market, plain, tmp_path):
    table = add_files(market, INVENTORY, tmp_path, feature_ids="build", dealer_id="shop")
    table.update_schema().rename_column("build", "feature_ids").rename_column("shop", "dealer_id").commit()
    assert outcome(market) == plain


def test_files_without_field_ids_or_a_name_mapping_are_refused(market):
    table = empty(market, INVENTORY)
    table.commit([table.parquet(dated(INVENTORY), name="bare.parquet", partition=on(DAY))])
    market.run("dealer-rules").expect(2, "bare.parquet", "name-mapping")


def test_paths_are_taken_literally_in_every_spelling(market, plain):
    table, rows = empty(market, INVENTORY), dated(INVENTORY)
    files = []
    for at, (scheme, name) in enumerate([("file://", "a%20b c"), ("file:", "[é]*+"), ("", "ds=2020-01-01")]):
        files.append(table.data(rows.slice(at * 10, 10), name=f"{name}.parquet", partition=on(DAY)))
        files[-1].data_file["file_path"] = files[-1].path.replace("file://", scheme)
    table.commit(files)
    assert outcome(market) == plain


@pytest.mark.parametrize("lake", ["sqlite"], indirect=True)
def test_a_doubled_slash_in_an_s3_key(lake, plain):
    lake.config["tables"][CANDIDATES] = {"identifier": f"{lake.outputs}.candidates"}
    lake.catalog.create_namespace(lake.outputs)
    lake.catalog.create_table(lake.identifier(CANDIDATES), dated(CANDIDATES).schema)
    table = Handmade(lake, CANDIDATES)
    file = table.data(dated(CANDIDATES), name="doubled.parquet")
    file.data_file["file_path"] = "//".join(file.path.rsplit("/", 1))
    table.commit([file])
    assert grade(lake) == plain["checks"]
    # SeaweedFS takes either spelling. To S3 they are different keys.
    asked = {request.path.partition("?")[0] for request in lake.storage.requests if "doubled" in request.path}
    assert asked == {file.path.removeprefix("s3:/")}


@pytest.mark.parametrize("year, model", [(9999, "m1"), (1600, "m2")])
def test_int96_timestamps_beyond_the_range_of_nanoseconds(market, year, model):
    rows = change(dated(MODELS), valid_to=pa.array([dt.datetime(9999, 12, 31), dt.datetime(1600, 1, 1)]))
    create(market, MODELS, rows.schema)
    table = Handmade(market, MODELS)
    table.commit([table.data(rows, {"use_deprecated_int96_timestamps": True}, partition=on(DAY))])
    market.coverage["orderable_models_filter"] = f"EXTRACT(year FROM valid_to) = {year}"
    assert [row["model_id"] for row in grade(market)[1]["metadata"]["below_floor_breakdown"]] == [model]


def test_thousands_of_small_files_within_an_ordinary_limit_on_open_files(market, plain):
    table = empty(market, CANDIDATES)
    rows = table.with_ids(dated(CANDIDATES, rows=candidates(m1=2000, m2=500)))
    files = [table.parquet(rows.slice(at, 1), partition=on(DAY)) for at in range(len(rows))]
    table.commit(*(files[at::25] for at in range(25)))
    market.coverage["min_candidates_per_model"] = 100000
    run = market.start("coverage-check", "--dry-run")
    resource.prlimit(run.pid, resource.RLIMIT_NOFILE, (256, 256))
    counts = finish(run).expect(0).json["checks"][1]["metadata"]["below_floor_breakdown"]
    assert {row["model_id"]: row["candidates"] for row in counts} == {"m1": 2000, "m2": 500}


@pytest.mark.parametrize(
    "entry, word",
    [
        ({"file_format": "ORC"}, "orc"),
        ({"file_format": "AVRO"}, "avro"),
        ({"key_metadata": b"key"}, "encrypt"),
        ({"file_path": "hdfs://127.0.0.1/lake/d.parquet"}, "hdfs"),
    ],
    ids=["orc", "avro", "encrypted", "hdfs"],
)
def test_an_unsupported_file_is_refused_only_on_its_own_day(market, entry, word):
    market.write(MODELS, SAMPLE[MODELS], AFTER)
    market.coverage["candidate_coverage_factor"] = None
    table = Handmade(market, CANDIDATES)
    table.commit([table.data(dated(CANDIDATES, AFTER), partition=on(AFTER), **entry)])
    market.run("coverage-check", "--dry-run").expect(0)
    assert word in market.run("coverage-check", "--dry-run", day=AFTER).expect(2).stderr.lower()


def test_a_future_format_version_is_refused(market):
    table = Handmade(market, MODELS)
    table.metadata["format-version"] = 9
    table.publish()
    market.run("coverage-check").expect(2, "consolidated_models", "version")
