"""`report` over several markets gives one page, worst first, that leads to each market's own."""

import pytest
from audit.nights import day
from audit.site import ALLOW, write_nights
from on_call.page import Page
from support.market import forecourt
from support.sample import CANDIDATES, DAY, INVENTORY, SAMPLE, candidates, vehicles

MARKUP = "<img src=x onerror=alert(1)>"
# In the order of the page, which is not that of their names.
STATES = {
    "broken.yaml": "unreadable",
    "stellantis/mx": "refused",
    "stellantis/us": "failed",
    "stellantis/ca": "doubtful",
    "stellantis/br": "fine",
}


def copy_of(source, folder, name):
    """A market of another name on a fork of the same tables, with no sync."""
    market = source.fork(folder / name)
    market.config["market"] = name
    del market.config["components"][2]
    for key in ("attribute_stats_asset", "global_attribute_stats_asset"):
        market.inference[key] = market.inference[key].replace("/us/", f"/{name}/")
    if name != "us":
        market.catalog.create_namespace(market.namespace)
        for asset in SAMPLE:
            market.catalog.rename_table(source.identifier(asset), market.identifier(asset))
    return market


@pytest.fixture(scope="module")
def folder(sample_market, tmp_path_factory):
    """mx has lost half its stock, us has a thin model, ca has not run today, and all is well in br."""
    folder = tmp_path_factory.mktemp("fleet")
    source = sample_market.fork(folder / "source").fill(day(-1))
    mx, us, ca, br = (copy_of(source, folder, name) for name in ("mx", "us", "ca", "br"))
    rows = vehicles(400, "d1", "m1", ["f1"])
    write_nights(mx, INVENTORY, {-1: rows, 0: rows[:200]})
    us.write(CANDIDATES, candidates(m1=9, m2=6))
    for market, night in ((mx, -1), (us, 0), (ca, -1), (br, 0)):
        market.run("run", day=day(night)).expect()
    (folder / "broken.yaml").write_text(f'{br.path.read_text()}"{MARKUP}": 1\n')
    (folder / "pages").mkdir()
    return folder


def report(folder, *names, output, json=True):
    configs = [f"--config={name if name.endswith('.yaml') else f'{name}/forecourt.yaml'}" for name in names]
    return forecourt("report", f"--date={DAY}", f"--output={output}", *configs, *["--json"] * json, cwd=folder)


@pytest.fixture(scope="module")
def markets(folder):
    found = report(folder, "br", "us", "broken.yaml", "ca", "mx", output="pages/all.html").expect(0).json
    assert found["output"] == "pages/all.html"
    return {market["market"]: market for market in found["markets"]}


@pytest.fixture(scope="module")
def page(folder, markets):
    return Page(folder / "pages/all.html")


def concerns(market):
    return "\n".join(concern["message"] for concern in market["concerns"])


def test_markets_are_listed_worst_first(markets, page):
    assert [(name, market["state"]) for name, market in markets.items()] == list(STATES.items())
    assert sorted(STATES, key=page.text.index) == list(STATES)
    assert "4 to look at" in page.text


def test_each_market_says_what_is_wrong_with_it(markets):
    assert "models_meet_candidate_floor: 1 of 2 models" in concerns(markets["stellantis/us"])
    assert f"dealer-rules has no record of {DAY}" in concerns(markets["stellantis/ca"])
    assert markets["stellantis/br"]["concerns"] == []


def test_a_refused_night_shows_its_reason(markets, page):
    refusals = [it["message"] for it in markets["stellantis/mx"]["concerns"] if it["state"] == "refused"]
    (reason,) = (message for message in refusals if message.startswith("dealer-rules"))
    assert all(word in reason for word in ("vehicles", "400", "200", ALLOW))
    assert reason in page.text


def test_each_readable_market_has_a_page_of_its_own_beside_the_list(folder, markets, page):
    readable = list(STATES)[1:]
    links = [value for name, value in page.attributes if name == "href"]
    assert links == [markets[name]["page"] for name in readable]
    assert {path.name for path in (folder / "pages").iterdir()} == {"all.html", *links}
    for name, link in zip(readable, links, strict=True):
        own = Page(folder / "pages" / link)
        own.assert_self_contained()
        assert [other for other in readable if other in own.text] == [name]


def test_markup_in_a_message_stays_text(markets, page):
    assert markets["broken.yaml"]["page"] is None and MARKUP in concerns(markets["broken.yaml"])
    assert MARKUP in page.text and not page.tags & {"img", "script"}


def test_a_missing_file_or_catalog_hides_no_other_market(folder, tmp_path):
    lost = (folder / "ca/forecourt.yaml").read_text().replace("ca/catalog.db", "broken.yaml")
    (folder / "lost.yaml").write_text(lost)
    found = report(folder, "absent.yaml", "lost.yaml", "br", output=tmp_path / "all.html").expect(0).json["markets"]
    assert [(it["market"], it["state"], it["page"] is None) for it in found] == [
        ("absent.yaml", "unreadable", True),
        ("stellantis/ca", "unreadable", True),
        ("stellantis/br", "fine", False),
    ]


def test_two_files_for_one_market_do_not_share_a_page(folder, tmp_path):
    (folder / "again.yaml").write_text((folder / "br/forecourt.yaml").read_text())
    found = report(folder, "br", "again.yaml", output=tmp_path / "all.html").expect(0).json["markets"]
    assert len({market["page"] for market in found}) == 2
    assert all((tmp_path / market["page"]).exists() for market in found)


def test_people_see_the_same_order(folder, tmp_path):
    text = report(folder, "br", "us", output=tmp_path / "all.html", json=False).expect(0).stdout
    rows = [line.split() for line in text.splitlines()]
    assert rows.index(["FAILED", "stellantis/us"]) < rows.index(["FINE", "stellantis/br"])


def test_an_output_that_cannot_be_written_is_named(folder):
    report(folder, "br", "us", output="broken.yaml/all.html").expect(2, "broken.yaml/all.html")
