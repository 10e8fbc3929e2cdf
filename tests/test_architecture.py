"""Data flows one way, and the imports show it."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent.parent / "src"
MAY_USE = {"model": [], "config": [], "tables": [], "compute": [], "cluster": [], "output": ["compute"]}


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_stage_uses_only_the_stages_before_it(folder):
    used = {name for path in (SOURCE / folder).rglob("*.rs") for name in re.findall(r"crate::(\w+)", path.read_text())}
    assert "error" in used
    assert used <= {"error", "model", folder, *MAY_USE[folder]}
