"""The generated market as prod runs it, and what every refusal of the audit must look like."""

import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from audit.nights import day
from support.market import Market, Result
from support.mongo import Mongo
from support.sample import Rows, to_arrow
from sync.stage import Stage

ALLOW = "--allow-unusual-inputs"


def write_nights(market: Market, asset: str, nights: Mapping[int, Rows]) -> None:
    """Replaces several nights of a table in one commit."""
    parts = [(to_arrow(asset, rows), day(night)) for night, rows in nights.items()]
    data = pa.concat_tables(rows.append_column("partition_date", pa.repeat(date, len(rows))) for rows, date in parts)
    if not market.exists(asset):
        market.write(asset, [])
    dates = ", ".join(f"'{date}'" for _, date in parts)
    market.table(asset).overwrite(data, overwrite_filter=f"partition_date IN ({dates})")


def warned(result: Mapping[str, Any], *words: str) -> bool:
    """Whether one warning has all the words."""
    return any(all(word in warning for word in words) for warning in result["warnings"])


def moved(audit: Mapping[str, Any]) -> dict[str, tuple[float, float]]:
    return {move["figure"]: (move["from"], move["to"]) for move in audit["moves"]}


def assert_names_only_the_flag(message: str) -> None:
    assert set(re.findall(r"--[a-z][a-z-]+", message)) == {ALLOW}, message


class Site:
    """Nights are numbered as in `audit.nights`."""

    def __init__(self, market: Market, mongo: Mongo):
        market.config["deployment"] = "prod"
        market.coverage["mutually_inclusive_attribute_types"] = ["PACKAGE"]
        self.market, self.app = market, Stage(market, mongo, mongo.fresh_database().name)
        self.env = {"MONGO_PPM_URI": mongo.uri}

    def write(self, night: int, tables: Mapping[str, Rows]) -> None:
        for asset, rows in tables.items():
            self.market.write(asset, rows, day(night))

    def run(self, command: str, night: int, *args: Any, **options: Any) -> Result:
        return self.market.run(command, *args, day=day(night), env=self.env | options.pop("env", {}), **options)

    def accepts(self, step: str, night: int, *args: Any) -> dict[str, Any]:
        """Returns the audit."""
        audit = audit_of(self.run(step, night, *args).expect(0).json)
        assert audit["refused"] is False
        return audit

    def refuses(self, code: int, step: str, night: int, *args: Any) -> dict[str, Any]:
        """Asserts that the audit refuses and that nothing is written anywhere. Returns the audit."""
        before = self.market.footprint(), self.app.everything()
        result = self.run(step, night, *args).expect(code, ALLOW).json
        assert (self.market.footprint(), self.app.everything()) == before
        assert_names_only_the_flag(result["error"]["message"])
        assert audit_of(result)["refused"] is True
        return audit_of(result)


def audit_of(result: Mapping[str, Any]) -> dict[str, Any]:
    return result["syncs"][0]["audit"] if "syncs" in result else result["audit"]
