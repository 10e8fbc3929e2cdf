"""A models table with nulls in every column, random predicates over it, and what they come to here and in DuckDB."""

import datetime as dt
import json
import random
import re

import duckdb
import pyarrow as pa
from support.market import Market, forecourt
from support.sample import DAY, MODELS

# The truth of a predicate for each row. None is SQL's null.
Truths = list[bool | None]

ROWS = 48
NAIVE = [
    dt.datetime(2026, 3, 10),
    dt.datetime(2026, 3, 9, 23, 30),
    dt.datetime(2026, 6, 1, 2),
    dt.datetime(2025, 12, 31),
]
INTEGERS = [0, 1, -1, 2, -7, 3, 10, 2026]
TEXTS = ["", "a", "A", "ab", "Ab c", " a ", "a%", "a_b", "a.b", "12", "-3", "é", "a\nb"]
DATES = [DAY, dt.date(2026, 6, 1), dt.date(2026, 6, 2), dt.date(2024, 2, 29), dt.date(2027, 1, 1), dt.date(2026, 3, 8)]
COLUMNS = {
    "i": (pa.int64(), INTEGERS),
    "j": (pa.int32(), INTEGERS),
    # Sums and products of these are exact, in decimal as in binary.
    "x": (pa.float64(), [0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 2.0, -7.25, 10.0]),
    "s": (pa.string(), TEXTS),
    "t": (pa.string(), TEXTS),
    "discontinued": (pa.bool_(), [True, False]),
    "b": (pa.bool_(), [True, False]),
    "launch": (pa.date32(), DATES),
    "seen": (pa.timestamp("us"), NAIVE),
    "updated": (pa.timestamp("us", "UTC"), NAIVE),
    "spec": (
        pa.struct({"year": pa.int32(), "name": pa.string()}),
        [{"year": year, "name": name} for year in (2025, 2026, None) for name in ("a", None)],
    ),
}

# Each type's columns, its constants, and its forms, in which {kind} stands for any expression of that kind.
GRAMMAR = {
    "int": (
        ["i", "j", "spec.year"],
        ["0", "1", "2", "(-1)", "(-7)", "3", "2026"],
        "({int} + {int}); ({int} - {int}); ({int} * {int}); ({int} % {int}); (-{int}); ABS({int}); SIGN({int});"
        "MOD({int}, {int}); LENGTH({text}); STRPOS({text}, {text}); CAST({float} AS BIGINT); CAST({bool} AS INTEGER);"
        "TRY_CAST({text} AS INTEGER); EXTRACT(YEAR FROM {date}); EXTRACT(MONTH FROM {date}); EXTRACT(DOW FROM {date});"
        "DATE_PART('day', {date}); EXTRACT(HOUR FROM {time}); GREATEST({int}, {int}); LEAST({int}, {int})",
    ),
    "float": (
        ["x"],
        ["0.0", "0.5", "(-2.5)", "2.0"],
        "({float} + {int}); ({float} - {float}); ({float} * {float}); ({int} / {int}); ({float} / {int});"
        "({float} % {int}); ROUND({float}); ROUND({float}, 1); FLOOR({float}); CEIL({float}); ABS({float});"
        "CAST({int} AS DOUBLE); POWER({int}, 2)",
    ),
    "text": (
        ["s", "t", "spec.name"],
        ["''", "'a'", "'A'", "'ab'", "'12'"],
        "({text} || {text}); CONCAT({text}, {text}); UPPER({text}); LOWER({text}); TRIM({text}); LTRIM({text});"
        "RTRIM({text}); SUBSTR({text}, 2); SUBSTR({text}, {int}, 2); SUBSTRING({text} FROM 1 FOR 1);"
        "LEFT({text}, {int}); RIGHT({text}, {int}); REPLACE({text}, 'a', 'b'); REVERSE({text});"
        "CAST({int} AS VARCHAR); CAST({date} AS VARCHAR); CAST({bool} AS VARCHAR)",
    ),
    "date": (
        ["launch"],
        ["DATE '2026-06-01'", "CURRENT_DATE", "CAST('2026-03-08' AS DATE)"],
        "CAST({time} AS DATE)",
    ),
    "time": (["seen", "updated"], ["TIMESTAMP '2026-03-10 00:00:00'"], "CAST({date} AS TIMESTAMP)"),
    "bool": (
        ["discontinued", "b"],
        ["TRUE", "FALSE"],
        "({bool} AND {bool}); ({bool} OR {bool}); (NOT {bool}); ({bool} IS {not}TRUE); ({bool} IS {not}FALSE);"
        "({bool} = {bool}); ({int} {compare} {int}); ({int} {compare} {int}); ({float} {compare} {float});"
        "({float} {compare} {int}); ({text} {compare} {text}); ({text} {compare} {text}); ({date} {compare} {date});"
        "({date} {compare} '2026-06-01'); ({time} {compare} {time}); ({time} {compare} {date});"
        "({time} {compare} '2026-03-10 00:00:00'); (updated {compare} '2026-03-09 19:00:00-05:00');"
        "({date} + INTERVAL '2 days' {compare} {date}); ({any} IS {not}NULL); ({int} IS {not}DISTINCT FROM {int});"
        "({text} IS {not}DISTINCT FROM {text}); ({bool} IS {not}DISTINCT FROM {bool}); ({int} {not}IN (1, -7, 2026));"
        "({int} {not}IN (0, NULL, 2)); ({text} {not}IN ('a', '', NULL)); ({text} {not}IN ('a', 'ab'));"
        "({float} {not}IN (0.5, 2)); ({date} {not}IN ('2026-06-01', '2026-03-10')); ({int} {not}IN ({int}, {int}));"
        "({int} {not}BETWEEN {int} AND {int}); ({text} {not}BETWEEN 'A' AND {text});"
        "({date} {not}BETWEEN '2026-03-10' AND '2026-06-01'); ({text} {not}LIKE {pattern});"
        "({text} {not}ILIKE {pattern}); STARTS_WITH({text}, {text}); ENDS_WITH({text}, 'b'); CAST({int} AS BOOLEAN)",
    ),
}
FOR_EVERY_KIND = [
    "COALESCE({same}, {same})",
    "NULLIF({same}, {same})",
    "CASE WHEN {bool} THEN {same} ELSE {same} END",
    "CASE WHEN {bool} THEN {same} END",
    "CASE {int} WHEN {int} THEN {same} ELSE NULL END",
]
WORDS = {
    "not": ["", "NOT "],
    "compare": ["=", "<>", "<", "<=", ">", ">="],
    "pattern": ["'a%'", "'%b'", "'a_b'", "'a.b'", "'%'", "'_'", "''", "'%A%'", "'a'"],
}


def expression(chance: random.Random, kind: str, depth: int, leaves: float = 0) -> str:
    if kind in WORDS:
        return chance.choice(WORDS[kind])
    if kind == "any":
        kind = chance.choice(list(GRAMMAR))
    columns, constants, forms = GRAMMAR[kind]
    if depth == 0 or chance.random() < leaves:
        return chance.choice(columns if chance.random() < 0.7 else constants)
    form = chance.choice(forms.split(";") if chance.random() < 0.85 else FOR_EVERY_KIND).strip().replace("same", kind)
    return re.sub(r"\{(\w+)\}", lambda hole: expression(chance, hole[1], depth - 1, 0.3), form)


def models() -> pa.Table:
    chance, columns = random.Random("models"), {"n": pa.array(range(ROWS))}
    for name, (kind, values) in COLUMNS.items():
        values = (values + [None] * (1 + len(values) // 4)) * ROWS
        columns[name] = pa.array(chance.sample(values[:ROWS], ROWS), kind)
    return pa.table(columns)


class Judge:
    """DuckDB, with the partition for today."""

    def __init__(self, zone: str = "UTC"):
        self.database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self.database.execute(f"SET TimeZone = '{zone}'")
        self.database.from_arrow(models()).create("models")

    def truths(self, predicate: str) -> Truths:
        predicate = predicate.replace("CURRENT_DATE", f"DATE '{DAY}'")
        return [truth for (truth,) in self.database.execute(f"SELECT {predicate} FROM models ORDER BY n").fetchall()]


def write_models(market: Market) -> None:
    """Has each row twice, so that `(predicate) = probe` tells true from false from null in one run."""
    both = [row | {"probe": probe} for row in models().to_pylist() for probe in (True, False)]
    rows = pa.Table.from_pylist(both, models().schema.append(pa.field("probe", pa.bool_())))
    rows = rows.append_column("model_id", pa.array(f"{row['n']}-{row['probe']}" for row in both))
    market.drop(MODELS)
    market.write(MODELS, rows.append_column("model_year", pa.repeat(2026, len(rows))))
    market.coverage.update(candidate_coverage_factor=None, max_breakdown_rows=len(rows))
    market.config["history"] = False
    market.save()


def truths(market: Market, predicate: str, *args: str) -> Truths | str:
    """What coverage-check makes of a predicate, or its message if it exits 2. Every log line must be JSON."""
    setting = f"--set=coverage-check.orderable_models_filter=({predicate}) = probe"
    common = [f"--date={DAY}", "--json", "--log-format=json", "--dry-run"]
    result = forecourt("coverage-check", *common, setting, *args, cwd=market.folder)
    assert result.code in (0, 2), f"{predicate} exits {result.code}:\n{result.stderr}"
    for line in result.stderr.splitlines():
        assert line.startswith("{") and json.loads(line), f"{predicate} logs:\n{result.stderr}"
    if result.code == 2:
        return result.stderr
    # No model has candidates, so the breakdown lists all that are in scope.
    found = {row["model_id"] for row in result.json["checks"][0]["metadata"]["below_floor_breakdown"]}
    return [True if f"{n}-True" in found else False if f"{n}-False" in found else None for n in range(ROWS)]
