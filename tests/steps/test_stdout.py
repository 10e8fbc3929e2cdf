"""A result that cannot be printed is a fault, unless its reader has only stopped listening."""

import os
import subprocess

import pytest
from support.market import Result
from support.process import HANG_SECONDS, clean_env
from support.sample import DAY
from support.tools import binary

RED_AND_BLOCKING = ["--set=coverage-check.blocking=true", "--set=coverage-check.min_candidates_per_model=100"]


def run_into(stdout, market, *args):
    argv = [binary(), *args, f"--date={DAY}", f"--config={market.save()}"]
    done = subprocess.run(argv, env=clean_env(), stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=HANG_SECONDS)
    return Result(done.returncode, "", done.stderr)


@pytest.mark.parametrize(
    "command", ["dealer-rules --json", "dealer-rules", "coverage-check --json", "validate --offline --json"]
)
def test_a_full_disk_exits_1_and_says_so(market, command):
    with open("/dev/full", "wb") as full:
        run_into(full, market, *command.split()).expect(1, "No space left")


@pytest.mark.parametrize(("args", "code"), [(["--json"], 0), ([], 0), (["--json", *RED_AND_BLOCKING], 3)])
def test_a_closed_pipe_keeps_the_exit_code(market, args, code):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert "pipe" not in run_into(pipe, market, "coverage-check", *args).expect(code).stderr.lower()
