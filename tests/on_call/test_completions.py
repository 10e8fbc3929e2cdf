"""Completions need no configuration, and know the commands and their flags."""

import subprocess

import pytest
from support.market import forecourt


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_gets_the_commands_and_their_flags(tmp_path, shell):
    script = forecourt("completions", shell, cwd=tmp_path).expect().stdout
    for word in ("coverage-check", "backtest", "allow-mass-retire", "offline"):
        assert word in script


def test_bash_completes_a_command(tmp_path):
    script = forecourt("completions", "bash", cwd=tmp_path).expect().stdout
    script += '\nCOMP_WORDS=(forecourt cal); COMP_CWORD=1; _forecourt forecourt cal forecourt; echo "${COMPREPLY[@]}"'
    assert subprocess.run(["bash"], input=script, text=True, capture_output=True, check=True).stdout == "calibrate\n"


def test_an_unknown_shell_is_refused_with_the_choices(tmp_path):
    forecourt("completions", "cmd", cwd=tmp_path).expect(2, "bash")
