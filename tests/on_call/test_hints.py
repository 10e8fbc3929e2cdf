"""What saves the reader a second look: a suggested name, a folded list, and the demo's tour."""

import shlex

from on_call.page import Page
from support.market import forecourt
from support.sample import CANDIDATES, MODELS, SAMPLE, candidates, model


def test_a_model_key_with_no_year_suggests_its_newest_year(market):
    ids = {2026: "a1" * 16, 2025: "b2" * 16}
    market.write(MODELS, [model(model_id, year=year, trim_identifier="LARAMIE") for year, model_id in ids.items()])
    market.run("explain", "--model=DT_LARAMIE").expect(2, "did you mean `DT_LARAMIE-2026`?")
    assert market.run("explain", "--model=DT_LARAMIE-2026").expect().json["model_id"] == ids[2026]


def test_the_report_folds_the_shortfalls_past_fifteen(market, tmp_path):
    short = [model(f"short{n:02}", f"base{n}") for n in range(18)]
    market.write(MODELS, SAMPLE[MODELS] + short)
    market.write(CANDIDATES, candidates(m1=12, m2=6))
    market.run("coverage-check").expect()
    market.run("report", "--output", tmp_path / "page.html").expect()
    section = Page(tmp_path / "page.html").source.split("Models against their floors")[1]
    shown, rest = section.split("<details><summary>3 more that fall short</summary>")
    folded = rest.split("</details>")[0]
    assert [sum(each["model_id"] in part for each in short) for part in (shown, folded)] == [15, 3]


def test_the_demo_has_what_its_backtests_need(tmp_path):
    tour = forecourt("demo", cwd=tmp_path).expect().stdout
    commands = [shlex.split(line, comments=True)[1:] for line in tour.splitlines() if line.startswith("  forecourt ")]
    assert ["explain", "--locks"] in commands

    def answer(flag):
        [command] = (command for command in commands if flag in command)
        return forecourt(*command, "--json", cwd=tmp_path / "forecourt-demo").expect().json

    assert answer("--candidates")["bands"]
    assert len(answer("lookback_days=1,5")["values"]) == 2
