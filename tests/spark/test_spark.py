"""Spark is the reference: we read what it writes, and it reads and maintains what we write.

All in one file, so that one worker starts one Spark.
"""

import datetime as dt
import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest
from lakes.layouts import AFTER, BEFORE, change, dated, grade, old_rules, outcome, three_days
from lakes.shapes import CASES, reshape
from lakes.upkeep import age, local, maintain
from spark.histories import History
from support.sample import CANDIDATES, DAY, HISTORY, INVENTORY, MODELS, RULES, SAMPLE

COPY, MERGE = "copy-on-write", "merge-on-read"
FORMATS = [(1, COPY), (2, COPY), (2, MERGE), (3, COPY), (3, MERGE)]
TODAY = f"partition_date = DATE '{DAY}'"


def written_as(version, mode=MERGE):
    return {"format-version": version} | {f"write.{verb}.mode": mode for verb in ("delete", "update", "merge")}


def ghosts(name, count=4):
    """Vehicles of the day that change the result if they are read."""
    return change(dated(INVENTORY).slice(0, count), vin=pa.array(f"{name}{n}" for n in range(count)))


def counts(market):
    return {row["model_id"]: row["candidates"] for row in grade(market)[1]["metadata"]["below_floor_breakdown"]}


class TestWhatSparkWrites:
    def test_a_whole_market(self, spark, market, plain):
        for asset in SAMPLE:
            spark.store(asset, three_days(asset), "days(partition_date)")
        assert outcome(market) == plain

    @pytest.mark.parametrize("version, mode", FORMATS)
    def test_merge_and_delete_and_then_compaction(self, spark, market, plain, version, mode):
        rows = dated(INVENTORY)
        # Five vehicles are missing, and five are at the wrong dealer.
        wrong = [change(rows.slice(5, 5), dealer_id="d3"), rows.slice(10), ghosts("sold"), ghosts("scrapped")]
        stock = pa.concat_tables([dated(INVENTORY, BEFORE), *wrong, dated(INVENTORY, AFTER)])
        table = spark.store(INVENTORY, stock, "months(partition_date)", written_as(version, mode))
        spark.sql(f"""
            MERGE INTO {table} t USING {spark.view(pa.concat_tables([rows.slice(0, 10), ghosts("sold")]))} s
            ON t.vin = s.vin
            WHEN MATCHED AND s.vin LIKE 'sold%' THEN DELETE
            WHEN MATCHED THEN UPDATE SET *
            WHEN NOT MATCHED THEN INSERT *""")
        spark.sql(f"DELETE FROM {table} WHERE vin LIKE 'scrapped%'")
        assert spark.summary(INVENTORY)["total-position-deletes"] == ("13" if mode == MERGE else "0")
        assert outcome(market) == plain
        spark.compact(INVENTORY)
        spark.expire(INVENTORY)
        assert outcome(market) == plain

    @pytest.mark.parametrize("version", [1, 2, 3])
    def test_an_evolved_schema_and_spec(self, spark, market, plain, version):
        rows = change(three_days(INVENTORY), lot=pa.scalar(1, pa.int32()), site=pa.scalar({"town": "x"}))
        parts = [rows.take(list(range(start, len(rows), 3))) for start in range(3)]
        first = parts[0].rename_columns({"dealer_id": "shop"})
        table = spark.store(INVENTORY, first, "lot, bucket(2, model_id)", written_as(version, COPY))
        for alteration in [
            "RENAME COLUMN shop TO dealer_id",
            "ALTER COLUMN lot TYPE bigint",
            "ALTER COLUMN feature_ids FIRST",
            "ADD PARTITION FIELD months(partition_date)",
        ]:
            spark.sql(f"ALTER TABLE {table} {alteration}")
        spark.append(INVENTORY, parts[1])
        for alteration in [
            "DROP PARTITION FIELD lot",
            "DROP PARTITION FIELD months(partition_date)",
            "ADD PARTITION FIELD partition_date",
            "ADD COLUMN site.state string",
        ]:
            spark.sql(f"ALTER TABLE {table} {alteration}")
        spark.append(INVENTORY, change(parts[2], site=pa.scalar({"town": "x", "state": "y"})))
        assert outcome(market) == plain
        spark.table(INVENTORY).rewriteManifests().commit()
        spark.sql(f"ALTER TABLE {table} DROP COLUMN site")
        assert outcome(market) == plain

    def test_format_1_upgraded_to_3(self, spark, market, plain):
        rows = dated(INVENTORY)
        table = spark.store(INVENTORY, pa.concat_tables([rows.slice(9), ghosts("sold")]), "", {"format-version": 1})
        spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('format-version' = 3, 'write.delete.mode' = '{MERGE}')")
        spark.append(INVENTORY, rows.slice(0, 9))
        spark.sql(f"DELETE FROM {table} WHERE vin LIKE 'sold%'")
        assert spark.summary(INVENTORY)["added-dvs"] == "1"
        assert outcome(market) == plain

    @pytest.mark.parametrize("version", [2, 3])
    def test_equality_deletes_from_the_java_api(self, spark, market, plain, version):
        rows = dated(INVENTORY)
        stale = pa.concat_tables([change(rows.slice(0, 5), dealer_id="d3"), rows.slice(5), ghosts("sold")])
        table = spark.store(INVENTORY, stale, "partition_date", written_as(version))
        spark.sql(f"ALTER TABLE {table} DROP PARTITION FIELD partition_date")
        spark.delete_equal(INVENTORY, "vin", *rows["vin"].to_pylist()[:5], *ghosts("sold")["vin"].to_pylist())
        spark.append(INVENTORY, rows.slice(0, 5))
        assert len(spark.read(INVENTORY)) == len(rows)
        assert outcome(market) == plain

    def test_bounds_on_variant_and_nested_columns(self, spark, market, plain):
        more = """parse_json('{"trim": {"doors": 4}}') AS sheet, named_struct('vin', 'SAME', 'at', 1.5) AS site,
            map('a', 1) AS tags, array(named_struct('price', 1.25BD)) AS quotes"""
        query = f"SELECT {more}, * FROM {spark.view(three_days(INVENTORY))}"
        properties = {"write.metadata.metrics.default": "full", "write.parquet.shred-variants": "true"}
        spark.create(INVENTORY, query, "", written_as(3) | properties)
        assert outcome(market) == plain

    def test_decimal_binary_and_oddly_named_partition_fields(self, spark, market, plain):
        more = "CAST(-12.5 AS decimal(9, 2)) AS price, X'00ff' AS digest, 'x' AS `sales-área`"
        query = f"SELECT *, {more} FROM {spark.view(three_days(CANDIDATES))}"
        spark.create(CANDIDATES, query, "price, digest, `sales-área`, partition_date")
        assert grade(market) == plain["checks"]

    def test_the_day_as_sparks_timestamp_in_upper_case(self, spark, market, plain):
        view = spark.view(three_days(CANDIDATES))
        query = f"SELECT model_id AS MODEL_ID, timestamp(partition_date) AS PARTITION_DATE FROM {view}"
        spark.create(CANDIDATES, query, "hours(PARTITION_DATE)")
        assert grade(market) == plain["checks"]

    @pytest.mark.parametrize("version", [1, 2])
    @pytest.mark.parametrize("procedure", ["add_files", "snapshot", "migrate"])
    def test_parquet_tables_that_were_brought_in(self, spark, market, plain, procedure, version):
        name, rows = market.identifier(INVENTORY), spark.view(three_days(INVENTORY))
        market.drop(INVENTORY)
        source = name if procedure == "migrate" else f"{market.namespace}.hive"
        spark.plain_parquet(source, f"FROM {rows}")
        properties = f"properties => map('format-version', '{version}')"
        if procedure == "add_files":
            inherit = {"format-version": version, "compatibility.snapshot-id-inheritance.enabled": "true"}
            spark.create(INVENTORY, f"FROM {rows} LIMIT 0", "partition_date", inherit)
            spark.call("add_files", INVENTORY, f"source_table => 'spark_catalog.{source}'")
        elif procedure == "snapshot":
            spark.call("snapshot", INVENTORY, f"source_table => 'spark_catalog.{source}'", properties)
        else:
            spark.sql(f"CALL spark_catalog.system.migrate(table => '{source}', {properties})")
            # The result is in the same database, under the name of Spark's own catalog.
            with closing(sqlite3.connect(market.folder / "catalog.db")) as catalog, catalog:
                catalog.execute("UPDATE iceberg_tables SET catalog_name = 'default'")
        assert outcome(market) == plain

    def test_int96_timestamps_beyond_the_range_of_nanoseconds(self, spark, market):
        ends = "CASE model_id WHEN 'm1' THEN TIMESTAMP '9999-12-31' ELSE TIMESTAMP '1600-01-01' END AS valid_to"
        query = f"SELECT *, {ends} FROM {spark.view(dated(MODELS))}"
        folder = market.folder / "int96"
        spark.session.conf.set("spark.sql.parquet.outputTimestampType", "INT96")
        spark.session.conf.set("spark.sql.parquet.int96RebaseModeInWrite", "CORRECTED")
        spark.session.sql(query).write.parquet(str(folder))
        spark.create(MODELS, f"{query} LIMIT 0", "")
        spark.call("add_files", MODELS, f"source_table => '`parquet`.`{folder}`'")
        for year, model in [(9999, {"m1": 12}), (1600, {"m2": 6})]:
            market.coverage["orderable_models_filter"] = f"EXTRACT(year FROM valid_to) = {year}"
            assert counts(market) == model


def night(market, day=DAY):
    for step in ("coverage-check", "dealer-rules"):
        market.run(step, day=day).expect(0)


def rules_of(plain, day):
    return [row | {"partition_date": day} for row in plain["rules"]]


def by_key(rows):
    return sorted(rows, key=lambda row: [row[name] for name in sorted(row)])


def assert_holds(spark, days):
    """Spark finds these rules under each day's filter, and no others in the table or its summary."""
    for day, rules in days.items():
        assert by_key(spark.read(RULES, day)) == by_key(rules)
    [files] = spark.sql(f"SELECT count(*) AS n, sum(record_count) AS records FROM {spark.name(RULES)}.data_files")
    summary = spark.summary(RULES)
    assert (int(summary["total-data-files"]), int(summary["total-records"])) == (files["n"], files["records"])
    assert spark.session.table(spark.name(RULES)).count() == sum(map(len, days.values()))


class TestWhatWeWrite:
    @pytest.fixture(autouse=True)
    def any_day(self, market):
        market.config["tables"] = {asset: {"partition_column": None} for asset in SAMPLE}

    def test_spark_maintains_the_tables_that_we_create(self, spark, market, plain):
        for day in (BEFORE, DAY):
            night(market, day)
        history = market.read(HISTORY, BEFORE)
        assert_holds(spark, {day: rules_of(plain, day) for day in (BEFORE, DAY)})
        spark.append(RULES, old_rules(DAY, AFTER))
        for asset in (RULES, HISTORY):
            spark.compact(asset)
            spark.call("rewrite_manifests", asset)
            spark.expire(asset)
        night(market)
        days = {BEFORE: rules_of(plain, BEFORE), DAY: plain["rules"], AFTER: old_rules(AFTER).to_pylist()}
        assert_holds(spark, days)
        assert sorted(map(str, spark.read(HISTORY, BEFORE))) == sorted(map(str, history))
        assert [row["record"] for row in spark.read(HISTORY)].count("check") == 2

    @pytest.mark.parametrize("spec", ["partition_date", ""], ids=["partitioned", "unpartitioned"])
    @pytest.mark.parametrize("version, mode", [(1, COPY), (2, MERGE), (3, MERGE)])
    def test_we_take_turns_with_spark_on_its_table(self, spark, market, plain, version, mode, spec):
        table = spark.store(RULES, old_rules(BEFORE, DAY), spec, written_as(version, mode))
        spark.sql(f"DELETE FROM {table} WHERE attribute_code = 'OLD1'")
        days = {BEFORE: old_rules(BEFORE).take([0, 2]).to_pylist(), DAY: plain["rules"]}
        market.run("dealer-rules").expect(0)
        assert_holds(spark, days)
        spark.append(RULES, old_rules(DAY, AFTER))
        spark.compact(RULES)
        spark.expire(RULES)
        market.run("dealer-rules").expect(0)
        spark.expire(RULES)
        assert_holds(spark, days | {AFTER: old_rules(AFTER).to_pylist()})

    @pytest.mark.parametrize("spec", ["partition_date", ""], ids=["partitioned", "unpartitioned"])
    def test_row_lineage_in_format_3(self, spark, market, plain, spec):
        def lineage():
            columns = "partition_date, dealer_id, base_model_id, attribute_code, _row_id, _last_updated_sequence_number"
            rows = [tuple(row.values()) for row in spark.sql(f"SELECT {columns} FROM {table}")]
            ids = {row[4] for row in rows}
            assert len(ids) == len(rows) and None not in ids
            assert max(ids) < spark.table(RULES).operations().current().nextRowId()
            return {day: {row for row in rows if row[0] == day} for day in (BEFORE, DAY, AFTER)}

        table = spark.store(RULES, old_rules(BEFORE, DAY, AFTER), spec, written_as(3))
        spark.sql(f"DELETE FROM {table} WHERE attribute_code = 'OLD0'")
        old = lineage()
        for _ in range(2):
            market.run("dealer-rules").expect(0)
            new = lineage()
            assert (new[BEFORE], new[AFTER]) == (old[BEFORE], old[AFTER])
            assert min(row[4] for row in new[DAY]) > max(row[4] for rows in old.values() for row in rows)
            assert {row[5] for row in new[DAY]} == {spark.table(RULES).currentSnapshot().sequenceNumber()}
            spark.compact(RULES)
            assert lineage() == new
            old = new

    @pytest.mark.parametrize("version", [2, 3])
    def test_format_1_upgraded_after_our_commit(self, spark, market, plain, version):
        table = spark.store(RULES, old_rules(BEFORE), "partition_date", {"format-version": 1})
        market.run("dealer-rules").expect(0)
        spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('format-version' = {version})")
        market.run("dealer-rules", day=AFTER).expect(0)
        spark.append(RULES, old_rules(DAY))
        market.run("dealer-rules").expect(0)
        assert_holds(spark, {BEFORE: old_rules(BEFORE).to_pylist(), DAY: plain["rules"], AFTER: rules_of(plain, AFTER)})

    @pytest.mark.parametrize("version", [2, 3])
    def test_equality_deletes_outlive_our_merging_of_manifests(self, spark, market, plain, version):
        merging = {"commit.manifest.min-count-to-merge": 2}
        spark.store(RULES, old_rules(BEFORE), "", written_as(version) | merging)
        spark.delete_equal(RULES, "attribute_code", "OLD1", "AAA")
        days = {BEFORE: old_rules(BEFORE).take([0, 2]).to_pylist()}
        for day in (DAY + dt.timedelta(n) for n in range(3)):
            market.run("dealer-rules", day=day).expect(0)
            days[day] = rules_of(plain, day)
        assert len(spark.sql(f"SELECT path FROM {spark.name(RULES)}.manifests WHERE content = 0")) <= 2
        assert_holds(spark, days)

    @pytest.mark.parametrize("shape, version", CASES)
    def test_spark_reads_our_overwrite_of_other_writers_shapes(self, spark, market, shape, version):
        reshape(market, RULES, old_rules(BEFORE, DAY), shape, version)
        assert len(spark.read(RULES)) == 3
        market.run("dealer-rules").expect(0)
        assert [len(spark.read(RULES, day)) for day in (BEFORE, DAY)] == [3, 8]

    def test_spark_goes_on_after_maintain(self, spark, market, plain):
        for day in (BEFORE, DAY, AFTER):
            market.run("dealer-rules", day=day).expect(0)
        table = spark.name(RULES)
        spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('format-version' = 3, 'write.delete.mode' = '{MERGE}')")
        spark.sql(f"DELETE FROM {table} WHERE dealer_id = 'd2'")
        [statistics] = spark.call("compute_table_stats", RULES)
        age(market, RULES, days=30)
        assert maintain(market, f"--drop-day={BEFORE}")[RULES]["expired_snapshots"] >= 3
        assert local(statistics["statistics_file"]).exists() == bool(spark.table(RULES).statisticsFiles())
        spark.append(RULES, old_rules(BEFORE))
        days = {day: [row for row in rules_of(plain, day) if row["dealer_id"] == "d1"] for day in (DAY, AFTER)}
        assert_holds(spark, days | {BEFORE: old_rules(BEFORE).to_pylist()})


@pytest.mark.parametrize("seed", range(4))
def test_random_histories(spark, market, seed):
    history = History(spark, seed)
    for _ in range(12):
        history.step()
        found = spark.sql(f"SELECT model_id, count(*) AS n FROM {history.table} WHERE {TODAY} GROUP BY model_id")
        assert counts(market) == {"m1": 0, "m2": 0} | {row["model_id"]: row["n"] for row in found}, history.log
