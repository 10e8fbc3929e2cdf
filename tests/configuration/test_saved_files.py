"""Files as editors save them, and files that are too much."""

import pytest
from support.market import forecourt
from support.sample import DAY


def rules(market):
    """Runs on the files as they are, where `Market.run` would save the configuration again."""
    return forecourt("dealer-rules", "--dry-run", "--json", "--date", DAY, cwd=market.folder)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16 little-endian": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "utf-16 big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "no final newline": lambda text: text.rstrip().encode(),
    "trailing blanks": lambda text: text.replace("\n", " \t\n\n").encode(),
    "document markers": lambda text: f"# Citroën\n---\n{text}...\n".encode(),
    "empty last document": lambda text: f"{text}---\n".encode(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_the_way_that_a_file_is_saved_does_not_change_the_result(migrated, save):
    for path in (migrated.save(), migrated.folder / "defs/rules.yaml"):
        path.write_bytes(save(path.read_text()))
    assert rules(migrated).expect().json["rules"] == 9


@pytest.mark.parametrize(
    ("written", "dealer"),
    [("44394", "d1"), ("01007", "d2"), ("[01007]", "d2")],
)
def test_an_unquoted_dealer_code_means_what_it_says(migrated, written, dealer):
    edit(migrated.folder / "defs/rules.yaml", '"44394"', written)
    migrated.run("dealer-rules").expect()
    assert [row["dealer_id"] for row in migrated.rules() if row["source"] == "override"] == [dealer]


def test_an_unquoted_no_is_text(migrated):
    edit(migrated.folder / "defs/rules.yaml", "MANUAL", "NO")
    assert any("NO" in warning for warning in migrated.run("dealer-rules").expect().json["warnings"])


def test_anchors_and_merge_keys_work(migrated):
    path = migrated.folder / "defs/rules.yaml"
    edit(path, "- dealer_filter", "- &manual\n      dealer_filter")
    path.write_text(path.read_text() + "    - {<<: *manual, dealer_filter: {region: south}}\n")
    assert migrated.run("dealer-rules").expect().json["rules"] == 10


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        pytest.param("  must_have", "\tmust_have", "a tab", id="a tab for indentation"),
        pytest.param("0.92\n", "0.92\n  must_have_threshold: 0.5\n", "must_have_threshold", id="a repeated key"),
        pytest.param("0.92", "0,92", "0,92", id="a decimal comma"),
        pytest.param("MANUAL", "1E5", "quotes", id="a code that reads as a number"),
        pytest.param("MANUAL", "“MANUAL”", "quotes", id="typographic quotes"),
        pytest.param('"{{ start_date }}"', "01.02.2026", "YYYY-MM-DD", id="a local date"),
        pytest.param("0.92", "92%", "92%", id="a percentage"),
        pytest.param('"{{ start_date }}"', "{{ start_date }}", "line 3", id="an unquoted template"),
    ],
)
def test_a_slip_of_the_hand_is_refused_with_its_place(migrated, old, new, cause):
    edit(migrated.folder / "defs/rules.yaml", old, new)
    migrated.refuses(2, "dealer-rules", saying=["rules.yaml", cause])


def test_another_encoding_is_refused_by_name(market):
    market.save().write_bytes(market.path.read_bytes() + "# Citroën\n".encode("cp1252"))
    rules(market).expect(2, "forecourt.yaml", "UTF-8")


def test_a_second_document_in_the_markets_file_is_refused(market):
    market.save().write_text(market.path.read_text() + "---\nhistory: false\n")
    rules(market).expect(2, "forecourt.yaml", "document")


def test_an_empty_file_is_refused(market):
    market.path.write_text("")
    rules(market).expect(2, "oem")


def aliases(levels):
    lines = [f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(levels)]
    return "\n".join(["vars:", "  a0: &a0 x", *lines])


@pytest.mark.parametrize(
    ("within", "beyond", "cause"),
    [
        pytest.param("#" * 1_000_000, "#" * 2**20, "1 MiB", id="file size"),
        pytest.param(f"vars: {{a: {'[' * 25}{']' * 25}}}", f"vars: {{a: {'[' * 33}{']' * 33}}}", "32", id="nesting"),
        pytest.param(aliases(4), aliases(9), "alias", id="alias expansion"),
    ],
)
def test_a_file_past_a_limit_is_refused(market, within, beyond, cause):
    text = market.save().read_text()
    market.path.write_text(f"{text}{within}\n")
    assert rules(market).expect().json["rules"] == 8
    market.path.write_text(f"{text}{beyond}\n")
    rules(market).expect(2, "forecourt.yaml", cause)


@pytest.mark.parametrize(
    "predicate",
    [
        pytest.param(
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", id="template steps"
        ),
        pytest.param("{% for a in range(3000) %}{{ 'x' * 1000 }}{% endfor %}", id="template output"),
        pytest.param("{{ 'x' * 2000000 }}", id="template value"),
        pytest.param("(" * 5000 + "true" + ")" * 5000, id="nested sql"),
        pytest.param(" OR ".join(["true"] * 5000), id="chained sql"),
        pytest.param(f"model_id = '{'x' * 2**16}'", id="long sql"),
    ],
)
def test_a_template_or_predicate_past_a_limit_is_refused_briefly(market, predicate):
    market.coverage["orderable_models_filter"] = predicate
    assert len(market.refuses(2, "coverage-check", saying=["orderable_models_filter"]).stderr) < 2000


def test_a_predicate_within_the_depth_limit_runs(market):
    market.coverage["orderable_models_filter"] = " OR ".join(f"model_id = 'm{n}'" for n in range(2, 92))
    assert market.run("coverage-check").expect().json["checks"][0]["metadata"]["models_in_scope"] == 1
