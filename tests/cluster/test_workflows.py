"""The files in workflows/, and the parameters that a run takes."""

import datetime as dt

import pytest
import yaml
from cluster.servers import controller_gauge
from cluster.site import DOCUMENTS, OWN_STEP, STEPS
from kubernetes.chart import WORKFLOWS, main
from support.sample import CANDIDATES, DAY, EXPECTED_RULES, candidates


def submit(site, file, **parameters):
    flags = [f"--parameter={name.replace('_', '-')}={value}" for name, value in parameters.items()]
    return site.argo("submit", WORKFLOWS / file, *flags)


def test_one_day_runs_the_night_for_a_date(site, market):
    site.install(market)
    run = submit(site, "one-day.yaml", release="acme", date=DAY)
    assert run.wait() == "Succeeded"
    assert [run.outputs(step)["partition"] for step in STEPS] == [str(DAY)] * 3
    assert site.documents(market) == DOCUMENTS
    assert not any("--allow-unusual-inputs" in main(pod)["args"] for pod in run.pods())


def test_one_day_can_allow_unusual_inputs(site, market):
    site.install(market)
    run = submit(site, "one-day.yaml", release="acme", date=DAY, allow_unusual_inputs="true")
    assert run.wait() == "Succeeded"
    assert ["--allow-unusual-inputs" in main(pod)["args"] for pod in run.pods()] == [True] * 3


@pytest.mark.parametrize("text", ["true --dry-run", "true' ? '--dry-run' : '"])
def test_no_other_text_in_that_parameter_reaches_a_pod(site, market, text):
    site.install(market)
    run = site.night("--entrypoint=coverage-check", f"--parameter=allow-unusual-inputs={text}")
    assert run.wait() == "Succeeded"
    arguments = " ".join(main(*run.pods())["args"])
    assert "--dry-run" not in arguments and "--allow-unusual-inputs" not in arguments


def test_a_tag_that_argo_left_unresolved_is_refused(site, market):
    site.install(market)
    run = site.night("--entrypoint=dealer-rules", "--parameter=scheduled-at={{workflow.scheduledTime}}")
    assert (run.wait(), run.codes(run.name)) == ("Failed", [2])
    assert "workflow.scheduledTime" in run.attempts(run.name)[0]["message"]


def test_a_backfill_writes_each_days_tables_and_neither_syncs_nor_moves_the_gauge(site, market):
    days = [DAY, DAY + dt.timedelta(1)]
    market.fill(days[1])
    site.install(market, downstream=[OWN_STEP])
    backfill = yaml.safe_load((WORKFLOWS / "backfill.yaml").read_text())
    # SeaweedFS's catalog can accept two simultaneous commits, and lose one.
    backfill["spec"]["parallelism"] = 1
    run = site.submit_manifest(backfill, "-p", "release=acme", "-p", f"from={days[0]}", "-p", f"to={days[1]}")
    assert run.wait() == "Succeeded"
    assert {pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in run.pods()} == set(STEPS[:2])
    assert [market.verdicts(day) for day in days] == [EXPECTED_RULES] * 2
    assert (site.documents(market), controller_gauge(f"stellantis/{market.config['market']}")) == (0, [])


def test_a_second_market_runs_beside_the_first_and_is_not_stopped_by_it(site, market):
    market.coverage["blocking"] = True
    market.write(CANDIDATES, candidates(m1=12))
    second = site.market()
    site.install(market)
    site.install(second, "other")
    run = submit(site, "several-markets.yaml", releases='["acme", "other"]', date=DAY)
    assert run.wait() == "Failed"
    assert (site.documents(market), site.documents(second)) == (0, DOCUMENTS)
    assert sorted(pod["spec"]["serviceAccountName"] for pod in run.pods()) == ["acme", "other", "other", "other"]
    assert [controller_gauge(f"stellantis/{one.config['market']}") for one in (market, second)] == [["1"], ["0"]]
