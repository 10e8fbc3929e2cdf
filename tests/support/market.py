"""A market whose tables PyIceberg writes and reads, and the binary run against it."""

import copy
import datetime as dt
import json
import shutil
import sqlite3
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import yaml
from benchmark.lake import default_config
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.table import Table

from .process import HANG_SECONDS, clean_env
from .sample import DAY, RULES, SAMPLE, Rows, to_arrow
from .tools import binary

Day = dt.date | str
Env = Mapping[str, Any] | None
RULE_KEY = ("dealer_id", "base_model_id", "attribute_type", "attribute_code")


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self) -> Any:
        assert self.stdout, f"exit {self.code} with no output:\n{self.stderr}"
        return json.loads(self.stdout)

    def expect(self, code: int = 0, *words: str) -> "Result":
        """Asserts the exit code, and that stderr has each of `words`."""
        assert self.code == code, f"exit {self.code}, not {code}:\n{self.stderr}\n{self.stdout}"
        for word in words:
            assert word in self.stderr, f"{word!r} is not in:\n{self.stderr}"
        return self


def start(*args: Any, cwd: Path, env: Env = None) -> subprocess.Popen:
    argv = [binary(), *map(str, args)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(argv, cwd=cwd, env=clean_env(env), encoding="utf-8", **pipes)


def finish(process: subprocess.Popen) -> Result:
    try:
        stdout, stderr = process.communicate(timeout=HANG_SECONDS)
    finally:
        process.kill()
    return Result(process.returncode, stdout, stderr)


def forecourt(*args: Any, cwd: Path, env: Env = None) -> Result:
    """Runs the binary with exactly these arguments."""
    return finish(start(*args, cwd=cwd, env=env))


class Market:
    """stellantis/us with the usual settings, and no tables until `fill` or `write`.

    `catalog` holds PyIceberg properties, and defaults to SQLite in `folder`. `config` is saved before each run;
    `coverage`, `inference` and `sync` are the three components' settings inside it.
    """

    def __init__(self, folder: Path, catalog: Mapping[str, str] | None = None):
        self.folder = Path(folder).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.path = self.folder / "forecourt.yaml"
        self.config = default_config(self.folder, "stellantis")
        if catalog is not None:
            self.config["catalog"] = dict(catalog)
        self._properties = copy.deepcopy(self.config["catalog"])
        candidates, self.inference, self.sync = (c["attributes"] for c in self.config["components"])
        self.coverage = candidates["coverage_check"]

    @cached_property
    def catalog(self) -> Catalog:
        return load_catalog(**{"name": "default"} | self._properties)

    @property
    def namespace(self) -> str:
        return f"{self.config['oem']}_{self.config['market']}"

    def fork(self, folder: Path) -> "Market":
        """A cheap copy of a SQLite market. Commits to it stay apart, but existing files are shared: damage none."""
        market = Market(folder)
        shutil.copy(self.folder / "catalog.db", market.folder)
        return market

    def identifier(self, asset: str) -> str:
        return f"{self.namespace}.{asset.replace('/', '_')}"

    def exists(self, asset: str) -> bool:
        return self.catalog.table_exists(self.identifier(asset))

    def table(self, asset: str) -> Table:
        return self.catalog.load_table(self.identifier(asset))

    def drop(self, asset: str) -> None:
        self.catalog.drop_table(self.identifier(asset))

    def write(self, asset: str, rows: Rows | pa.Table, day: Day = DAY) -> None:
        """Replaces the day's rows. A missing table is created, partitioned by day; `drop` first to change columns."""
        data = rows if isinstance(rows, pa.Table) else to_arrow(asset, rows)
        data = data.append_column("partition_date", pa.repeat(dt.date.fromisoformat(str(day)), len(data)))
        if self.exists(asset):
            self.table(asset).overwrite(data, overwrite_filter=f"partition_date = '{day}'")
            return
        self.catalog.create_namespace_if_not_exists(self.namespace)
        table = self.catalog.create_table(self.identifier(asset), data.schema)
        with table.update_spec() as spec:
            spec.add_identity("partition_date")
        table.append(data)

    def fill(self, day: Day = DAY) -> "Market":
        """Writes every input table of the sample."""
        for asset, rows in SAMPLE.items():
            self.write(asset, rows, day)
        return self

    def read(self, asset: str, day: Day = DAY) -> Rows:
        return self.table(asset).scan(row_filter=f"partition_date = '{day}'").to_arrow().to_pylist()

    def rules(self, day: Day = DAY) -> Rows:
        """The stored rules, sorted by key."""
        return sorted(self.read(RULES, day), key=lambda row: [row[name] for name in RULE_KEY])

    def verdicts(self, day: Day = DAY) -> dict[tuple, str]:
        """The stored rules in the form of `EXPECTED_RULES`."""
        rows = self.rules(day)
        verdicts = {tuple(row[name] for name in RULE_KEY): row["rule"] for row in rows}
        assert len(verdicts) == len(rows), "a cell has more than one rule"
        return verdicts

    def footprint(self) -> tuple:
        """Equal before and after a run that wrote nothing to a SQLite market, the journal of syncs aside."""
        with closing(sqlite3.connect(self.folder / "catalog.db")) as catalog:
            tables = sorted(catalog.execute("SELECT table_name, metadata_location FROM iceberg_tables"))
        files = (self.folder / "warehouse").rglob("*")
        tables = [table for table in tables if "sync_journal" not in table[0]]
        return tables, sorted(path for path in files if path.is_file() and "sync_journal" not in str(path))

    def refuses(self, code: int, command: str, *args: Any, saying: Sequence[str] = (), **options: Any) -> Result:
        """Asserts that a run on a SQLite market exits with `code`, says those words, and writes nothing."""
        before = self.footprint()
        result = self.run(command, *args, **options).expect(code, *saying)
        assert self.footprint() == before
        return result

    def save(self) -> Path:
        # Through a rename, because an earlier run may be reading the file.
        draft = self.path.with_suffix(".new")
        draft.write_text(yaml.safe_dump(self.config, sort_keys=False))
        return draft.replace(self.path)

    def start(
        self, command: str, *args: Any, env: Env = None, day: Day | None = DAY, json: bool = True
    ) -> subprocess.Popen:
        """Starts `forecourt COMMAND --date DAY --json ARGS` in the market's folder. `finish` waits for it."""
        self.save()
        common = [f"--date={day}"] * (day is not None) + ["--json"] * json
        return start(command, *common, *args, cwd=self.folder, env=env)

    def run(self, command: str, *args: Any, env: Env = None, day: Day | None = DAY, json: bool = True) -> Result:
        return finish(self.start(command, *args, env=env, day=day, json=json))
