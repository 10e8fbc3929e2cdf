"""What `forecourt submit` tells on-call while a Job is in trouble, and once it has ended."""

from cluster.servers import eventually
from cluster.site import run_out_of_memory
from support.market import finish
from support.sample import CANDIDATES, DAY, candidates


def test_a_volume_that_cannot_be_mounted_is_given_as_the_reason(site, market):
    volume = {"name": "ca", "secret": {"secretName": "absent"}}
    site.install(market, pod={"volumes": [volume], "volumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}]})
    result = finish(site.submit("dealer-rules", "--start-timeout=20")).expect(1, "FailedMount", '"absent" not found')
    assert "gave no reason" not in result.stderr


def test_a_memory_kill_is_announced_with_its_retry_while_the_job_goes_on(site, market):
    limit = run_out_of_memory(market)
    site.install(market)
    submit = site.submit("dealer-rules", f"--date={DAY}")
    said = ""
    while "will retry" not in said:
        line = submit.stderr.readline()
        assert line, f"no retry was announced:\n{said}"
        said += line
    assert "OOMKilled" in said and limit in said
    assert len(site.pods()) <= 2 and submit.poll() is None


def test_there_is_no_advice_to_run_again_while_the_job_retries(site, market, gate):
    site.install(market, uri=gate.uri)
    finish(site.submit("dealer-rules", f"--date={DAY}")).expect(0)
    submit = site.submit("mongo-sync", f"--date={DAY}")
    gate.wait_for_a_sync()
    (pod,) = eventually(lambda: [pod for pod in site.pods() if pod["status"]["phase"] == "Running"], "the pod's status")
    site.evict(pod)
    eventually(lambda: site.pods()[-1]["metadata"]["uid"] != pod["metadata"]["uid"] and site.pods()[1:], "a new pod")
    gate.open()
    result = finish(submit).expect(0, "will retry")
    assert "again" not in result.stderr


def test_changes_is_refused_because_the_file_would_be_lost_with_the_pod(site, market):
    site.install(market)
    finish(site.submit("mongo-sync", "--dry-run", "--changes=changes.jsonl")).expect(2, "--changes")
    assert site.jobs() == []


def test_json_has_the_steps_own_result_whether_it_passes_or_not(site, market):
    market.write(CANDIDATES, candidates(m1=12))
    site.install(market)
    for blocking, code in (("false", 0), ("true", 3)):
        flags = [f"--date={DAY}", "--json", f"--set=coverage-check.blocking={blocking}"]
        output = finish(site.submit("coverage-check", *flags)).expect(code).json
        assert output["exit_code"] == code
        assert (output["result"]["partition"], output["result"]["dry_run"]) == (str(DAY), False)


def test_a_job_that_is_deleted_while_it_is_followed_is_exit_1(site, market, gate):
    site.install(market, uri=gate.uri)
    finish(site.submit("dealer-rules", f"--date={DAY}")).expect(0)
    submit = site.submit("mongo-sync", f"--date={DAY}")
    gate.wait_for_a_sync()
    site.namespace.run("kubectl", "delete", "jobs", "--selector=app.kubernetes.io/component=mongo-sync")
    finish(submit).expect(1, "was deleted")
