"""Spans and metrics, decoded from what the binary exports."""

import re
import signal
import socket
import time

import pytest
import yaml
from support.market import finish
from support.mongo import mongod
from support.process import HANG_SECONDS, free_port
from support.sample import CANDIDATES, candidates
from support.tools import ROOT
from telemetry.collector import attributes, collecting

HAVE, FLOOR = "models_have_candidates", "models_meet_candidate_floor"
ERROR = 2


@pytest.fixture
def collector():
    with collecting() as started:
        yield started


@pytest.fixture(scope="module")
def night(sample_market, tmp_path_factory):
    """What `forecourt run` exports when m1 is thin, and when it began."""
    market = sample_market.fork(tmp_path_factory.mktemp("night"))
    market.write(CANDIDATES, candidates(m1=9, m2=6))
    with mongod(tmp_path_factory.mktemp("mongo")) as mongo, collecting() as collector:
        began = time.time()
        market.run("run", env=collector.env | {"MONGO_PPM_URI_DEV": mongo.uri}).expect(0)
    return collector, began


def test_each_step_has_a_span_with_its_phases_inside(night):
    collector, _ = night
    assert len({span.trace_id for span in collector.spans}) == 1
    assert collector.span("forecourt").parent_span_id == b""
    assert collector.resource["service.name"] == "forecourt"
    phases = {
        "coverage-check": {"read", "compute"},
        "dealer-rules": {"read", "compute", "write", "commit"},
        "mongo-sync": {"read", "plan", "upsert", "retire"},
    }
    for step, expected in phases.items():
        assert collector.span(step).parent_span_id == collector.span("forecourt").span_id
        assert collector.descendants(collector.span(step)) >= expected


def test_metrics_give_verdicts_shortfalls_rules_and_sync_counts(night):
    collector, began = night
    steps = ["coverage-check", "dealer-rules", "mongo-sync"]
    assert collector.gauge("forecourt.step.exit_code", "step") == dict.fromkeys(steps, 0)
    assert all(collector.gauge("forecourt.step.duration", "step")[step] > 0 for step in steps)
    assert collector.gauge("forecourt.check.passed", "check") == {HAVE: 1, FLOOR: 0}
    assert collector.gauge("forecourt.check.models_in_scope", "check") == {HAVE: 2, FLOOR: 2}
    shortfalls = collector.gauge("forecourt.check.shortfalls", "check", "reason")
    # Zeros are sent too, or a reason that has cleared would keep its last value.
    assert len(shortfalls) == 6 and {key: n for key, n in shortfalls.items() if n} == {(FLOOR, "thin"): 1}
    assert {key: n for key, n in collector.gauge("forecourt.rules", "path", "rule").items() if n} == {
        ("attribute", "must_have"): 1,
        ("attribute", "must_not_have"): 1,
        ("option_code", "must_have"): 4,
        ("option_code", "must_not_have"): 2,
    }
    outcomes = {"inserted": 6, "updated": 0, "unchanged": 0, "skipped_locked": 0, "retired": 0}
    assert collector.gauge("forecourt.sync.documents", "outcome") == outcomes
    assert collector.gauge("forecourt.sync.last_success", "collection")["dealer_rules"] >= int(began)
    for name in collector.metrics:
        assert collector.gauge(name, "market", "deployment").keys() == {("stellantis/us", "branch")}


def test_the_docs_list_exactly_the_exported_metrics(night):
    collector, _ = night
    documented = re.findall(r"^\| `(forecourt\.[\w.]+)`", (ROOT / "docs" / "telemetry.md").read_text(), re.MULTILINE)
    assert sorted(documented) == sorted(collector.metrics)


def test_the_alert_rules_use_only_exported_metrics_and_labels(night):
    collector, _ = night
    labels = {
        name.replace(".", "_") + {"s": "_seconds", "": ""}[metric.unit]: attributes(
            metric.gauge.data_points[0].attributes
        )
        for name, metric in collector.metrics.items()
    }
    (group,) = yaml.safe_load((ROOT / "docs" / "alerts.yaml").read_text())["groups"]
    assert {"ForecourtCheckRed", "ForecourtGuardRefused", "ForecourtNoSync"} <= {r["alert"] for r in group["rules"]}
    for rule in group["rules"]:
        (metric,) = set(re.findall(r"forecourt_\w+", rule["expr"]))
        used = re.findall(r'(\w+)=~?"', rule["expr"]) + re.findall(r"\$labels\.(\w+)", str(rule["annotations"]))
        assert set(used) <= labels[metric].keys()


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json", "grpc"])
def test_spans_and_metrics_are_flushed_after_a_blocking_failure(market, collector, protocol):
    market.write(CANDIDATES, candidates(m1=12))
    market.coverage["blocking"] = True
    endpoint = collector.grpc if protocol == "grpc" else collector.http
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
    market.run("coverage-check", env=env).expect(3)
    assert collector.span("forecourt").status.code == collector.span("coverage-check").status.code == ERROR
    assert "commit" in collector.descendants(collector.span("coverage-check"))
    assert collector.gauge("forecourt.step.exit_code", "step") == {"coverage-check": 3}
    assert collector.gauge("forecourt.check.passed", "check") == {HAVE: 0, FLOOR: 0}
    assert collector.gauge("forecourt.check.shortfalls", "check", "reason")[HAVE, "stocked_zero"] == 1


def test_a_guards_refusal_is_exported(market, collector):
    market.run("dealer-rules", "--set", "deployment=prod").expect(0)
    market.run("dealer-rules", env=collector.env).expect(4)
    assert collector.gauge("forecourt.step.exit_code", "step") == {"dealer-rules": 4}


def test_syncs_that_run_apart_report_their_exit_codes_apart(market, collector):
    market.run("mongo-sync", "--name=option_code_rules_mongo", env=collector.env).expect(2, "MONGO_PPM_URI_DEV")
    assert collector.gauge("forecourt.step.exit_code", "step", "name") == {("mongo-sync", "option_code_rules_mongo"): 2}


def test_a_configuration_that_does_not_load_still_leaves_a_span(market, collector):
    market.run("dealer-rules", "--set", "no_such_key=1", env=collector.env).expect(2)
    assert collector.span("forecourt").status.code == ERROR


def test_spans_are_flushed_after_sigterm(market, collector):
    market.run("dealer-rules").expect(0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(HANG_SECONDS)
        uri = f"mongodb://127.0.0.1:{silent.getsockname()[1]}/?serverSelectionTimeoutMS=600000"
        process = market.start("mongo-sync", env=collector.env | {"MONGO_PPM_URI_DEV": uri})
        with silent.accept()[0]:
            process.send_signal(signal.SIGTERM)
            finish(process).expect(143)
    assert "mongo-sync" in collector.descendants(collector.span("forecourt"))
    assert collector.gauge("forecourt.step.exit_code", "step") == {"mongo-sync": 143}


def test_the_trace_continues_traceparent_and_the_standard_variables_apply(market, collector):
    trace, parent = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
    env = {
        "TRACEPARENT": f"00-{trace}-{parent}-01",
        "OTEL_SERVICE_NAME": "nightly",
        "OTEL_RESOURCE_ATTRIBUTES": "team=ordering",
        "OTEL_EXPORTER_OTLP_HEADERS": "x-tenant=acme",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
    }
    market.run("coverage-check", env=collector.env | env).expect(0)
    assert {span.trace_id.hex() for span in collector.spans} == {trace}
    assert collector.span("forecourt").parent_span_id.hex() == parent
    assert (collector.resource["service.name"], collector.resource["team"]) == ("nightly", "ordering")
    assert {(sent["x-tenant"], sent["Content-Encoding"]) for sent in collector.headers} == {("acme", "gzip")}


@pytest.mark.parametrize(
    ("flags", "env", "signals"),
    [
        ([], {"OTEL_SDK_DISABLED": "true"}, []),
        ([], {"OTEL_TRACES_EXPORTER": "none"}, ["metrics"]),
        ([], {"OTEL_METRICS_EXPORTER": "none"}, ["traces"]),
        ([], {"OTEL_METRICS_EXPORTER": "otlp", "FORECOURT_LOG": "error"}, ["traces", "metrics"]),
        (["--dry-run"], {}, ["traces"]),
    ],
    ids=["disabled", "no traces", "no metrics", "quiet logs", "dry run"],
)
def test_only_the_wanted_signals_are_sent(market, collector, flags, env, signals):
    market.run("coverage-check", *flags, env=collector.env | env).expect(0)
    assert [
        name for name, found in {"traces": collector.spans, "metrics": collector.metrics}.items() if found
    ] == signals


def test_nothing_is_sent_for_a_signal_that_has_no_endpoint(market, collector):
    """As a proxy, the collector would also get what was meant for the exporter's default address."""
    proxy = {"HTTP_PROXY": collector.http, "OTEL_METRICS_EXPORTER": "otlp"}
    market.run("coverage-check", env=proxy).expect(0)
    assert collector.headers == []
    endpoint = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"http://127.0.0.1:{free_port()}/v1/traces"}
    market.run("coverage-check", env=proxy | endpoint).expect(0)
    assert collector.spans and not collector.metrics


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_collector_that_never_answers_does_not_hold_or_fail_the_step(market, protocol):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_EXPORTER_OTLP_TIMEOUT": 10 * HANG_SECONDS * 1000,
        }
        assert market.run("coverage-check", env=env).expect(0).json["checks"][0]["passed"]


@pytest.mark.parametrize(
    "env",
    [{"OTEL_EXPORTER_OTLP_ENDPOINT": "not a URL"}, {"OTEL_EXPORTER_OTLP_PROTOCOL": "smoke"}, {"TRACEPARENT": "00-x"}],
    ids=["endpoint", "protocol", "traceparent"],
)
def test_a_bad_telemetry_setting_does_not_fail_the_step(market, collector, env):
    assert market.run("coverage-check", env=collector.env | env).expect(0).json["checks"][0]["passed"]
