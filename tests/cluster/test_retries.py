"""What Argo runs again, by itself and when told to."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from cluster.servers import STATE, eventually
from cluster.site import DOCUMENTS, STEPS, run_out_of_memory, sized, tag
from kubernetes.chart import main
from support.sample import CANDIDATES, MODELS, candidates


def test_late_input_is_retried_until_it_lands_and_every_step_keeps_the_partition(site, market):
    market.config["timezone"] = "America/Detroit"
    market.coverage["blocking"] = True
    market.write(CANDIDATES, [])
    site.install(market)
    # Still the evening of the 11th in Detroit, so the partition is the 10th.
    night = site.night("--parameter=scheduled-at=2026-03-12T02:30:00Z", day="")
    eventually(lambda: night.refresh().codes("coverage-check"), "the first attempt")
    market.write(CANDIDATES, candidates(m1=12, m2=6))
    assert night.wait() == "Succeeded"
    *late, last = night.codes("coverage-check")
    assert (set(late), last) == ({5}, 0)
    assert [night.outputs(step)["partition"] for step in STEPS] == ["2026-03-10"] * 3
    assert site.documents(market) == DOCUMENTS


def test_input_that_never_comes_fails_after_the_last_retry(site, market):
    market.write(MODELS, [])
    site.install(market, workflow={"retry": {"limit": 2}})
    check = site.night("--entrypoint=coverage-check")
    assert check.wait() == "Failed"
    assert (check.codes(check.name), check.outputs(check.name)["verdict"]) == ([5, 5, 5], "error")


def test_an_evicted_step_is_retried(site, market, gate):
    site.install(market, uri=gate.uri)
    night = site.night()
    gate.wait_for_a_sync()
    eventually(lambda: night.refresh().attempts("mongo-sync")[0]["phase"] == "Running", "Argo to see the pod run")
    (evicted,) = night.pods("mongo-sync")
    site.evict(evicted)
    uid = evicted["metadata"]["uid"]
    eventually(lambda: any(pod["metadata"]["uid"] != uid for pod in night.pods("mongo-sync")), "another pod")
    gate.open()
    assert night.wait() == "Succeeded"
    # The pod may be gone before Argo has read its exit code. Argo then says so, or repeats the same attempt.
    messages = [attempt["message"] for attempt in night.attempts("mongo-sync")[:-1]]
    assert all("143: stopped by SIGTERM" in message or message == "pod deleted" for message in messages)
    warnings = site.namespace.list("events?fieldSelector=type=Warning")
    assert any("stopped by SIGTERM" in event["message"] for event in warnings)
    assert site.documents(market) == DOCUMENTS


def lose_as_in_a_reboot(pod):
    """containerd starts again, and finds no trace of the pod's processes."""
    tasks = subprocess.run(["ctr", "--namespace=k8s.io", "task", "list"], capture_output=True, text=True, check=True)
    pids = {fields[0]: int(fields[1]) for fields in map(str.split, tasks.stdout.splitlines()[1:])}
    ours = [pids[status["containerID"].removeprefix("containerd://")] for status in pod["status"]["containerStatuses"]]
    shim = int(Path(f"/proc/{ours[0]}/stat").read_text().split()[3])
    containerd = int((STATE / "containerd.pid").read_text())
    os.kill(containerd, signal.SIGSTOP)
    for pid in (shim, *ours, containerd):
        os.kill(pid, signal.SIGKILL)


@pytest.mark.alone
def test_a_step_lost_in_a_reboot_is_retried(site, market, gate):
    site.install(market, uri=gate.uri)
    night = site.night()
    gate.wait_for_a_sync()
    eventually(lambda: night.pods("mongo-sync")[0]["status"]["phase"] == "Running", "the pod's status")
    lose_as_in_a_reboot(*night.pods("mongo-sync"))
    gate.open()
    assert night.wait() == "Succeeded"
    assert night.codes("mongo-sync") == [255, 0]
    assert site.documents(market) == DOCUMENTS


def test_a_memory_kill_is_explained_and_only_resubmit_takes_the_raised_limit(site, market):
    limit = run_out_of_memory(market)
    site.install(market)
    night = site.night()
    assert night.wait() == "Failed"
    assert night.codes("dealer-rules") == [137]
    assert "OOMKilled" in night.attempts("dealer-rules")[0]["message"]
    summary = night.outputs("dealer-rules")["summary"]
    assert all(word in summary for word in (limit, "op_tags", "argo resubmit"))

    tag(market, "dealer-rules", sized("1Gi"))
    site.install(market)
    assert site.argo("retry", night.name).wait() == "Failed"
    assert [main(pod)["resources"]["limits"] for pod in night.pods("dealer-rules")] == [{"memory": limit}]
    again = site.argo("resubmit", night.name)
    assert again.wait() == "Succeeded"
    assert [main(pod)["resources"]["limits"] for pod in again.pods("dealer-rules")] == [{"memory": "1Gi"}]
    assert site.documents(market) == DOCUMENTS


def test_argo_retry_finishes_a_red_night_once_its_input_is_mended(site, market):
    market.coverage["blocking"] = True
    market.write(CANDIDATES, candidates(m1=12))
    site.install(market, report={"enabled": True})
    night = site.night()
    assert night.wait() == "Failed"
    market.write(CANDIDATES, candidates(m1=12, m2=6))
    assert site.argo("retry", night.name).wait() == "Succeeded"
    assert night.refresh().phases(*STEPS, "report") == ["Succeeded"] * 4
    assert site.documents(market) == DOCUMENTS
