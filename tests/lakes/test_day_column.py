"""The day may be stored in many forms. Each is read, and overwritten, one day at a time."""

import datetime as dt
from collections import Counter
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from lakes.layouts import AFTER, BEFORE, change, dated, grade, old_rules, store
from support.sample import CANDIDATES, DAY, HISTORY, MODELS, RULES, candidates

DETROIT, TOKYO = "America/Detroit", "Asia/Tokyo"
FIRST, LAST = dt.time.min, dt.time.max


def at(time, zone=None):
    def instant(day):
        moment = dt.datetime.combine(day, time, zone and ZoneInfo(zone))
        return moment.astimezone(dt.UTC) if zone else moment

    return instant


def compact(day):
    return f"{day:%Y%m%d}"


def number(day):
    return int(compact(day))


# The market's time zone, how a day is stored, and a transform that suits it.
FORMS = {
    "midnight": (DETROIT, at(FIRST), "day"),
    "last-microsecond": (TOKYO, at(LAST), "hour"),
    "timestamp-by-month": (DETROIT, at(dt.time(12)), "month"),
    "timestamp-by-identity": (DETROIT, at(dt.time(12)), "identity"),
    "utc-midnight-west": (DETROIT, at(FIRST, "UTC"), "day"),
    "utc-midnight-east": (TOKYO, at(FIRST, "UTC"), "day"),
    "local-midnight-east": (TOKYO, at(FIRST, TOKYO), "day"),
    "local-evening-west": (DETROIT, at(LAST, DETROIT), "day"),
    "compact-text": (DETROIT, compact, "identity"),
    "integer": (DETROIT, number, "identity"),
    "truncated-integer": (DETROIT, number, "truncate[100]"),
}
EVERY_FORM = pytest.mark.parametrize("form", FORMS)
BOTH_LAYOUTS = pytest.mark.parametrize("partitioned", [True, False], ids=["partitioned", "unpartitioned"])


def stored_as(rows, form, column="partition_date"):
    values = pa.array([form(day) for day in rows["partition_date"].to_pylist()])
    return rows.drop_columns("partition_date").append_column(column, values)


def uneven_days():
    """The sample's candidates, between days that have others."""
    others = [dated(CANDIDATES, day, candidates(m1=count)) for day, count in [(BEFORE, 1), (AFTER, 2)]]
    return pa.concat_tables([others[0], dated(CANDIDATES), others[1]])


def tally(market, column):
    """How many rules, old and new, each value of the column has."""
    rows = market.table(RULES).scan().to_arrow().to_pylist()
    return Counter((row[column], "old" if row["attribute_code"].startswith("OLD") else "new") for row in rows)


@pytest.fixture(autouse=True)
def as_prod(market):
    market.config["deployment"] = "prod"


@EVERY_FORM
@BOTH_LAYOUTS
def test_reading(market, plain, form, partitioned):
    market.config["timezone"], value, transform = FORMS[form]
    store(market, CANDIDATES, stored_as(uneven_days(), value), {"partition_date": transform} if partitioned else {})
    assert grade(market) == plain["checks"]


@EVERY_FORM
@BOTH_LAYOUTS
def test_overwriting(market, form, partitioned):
    market.config["timezone"], value, transform = FORMS[form]
    rows = stored_as(old_rules(BEFORE, DAY, AFTER), value)
    store(market, RULES, rows, {"partition_date": transform} if partitioned else {})
    for _ in range(2):
        market.run("dealer-rules").expect(0)
    written = value(DAY)
    if isinstance(written, dt.datetime):
        written = dt.datetime.combine(DAY, FIRST, written.tzinfo)
    assert tally(market, "partition_date") == {(value(BEFORE), "old"): 3, (written, "new"): 8, (value(AFTER), "old"): 3}
    assert market.run("dealer-rules", "--dry-run").expect(0).json["changes"]["unchanged"] == 8


def test_utc_midnight_belongs_to_its_utc_date_among_instants_of_the_local_evening(market):
    market.config["timezone"] = DETROIT
    midnight, tick = at(FIRST, "UTC")(AFTER), dt.timedelta(microseconds=1)
    instants = {midnight - tick: 1, midnight: 2, midnight + tick: 4, at(FIRST, "UTC")(DAY): 8}
    instants[at(FIRST, "UTC")(DAY) + tick] = 16
    rows = [{"model_id": "m1", "partition_date": instant} for instant, count in instants.items() for _ in range(count)]
    store(market, CANDIDATES, pa.Table.from_pylist(rows), {"partition_date": "day"})
    counts = grade(market)[1]["metadata"]["below_floor_breakdown"]
    assert {row["model_id"]: row["candidates"] for row in counts} == {"m1": 1 + 4 + 8, "m2": 0}


def slashed(day):
    return f"{day:%Y/%m/%d}"


@BOTH_LAYOUTS
@pytest.mark.parametrize("asset, step", [(MODELS, "coverage-check"), (RULES, "dealer-rules")], ids=["read", "written"])
def test_text_in_another_format_is_refused_with_a_sample(market, asset, step, partitioned):
    rows = stored_as(old_rules(DAY) if asset == RULES else dated(asset), slashed)
    store(market, asset, rows, {"partition_date": "identity"} if partitioned else {})
    market.refuses(2, step, saying=["partition_date", slashed(DAY)])


@pytest.mark.parametrize("value", [str, compact, number, at(FIRST)], ids=["iso", "compact", "integer", "timestamp"])
def test_a_day_that_is_not_there_yet_is_late_in_every_form(market, value):
    store(market, MODELS, stored_as(dated(MODELS, BEFORE), value))
    market.run("coverage-check").expect(5, "models")


MAPPINGS = {
    "slashed": (slashed, "CAST(REPLACE(ds, '/', '-') AS DATE)"),
    "prefix": (lambda day: f"{day}T05:30", "SUBSTR(ds, 1, 10)"),
    "cast": (at(dt.time(5, 30)), "CAST(ds AS DATE)"),
    "next-day": (lambda day: day + dt.timedelta(1), "CAST(ds - INTERVAL '1 day' AS DATE)"),
}


def store_mapped(market, asset, rows, mapping, partitioned=True):
    value, expression = MAPPINGS[mapping]
    market.config["tables"] = {asset: {"columns": {"partition_date": expression}}}
    store(market, asset, stored_as(rows, value, "ds"), {"ds": "identity"} if partitioned else {})
    return value


@BOTH_LAYOUTS
@pytest.mark.parametrize("mapping", MAPPINGS)
def test_reading_through_a_mapping(market, plain, mapping, partitioned):
    store_mapped(market, CANDIDATES, uneven_days(), mapping, partitioned)
    assert grade(market) == plain["checks"]


@BOTH_LAYOUTS
@pytest.mark.parametrize("mapping, written", [("prefix", str(DAY)), ("cast", at(FIRST)(DAY))], ids=["prefix", "cast"])
def test_overwriting_through_a_mapping_that_leads_back_to_the_day(market, mapping, written, partitioned):
    value = store_mapped(market, RULES, old_rules(BEFORE, DAY, AFTER), mapping, partitioned)
    for _ in range(2):
        market.run("dealer-rules").expect(0)
    assert tally(market, "ds") == {(value(BEFORE), "old"): 3, (written, "new"): 8, (value(AFTER), "old"): 3}


def test_overwriting_through_a_mapping_that_leads_to_another_day_is_refused(market):
    store_mapped(market, RULES, old_rules(BEFORE, DAY, AFTER), "next-day")
    market.refuses(2, "dealer-rules", saying=["`ds`", str(DAY)])


def test_a_mapping_over_two_columns_is_refused(market):
    store(market, MODELS, change(dated(MODELS).drop_columns("partition_date"), ym="2026-03-", d="10"), {})
    market.config["tables"] = {MODELS: {"columns": {"partition_date": "ym || d"}}}
    market.refuses(2, "coverage-check", saying=["partition_date"])


@pytest.mark.parametrize("asset, step", [(HISTORY, "coverage-check"), (RULES, "dealer-rules")])
def test_a_new_table_is_partitioned_as_dagster_iceberg_would(market, asset, step):
    market.run(step).expect(0)
    table = market.table(asset)
    [field] = table.spec().fields
    source = table.schema().find_field(field.source_id)
    assert (field.name, str(field.transform)) == ("part_partition_date", "day")
    assert (source.name, str(source.field_type)) == ("partition_date", "date")
