"""Ids and codes that are padded, blank or went through a float, in every table that has them."""

import pytest
from audit.nights import day
from audit.site import warned
from support.market import Market
from support.sample import (
    ATTRIBUTES,
    DEALER_STATS,
    DEALERS,
    EXPECTED_RULES,
    FEATURES,
    INVENTORY,
    MODELS,
    NATIONAL_STATS,
    RULES,
    SAMPLE,
    features,
    model,
    offers,
    vehicles,
)
from sync.model import MUST, MUST_NOT, key
from sync.stage import D1, LAST_NIGHT, WANTED, Stage, write_rules

JOINS = {"dealer_id", "model_id", "base_model_id", "feature_id", "feature_ids"}
CODES = {"option_code", "attribute_type", "attribute_code", "dealer_code", "model_code", "trim_identifier"}
PADDINGS = ["{} ", "{}", " {}", "{}   ", "\t{}\r\n", "{}\u00a0"]
NUMBERS = {"d1": "501", "d2": "502", "d3": "503", "m1": "601", "m2": "602", "b1": "701", "b2": "702"}
NUMBERS |= {f"f{n}": f"80{n}" for n in range(1, 5)}


def respelt(rows, columns, spell):
    """`spell(value, row's number)` gives each new value."""

    def change(value, number):
        return [spell(each, number) for each in value] if isinstance(value, list) else spell(value, number)

    return [row | {name: change(row[name], n) for name in columns & row.keys()} for n, row in enumerate(rows)]


def padded(rows):
    return respelt(rows, JOINS | CODES | {"vin"}, lambda value, n: PADDINGS[n % len(PADDINGS)].format(value))


def numbered(rows):
    return respelt(rows, JOINS, lambda value, _: NUMBERS[value])


def with_floats(rows):
    return respelt(numbered(rows), JOINS, lambda value, n: value if n % 2 else f"{value}.0")


def night(stage):
    """Runs every step, under a floor that lists each model. Returns what came of it, and the warnings."""
    stage.market.coverage["candidate_coverage_factor"] = 100
    result = stage.market.run("run", env={"MONGO_PPM_URI_DEV": stage.mongo.uri}).expect(0).json
    steps = [step["result"] for step in result["steps"]]
    breakdown = steps[0]["checks"][1]["metadata"]["below_floor_breakdown"]
    grades = {row["model_id"]: (row["candidates"], row["floor"], row["reason"]) for row in breakdown}
    assert {row["nobs"] for row in stage.market.rules()} == {10, 20}
    warnings = {"warnings": [warning for step in steps for warning in step["warnings"]]}
    return (grades, stage.market.verdicts(), stage.verdicts()), warnings


GRADES = {"m1": (12, 200, "thin"), "m2": (6, 100, "thin")}
CLEAN = (GRADES, EXPECTED_RULES, WANTED)
NUMBERED = (
    {NUMBERS[name]: grade for name, grade in GRADES.items()},
    {(NUMBERS[dealer], NUMBERS[base], *rest): rule for (dealer, base, *rest), rule in EXPECTED_RULES.items()},
    WANTED,
)


@pytest.fixture
def unrun(market, mongo):
    return Stage(market, mongo, mongo.fresh_database().name)


@pytest.fixture(scope="module")
def numbered_market(tmp_path_factory):
    market = Market(tmp_path_factory.mktemp("numbered"))
    for asset, rows in SAMPLE.items():
        market.write(asset, numbered(rows))
    return market


@pytest.mark.parametrize("asset", SAMPLE)
def test_surrounding_whitespace_is_no_part_of_an_id_or_a_code(unrun, asset):
    unrun.market.write(asset, padded(SAMPLE[asset]))
    assert night(unrun)[0] == CLEAN


def test_whitespace_inside_a_code_and_leading_zeros_stay(unrun):
    unrun.market.write(FEATURES, features("m1", f1="AAA", f2="BBB", f3="CCC") + features("m2", f4=" 0D  D "))
    assert night(unrun)[0][2][key(D1, "0D  D", "JL_SPORT")] == MUST


def test_another_engines_rules_are_synced_without_padding_or_blanks(stage):
    rules = {tuple(f" {part}  " for part in cell): rule for cell, rule in EXPECTED_RULES.items()}
    write_rules(stage.market, rules | {("d1", "b1", "OPTION_CODE", blank): MUST for blank in ("", " ")})
    assert warned(stage.sync().json, stage.market.identifier(RULES))
    assert stage.market.run("dealer-rules", "--dry-run").expect(0).json["changes"]["unchanged"] == 8


@pytest.fixture(scope="module")
def clean_and_padded(sample_market, tmp_path_factory):
    later = SAMPLE[INVENTORY] + vehicles(3, "d1", "m1", ["f1", "f3"])
    clean, dirty = sample_market.fork(tmp_path_factory.mktemp("clean")), Market(tmp_path_factory.mktemp("padded"))
    for asset, rows in SAMPLE.items():
        dirty.write(asset, padded(rows))
    for market, spell in ((clean, list), (dirty, lambda rows: padded(rows[::-1]))):
        for asset, rows in {INVENTORY: later, MODELS: SAMPLE[MODELS], FEATURES: SAMPLE[FEATURES]}.items():
            market.write(asset, spell(rows), day(1))
        pin = {"attribute_type": "PACKAGE", "attribute_code": "TOW", "rule": MUST, "model_filter": "model_id = 'm1'"}
        market.inference["overrides"] = [pin | {"dealer_filter": {"dealer_code": D1}}]
    return clean, dirty


@pytest.mark.parametrize(
    "command",
    [
        "explain --model=m1",
        "explain --dealer=44394 --model=DT_LARAMIE --code=AAA",
        "explain --dealer=44394 --model=DT_LARAMIE --code=TOW",
        "backtest",
        "calibrate",
        "onboard",
    ],
)
def test_every_command_sees_through_whitespace(clean_and_padded, command):
    aside = {"snapshots": None, "warnings": None}
    clean, dirty = (market.run(*command.split()).expect(0).json | aside for market in clean_and_padded)
    assert dirty == clean


@pytest.mark.parametrize("asset", SAMPLE)
def test_a_row_with_a_blank_id_or_code_is_left_out_and_counted(unrun, asset):
    # Enough vehicles for a blank dealer to get rules.
    first, copies = (SAMPLE[asset][0] | {"vin": None}, 10) if asset == INVENTORY else (SAMPLE[asset][0], 1)
    columns = (JOINS - {"feature_ids"} | {"option_code", "attribute_type", "attribute_code"}) & first.keys()
    if asset == MODELS:
        # Only dealer-rules needs a base model, so the check would grade such a row.
        columns = {"model_id"}
    blanks = [first | {name: blank} for name in sorted(columns) for blank in ("", " \t")]
    unrun.market.write(asset, SAMPLE[asset] + blanks * copies)
    outcome, warnings = night(unrun)
    assert outcome == CLEAN
    assert warned(warnings, unrun.market.identifier(asset), "left out")


def test_blank_ids_do_not_join_each_other(market):
    market.write(MODELS, [*SAMPLE[MODELS], model("m3", ""), model("", "b2")])
    market.write(FEATURES, SAMPLE[FEATURES] + features("m2", **{"": "EEE"}) + features("m3", f1="FFF"))
    stock = vehicles(10, "d1", "m2", ["f4", ""]) + vehicles(10, "d2", "m3", ["f1"]) + vehicles(10, "d2", "", [])
    market.write(INVENTORY, SAMPLE[INVENTORY][:20] + stock)
    market.run("dealer-rules").expect(0)
    assert market.verdicts() == EXPECTED_RULES


def test_a_blank_code_does_not_widen_an_axis(market):
    market.write(ATTRIBUTES, SAMPLE[ATTRIBUTES] + offers("m1", "PAINT_COLOR", "", " ", "RED "))
    assert market.run("explain", "--model=m1").expect(0).json["floor"] == 10


def test_a_blank_part_of_a_model_key_is_a_null_part(stage):
    stage.market.write(MODELS, [SAMPLE[MODELS][0], SAMPLE[MODELS][1] | {"trim_identifier": " "}])
    stage.run_without_writing(2).expect(2, "b2", "trim_identifier")


def test_a_padded_oem_id_and_a_blank_one_are_not_a_second(stage):
    stage.market.write(DEALERS, SAMPLE[DEALERS] + [SAMPLE[DEALERS][0] | {"dealer_code": c} for c in (f"{D1} ", "")])
    stage.sync()


@pytest.mark.parametrize("asset", SAMPLE)
def test_an_id_that_went_through_a_float_is_joined_with_a_warning(numbered_market, mongo, tmp_path, asset):
    stage = Stage(numbered_market.fork(tmp_path), mongo, mongo.fresh_database().name)
    stage.market.write(asset, with_floats(SAMPLE[asset]))
    outcome, warnings = night(stage)
    assert outcome == NUMBERED
    assert warned(warnings, stage.market.identifier(asset), ".0")


def test_another_engines_rules_with_float_ids_are_synced_with_a_warning(numbered_market, mongo, tmp_path):
    stage = Stage(numbered_market.fork(tmp_path), mongo, mongo.fresh_database().name)
    write_rules(stage.market, {(f"{d}.0", f"{b}.0", *rest): rule for (d, b, *rest), rule in NUMBERED[1].items()})
    assert warned(stage.sync().json, stage.market.identifier(RULES), ".0")


@pytest.mark.parametrize(("asset", "column"), [(DEALERS, "dealer_code"), (MODELS, "trim_identifier")])
def test_a_key_that_went_through_a_float_is_never_published(stage, asset, column):
    stage.seed(LAST_NIGHT)
    stage.market.write(asset, [SAMPLE[asset][0] | {column: "501.0"}, *SAMPLE[asset][1:]])
    stage.run_without_writing(2).expect(2, column, "501.0")


def test_a_float_column_is_no_part_of_a_model_key(stage):
    stage.market.drop(MODELS)
    stage.market.write(MODELS, [row | {"series": 1500.0 + n} for n, row in enumerate(SAMPLE[MODELS])])
    stage.settings["base_model_id_fields"] = ["model_code", "series"]
    stage.run_without_writing(2).expect(2, "series")


def test_an_option_code_that_went_through_a_float_is_neither_stored_nor_published(market, stage):
    market.write(FEATURES, SAMPLE[FEATURES][:3] + features("m2", f4="501.0"))
    market.refuses(2, "dealer-rules", saying=["option_code", "501.0"])
    write_rules(stage.market, EXPECTED_RULES | {("d1", "b1", "OPTION_CODE", "501.0"): MUST})
    stage.run_without_writing(2).expect(2, "501.0")


def test_an_engines_size_is_a_code_and_no_float(unrun):
    unrun.market.write(FEATURES, SAMPLE[FEATURES][:3] + features("m2", f4="2.0"))
    unrun.market.write(MODELS, [SAMPLE[MODELS][0], SAMPLE[MODELS][1] | {"trim_identifier": "3.0"}])
    assert night(unrun)[0][2][key(D1, "2.0", "JL_3.0")] == MUST


@pytest.mark.parametrize("dirty", [ATTRIBUTES, DEALER_STATS, NATIONAL_STATS])
def test_an_attribute_code_that_went_through_a_float_is_never_missed_in_silence(market, dirty):
    for asset in (ATTRIBUTES, DEALER_STATS, NATIONAL_STATS):
        red = "501.0" if asset == dirty else "501"
        market.write(
            asset, [row | {"attribute_code": row["attribute_code"].replace("RED", red)} for row in SAMPLE[asset]]
        )
    result = market.run("dealer-rules")
    if result.code == 0:
        paints = {cell[3]: rule for cell, rule in market.verdicts().items() if cell[2] == "PAINT_COLOR"}
        assert paints == {"501": MUST, "BLUE": MUST_NOT} and warned(result.json, "501.0")
    else:
        result.expect(2, "501.0")
