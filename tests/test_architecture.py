"""Data flows one way, the imports show it, and the source stays easy to read."""

import pytest
from support import rust
from support.tools import ROOT

SOURCES = rust.read(ROOT / "src")

FOR_ALL = {"error", "secrets"}
UNDER_STEPS = {"model", "tables", "compute", "output"}
MAY_USE = {
    "error": set(),
    "secrets": set(),
    "model": set(),
    "config": {"model"},
    "tables": {"model"},
    "compute": {"model"},
    "cluster": {"model"},
    "output": {"model", "compute"},
    "steps": UNDER_STEPS,
    "on_call": UNDER_STEPS | {"steps", "config"},
    "demo": UNDER_STEPS | {"steps", "config", "on_call"},
}


def test_every_top_level_module_has_its_place():
    assert {module[0] for module in SOURCES if module} == {*MAY_USE, "commands"}


@pytest.mark.parametrize("stage", MAY_USE)
def test_a_stage_uses_only_the_stages_before_it(stage):
    files = {module: text for module, text in SOURCES.items() if module[:1] == (stage,)}
    allowed = {stage} | FOR_ALL | MAY_USE[stage]
    assert files
    assert [
        f"{'::'.join(module)} uses crate::{'::'.join(path)}"
        for module, text in files.items()
        for path in rust.uses(text, module)
        if not path or path[0] not in allowed
    ] == []


def test_no_sibling_files_use_each_other_in_a_circle():
    assert rust.circles(SOURCES) == []


def test_no_line_is_over_120_characters():
    assert [
        f"{path.relative_to(ROOT)}:{number}"
        for path in sorted((ROOT / "src").rglob("*.rs"))
        for number, line in enumerate(path.read_text().splitlines(), start=1)
        if len(line) > 120
    ] == []


def test_every_public_item_has_a_doc_comment():
    assert ["::".join((*module, name)) for module, text in SOURCES.items() for name in rust.undocumented(text)] == []
