"""What every command shares: the partition, the streams, dry runs and process options."""

import datetime as dt
import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest
from support.market import forecourt
from support.process import clean_env
from support.sample import DAY
from support.tools import binary


@pytest.mark.parametrize(
    ("settings", "args"),
    [
        pytest.param({}, ["--scheduled-at=2026-03-11T00:00:00Z"], id="yesterday in UTC"),
        pytest.param({}, ["--scheduled-at=2026-03-10T21:00:00-05:00"], id="another offset"),
        pytest.param({"timezone": "America/Detroit"}, ["--scheduled-at=2026-03-12T03:59:00Z"], id="summer time"),
        pytest.param({"timezone": "Asia/Tokyo"}, ["--scheduled-at=2026-03-10T15:00:00Z"], id="east of UTC"),
        pytest.param({"partition_lag_days": 0}, ["--scheduled-at=2026-03-10T23:59:59Z"], id="no lag"),
        pytest.param({"partition_lag_days": 3}, ["--scheduled-at=2026-03-13T02:00:00Z"], id="three days of lag"),
        pytest.param({}, ["--date=2026-03-10", "--scheduled-at=2026-06-01T00:00:00Z"], id="a date wins"),
        pytest.param({}, ["--date=", "--scheduled-at=2026-03-11T00:00:00Z"], id="an empty date is absent"),
        pytest.param({}, ["--date=2026-01-01", "--date=2026-03-10"], id="the last date wins"),
    ],
)
def test_the_partition_is_the_scheduled_local_date_less_the_lag(market, settings, args):
    market.config.update(settings)
    assert market.run("coverage-check", "--dry-run", *args, day=None).expect().json["partition"] == "2026-03-10"


def test_with_no_date_the_partition_is_yesterday(market):
    def yesterday():
        return str(dt.datetime.now(dt.UTC).date() - dt.timedelta(days=1))

    before = yesterday()
    message = market.run("dealer-rules", day=None).expect(5).stderr
    assert before in message or yesterday() in message


@pytest.mark.parametrize("step", ["coverage-check", "dealer-rules"])
def test_a_date_before_the_start_date_exits_2(market, step):
    for component in market.config["components"]:
        component["attributes"]["start_date"] = DAY
    market.refuses(2, step, day="2026-03-09", saying=["start_date", "2026-03-10"])
    market.run(step).expect()


@pytest.mark.parametrize("flag", ["--date=2026-02-30", "--date=10/03/2026", "--scheduled-at=2026-03-11 02:00", "--dry"])
def test_bad_usage_exits_2_and_leaves_stdout_empty(market, flag):
    assert market.refuses(2, "dealer-rules", flag, saying=["error:", flag.split("=")[0]]).stdout == ""


@pytest.mark.parametrize("step", ["coverage-check", "dealer-rules"])
def test_a_dry_run_writes_nothing(market, step):
    before = market.footprint()
    assert market.run(step, "--dry-run").expect().json["dry_run"] is True
    assert market.footprint() == before


def test_logs_go_to_stderr_and_leave_one_object_on_stdout(market):
    result = market.run("dealer-rules", "--log-format=json", env={"FORECOURT_LOG": "debug"}).expect()
    assert result.json["rules"] == 8
    assert {type(json.loads(line)) for line in result.stderr.splitlines()} == {dict}


def test_progress_is_shown_on_a_terminal_and_nowhere_else(market):
    assert market.run("dealer-rules").expect().stderr == ""
    screen, terminal = pty.openpty()
    argv, shown = [binary(), "dealer-rules", f"--date={DAY}"], b""
    env = clean_env({"TERM": "xterm"})
    with subprocess.Popen(argv, cwd=market.folder, env=env, stdout=subprocess.DEVNULL, stderr=terminal) as process:
        os.close(terminal)
        # Linux ends a terminal's output with an error.
        with open(screen, "rb", buffering=0) as output, suppress(OSError):
            while chunk := output.read(4096):
                shown += chunk
    assert process.returncode == 0 and b" rows " in shown


def test_one_thread_gives_the_same_rules(market):
    market.run("dealer-rules", "--threads=4").expect()
    rules = market.rules()
    market.run("dealer-rules", env={"FORECOURT_THREADS": "1"}).expect()
    assert market.rules() == rules


def test_help_lists_the_steps_and_needs_no_configuration(tmp_path):
    words = forecourt("--help", cwd=tmp_path).expect().stdout.split()
    assert {"coverage-check", "dealer-rules", "mongo-sync", "run", "demo"} <= set(words)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions_know_the_steps_and_their_flags(tmp_path, shell):
    script = forecourt("completions", shell, cwd=tmp_path).expect().stdout
    assert "dealer-rules" in script and "scheduled-at" in script
