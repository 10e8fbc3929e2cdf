"""People see and type names where ids are hashes. JSON and tables keep the ids."""

import hashlib
import re

import pytest
from support.sample import CANDIDATES, DEALERS, EXPECTED_RULES, MODELS, SAMPLE, candidates, model

HASHES = {name: hashlib.sha256(name.encode()).hexdigest()[:32] for name in ("m1", "m2", "b1", "b2", "d1", "d2", "d3")}
RULE = ["--dealer=01007", "--model=DT_LARAMIE", "--code=BBB"]
WHAT_IF = ["dealer-rules", "--dry-run", "--set=dealer-rules.oc_must_have_threshold=0.7"]
NAMES = {
    ("model_id", "model_name"): {HASHES["m1"]: "DT_LARAMIE-2026", HASHES["m2"]: "JL_SPORT-2026"},
    ("base_model_id", "model_key"): {HASHES["b1"]: "DT_LARAMIE", HASHES["b2"]: "JL_SPORT"},
    ("dealer_id", "dealer_name"): {HASHES["d1"]: "44394", HASHES["d2"]: "01007", HASHES["d3"]: "55555"},
}


def hashed(rows):
    return [row | {key: HASHES[row[key]] for key, _ in NAMES if key in row} for row in rows]


@pytest.fixture(scope="module")
def stored(sample_market, tmp_path_factory):
    """The sample with hashes for ids, after a night on which m1 was one candidate short."""
    market = sample_market.fork(tmp_path_factory.mktemp("names"))
    for asset, rows in (SAMPLE | {CANDIDATES: candidates(m1=9, m2=6)}).items():
        market.write(asset, hashed(rows))
    market.run("coverage-check").expect()
    market.run("dealer-rules").expect()
    return market


def objects(json):
    if isinstance(json, dict):
        yield json
    for item in json.values() if isinstance(json, dict) else json if isinstance(json, list) else ():
        yield from objects(item)


def assert_no_hash(text):
    assert [name for name, digits in HASHES.items() if digits[:8] in text] == [], text


QUESTIONS = [
    (["coverage-check", "--dry-run"], ["DT_LARAMIE-2026"]),
    (["calibrate"], ["DT_LARAMIE-2026"]),
    (["explain", "--model=DT_LARAMIE-2026"], ["DT_LARAMIE-2026"]),
    (["explain", f"--dealer={HASHES['d1']}"], ["44394", "DT_LARAMIE", "JL_SPORT"]),
    (["explain", *RULE], ["01007", "DT_LARAMIE"]),
    (["explain", f"--dealer={HASHES['d2']}", f"--model={HASHES['b1']}", "--code=BBB"], ["01007", "DT_LARAMIE"]),
    (WHAT_IF, ["01007", "DT_LARAMIE"]),
]


@pytest.mark.parametrize(("args", "names"), QUESTIONS)
def test_text_has_names_in_place_of_hashes(stored, args, names):
    # `explain` has one line that gives the ids, for looking them up in the tables.
    text = re.sub(r"(?m)^  (model_id|stored as) .*", "", stored.run(*args, json=False).expect().stdout, count=1)
    assert_no_hash(text)
    assert [name for name in names if name not in text] == []


@pytest.mark.parametrize("args", [args for args, _ in QUESTIONS] + [["report"]])
def test_json_keeps_each_id_and_has_its_name_beside_it(stored, args):
    found = list(objects(stored.run(*args).expect().json))
    pairs = [(it.get(name), NAMES[key, name][it[key]]) for it in found for key, name in NAMES if key in it]
    assert pairs and [shown for shown, _ in pairs] == [right for _, right in pairs]


def test_explain_gives_the_ids_that_the_names_stand_for(stored):
    assert f"model_id {HASHES['m1']}" in stored.run("explain", "--model=DT_LARAMIE-2026", json=False).expect().stdout
    text = stored.run("explain", *RULE, json=False).expect().stdout
    assert f"dealer_id {HASHES['d2']}, base_model_id {HASHES['b1']}" in text


def test_the_page_has_names_and_no_hashes(stored):
    stored.run("report").expect()
    page = (stored.folder / "forecourt-report.html").read_text()
    assert_no_hash(page)
    assert "--model DT_LARAMIE-2026" in page and "JL_SPORT-2026" in page


def test_the_rules_table_keeps_the_ids(stored):
    expected = {(HASHES[dealer], HASHES[base], *rest): rule for (dealer, base, *rest), rule in EXPECTED_RULES.items()}
    assert stored.verdicts() == expected


def test_the_command_that_a_red_check_suggests_explains_the_model_as_its_id_does(stored):
    text = stored.run("coverage-check", "--dry-run", json=False).expect().stdout
    (name,) = set(re.findall(r"forecourt explain --model (\S+)", text))
    by_name, by_id = (stored.run("explain", f"--model={it}").expect().json for it in (name, HASHES["m1"]))
    assert (name, by_name["model_id"], by_name["candidates"]) == ("DT_LARAMIE-2026", HASHES["m1"], 9)
    assert by_name == by_id


def test_a_rule_is_found_by_a_models_key_and_year(stored):
    found = stored.run("explain", "--dealer=01007", "--model=DT_LARAMIE-2026", "--code=BBB").expect().json
    assert (found["dealer_id"], found["base_model_id"], found["demand_rate"]) == (HASHES["d2"], HASHES["b1"], 0.6)


def test_a_mistyped_name_gets_the_nearest_one(stored):
    stored.run("explain", "--model=DT_LARAMY-2026").expect(2, "DT_LARAMY-2026", "DT_LARAMIE-2026")


def test_names_follow_the_syncs_columns(stored, tmp_path):
    market = stored.fork(tmp_path)
    market.sync.update(base_model_id_fields=["trim_identifier", "model_code"], model_key_separator="/")
    assert market.run("explain", "--model=LARAMIE/DT-2026").expect().json["model_id"] == HASHES["m1"]


def test_models_that_share_a_name_can_be_told_apart_and_typed_back(stored, tmp_path):
    market, twin = stored.fork(tmp_path), "f" * 32
    market.write(MODELS, [*hashed(SAMPLE[MODELS]), model(twin, HASHES["b1"], trim_identifier="LARAMIE")])
    for model_id in (HASHES["m1"], twin):
        name = f"DT_LARAMIE-2026.{model_id[:6]}"
        found = market.run("explain", f"--model={name}").expect().json
        assert (found["model_id"], found["model_name"]) == (model_id, name)


def test_an_id_whose_name_cannot_be_read_is_shown_as_it_is(stored, tmp_path):
    market = stored.fork(tmp_path)
    market.drop(DEALERS)
    text = market.run(*WHAT_IF, json=False).expect().stdout
    assert HASHES["d2"] in text and "DT_LARAMIE" in text


def test_only_an_id_of_sixteen_hex_digits_or_more_is_replaced(market):
    names = {"0123456789abcdef": "DT_A-2026", "0123456789abcde": None, "ram-1500-laramie-crew-cab": None}
    market.write(MODELS, [model(model_id, base) for model_id, base in zip(names, "ABC", strict=True)])
    for model_id, name in names.items():
        assert market.run("explain", f"--model={model_id}").expect().json.get("model_name") == name
        assert f"{name or model_id}: 0 candidates" in market.run("explain", f"--model={model_id}", json=False).stdout
