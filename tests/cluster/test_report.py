"""The report can neither hold a run nor change its outcome."""

import time

import pytest
from cluster.servers import eventually
from cluster.site import sized, tag

MERGE = "application/merge-patch+json"
TOLERATION = {"key": "batch", "operator": "Exists", "effect": "NoSchedule"}


def test_a_report_that_cannot_be_scheduled_times_out(site, market):
    tag(market, "dealer-rules", sized("400Mi", node_selector={"pool": "gone"}, tolerations=[TOLERATION]))
    site.install(market, report={"enabled": True, "timeoutSeconds": 10})
    run = site.night("--entrypoint=coverage-check")
    (pod,) = eventually(lambda: run.pods("report"), "the report's pod")
    assert TOLERATION in pod["spec"]["tolerations"]

    def ended():
        # Argo sees the timeout at its next look, which with no change is 20 minutes away.
        site.cluster.api("PATCH", run.path, {"metadata": {"annotations": {"look": str(time.time())}}}, MERGE)
        return run.refresh().phase != "Running"

    eventually(ended, "the run to end")
    assert (run.phase, run.task("report")["phase"], run.task("report")["message"]) == ("Succeeded", "Failed", "timeout")


@pytest.mark.parametrize(("flag", "outcome"), [("code_guides_exists", "Succeeded"), ("no_such_flag", "Failed")])
def test_a_report_whose_pod_is_refused_leaves_the_outcome_alone(site, market, flag, outcome):
    market.coverage["orderable_models_filter"] = flag
    tag(market, "dealer-rules", sized("400Mi", priority_class_name="absent"))
    site.install(market, report={"enabled": True})
    run = site.night("--entrypoint=coverage-check")
    assert run.wait() == outcome
    assert "no PriorityClass with name absent" in run.task("report")["message"]
