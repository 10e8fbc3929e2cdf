"""Warning events, posted under the chart's own service account."""

import socket

import pytest
from kubernetes.cluster import write_kubeconfig
from support.sample import CANDIDATES, candidates

EVENTS = "events.k8s.io/v1"


@pytest.fixture
def red(market):
    market.write(CANDIDATES, candidates(m1=12))
    return market


@pytest.fixture
def namespace(cluster):
    return cluster.namespace()


@pytest.fixture
def run(namespace, market):
    """Runs a step with a pod's account and variables, and returns the result and the events."""

    def run(step, *flags, with_role=True):
        release = namespace.deploy({"config": market.config, "rbac": {"create": with_role}})
        pod = namespace.create("pods", release.job_pod(step) | {"metadata": {"name": "step"}})["metadata"]
        env = {f"POD_{field.upper()}": pod[field] for field in ("name", "namespace", "uid")}
        result = market.run(step, *flags, env=env | {"KUBECONFIG": namespace.kubeconfig_of("acme")})
        return result, namespace.list("events", EVENTS)

    return run


@pytest.mark.parametrize(("blocking", "code"), [(False, 0), (True, 3)])
def test_a_red_check_posts_a_warning_about_its_pod(run, red, namespace, blocking, code):
    red.coverage["blocking"] = blocking
    result, (event,) = run("coverage-check")
    result.expect(code)
    (pod,) = namespace.list("pods")
    assert (event["type"], event["reason"]) == ("Warning", "CheckFailed")
    assert [event["regarding"][key] for key in ("kind", "name", "uid")] == ["Pod", "step", pod["metadata"]["uid"]]
    assert "models_have_candidates" in event["note"]


def test_a_guards_refusal_posts_a_warning(run, market):
    market.run("dealer-rules", "--set", "deployment=prod").expect(0)
    result, (event,) = run("dealer-rules")
    result.expect(4)
    assert event["reason"] == "GuardRefused"


def test_a_long_error_is_cut_to_fit_an_event(run, market):
    market.coverage["orderable_models_filter"] = f'"{"é" * 2000}"'
    result, (event,) = run("coverage-check")
    result.expect(2, "é" * 20)
    assert event["reason"] == "StepFailed"


def test_a_green_check_posts_nothing(run):
    result, events = run("coverage-check")
    assert (result.code, events) == (0, [])


def test_a_dry_run_posts_nothing(run, red):
    result, events = run("coverage-check", "--dry-run")
    assert (result.code, events) == (0, [])


def test_an_api_that_forbids_events_does_not_fail_the_step(run, red):
    result, events = run("coverage-check", with_role=False)
    assert (result.code, events) == (0, [])


def test_an_api_that_never_answers_does_not_hold_the_step(red, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", f"https://127.0.0.1:{silent.getsockname()[1]}")
        red.run("coverage-check", env={"KUBECONFIG": kubeconfig, "POD_NAME": "a", "POD_NAMESPACE": "b"}).expect(0)
        silent.setblocking(False)
        with silent.accept()[0] as attempt:
            assert attempt.recv(1) == b"\x16"  # The start of a TLS handshake.
