"""No `--config` is ever ignored."""

import shutil

import pytest
from support.market import forecourt

BOTH = ["--config=forecourt.yaml", "--config=other.yaml"]


@pytest.fixture(autouse=True)
def files(market):
    shutil.copy(market.save(), market.folder / "other.yaml")
    (market.folder / "broken.yaml").write_text("oem: [")


@pytest.mark.parametrize(
    "command",
    ["coverage-check", "dealer-rules", "mongo-sync", "run", "onboard", "backtest", "demo"]
    + ["explain --model=m1", "submit dealer-rules"],
)
def test_a_command_for_one_market_refuses_two_files(market, command):
    result = market.refuses(2, *command.split(), *BOTH, saying=["--config"])
    assert "unexpected argument" not in result.stderr


def test_report_lists_every_file(market):
    found = market.run("report", *BOTH, "--config=broken.yaml").expect(0).json["markets"]
    assert [each["market"] for each in found] == ["broken.yaml", "stellantis/us", "stellantis/us"]


def test_a_file_before_the_command_counts_too(market):
    forecourt(BOTH[0], "dealer-rules", BOTH[1], "--date=2026-03-10", cwd=market.folder).expect(2, "--config")
    forecourt("--config=broken.yaml", "validate", "--offline", BOTH[1], cwd=market.folder).expect(2)


def test_the_flag_replaces_the_variable(market):
    result = market.run("dealer-rules", "--dry-run", BOTH[1], env={"FORECOURT_CONFIG": "broken.yaml"})
    assert result.expect(0).json["rules"] == 8


@pytest.mark.parametrize("names", [["broken.yaml", "other.yaml"], ["other.yaml", "broken.yaml"]])
def test_validate_fails_if_any_file_is_broken(market, names):
    args = ["validate", "--offline", *(f"--config={name}" for name in names)]
    found = market.run(*args).expect(2).json
    assert found["valid"] is False
    assert [each["valid"] for each in found["markets"]] == [name != "broken.yaml" for name in names]
    assert "broken.yaml" in found["markets"][names.index("broken.yaml")]["findings"][0]["message"]
    text = market.run(*args, json=False).expect(2).stdout
    assert all(name in text for name in names)


def test_validate_gives_each_file_the_object_that_it_gets_alone(market):
    other = market.folder / "other.yaml"
    other.write_text(other.read_text().replace("oem: stellantis", "oem: acme").replace("stellantis/", "acme/"))
    alone = [market.run("validate", "--offline", flag).expect(0).json for flag in BOTH]
    assert [each["market"] for each in alone] == ["stellantis/us", "acme/us"]
    together = market.run("validate", "--offline", *BOTH).expect(0).json
    assert (together["valid"], together["markets"]) == (True, alone)
