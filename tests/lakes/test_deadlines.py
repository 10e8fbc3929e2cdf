"""A server that accepts and then stays silent ends a step with exit 75 in two minutes, and a slow one does not."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from kubernetes.chart import example, render
from kubernetes.cluster import write_kubeconfig
from lakes.emulators import ACCOUNT_KEY, connection_string, fence
from lakes.proxy import json_answer, proxy
from lakes.silence import Hang, hanging
from lakes.stacks import Stack
from support.market import start

DEADLINE, LIMIT = 45, 120
SLOW = DEADLINE - 15
PORT = re.compile(r"(?<=127\.0\.0\.1:)\d+")

# The catalog, the property that leads through the relay, and where the server hangs.
LAKES = {
    "REST": ("rest", "uri", {}),
    "REST, at a table": ("rest", "uri", {"at": b"/tables/"}),
    "REST, in an answer": ("rest", "uri", {"at": b"/tables/", "head": True}),
    "REST, at the commit": ("rest", "uri", {"at": b"add-snapshot"}),
    "Glue": ("glue", "glue.endpoint", {}),
    "Glue, at the commit": ("glue", "glue.endpoint", {"at": b"UpdateTable"}),
    "PostgreSQL": ("postgres", "uri", {}),
    "PostgreSQL, at a query": ("postgres", "uri", {"at": b"iceberg_tables"}),
    "PostgreSQL, at the commit": ("postgres", "uri", {"at": b"UPDATE "}),
    "S3": ("rest", "s3.endpoint", {}),
    "S3, in an answer": ("rest", "s3.endpoint", {"at": b".parquet ", "head": True}),
    "S3, at a write": ("rest", "s3.endpoint", {"at": b"PUT /"}),
    "slow REST": ("rest", "uri", {"at": b"add-snapshot", "seconds": SLOW}),
    "slow PostgreSQL": ("postgres", "uri", {"at": b"UPDATE ", "seconds": SLOW}),
    "slow S3": ("rest", "s3.endpoint", {"at": b"PUT /", "seconds": SLOW}),
}
MONGO = {"MongoDB": {}, "MongoDB, at a read": {"at": b"\x02find\0"}, "MongoDB, at a write": {"at": b"\x02insert\0"}}
KUBERNETES = {"Kubernetes": {}, "Kubernetes, while a Job is followed": {"at": b"/jobs/acme-1"}}


class Runs:
    """Runs that go side by side, each with a relay of its own."""

    def __init__(self, stack):
        self.stack, self.hangs, self.starters = stack, {}, {}

    def behind(self, name, url, **where):
        self.hangs[name] = Hang(**where)
        return PORT.sub(str(self.stack.enter_context(hanging(int(PORT.search(url)[0]), self.hangs[name]))), url)

    def add(self, name, starter, *args, **options):
        self.starters[name] = lambda: starter(*args, **options)

    def run(self, name):
        """Returns the exit code, the seconds from when the server hung, and stderr."""
        process = self.starters[name]()
        while not self.hangs[name].began.wait(0.1):
            if process.poll() is not None:
                return "ended before the server hung", 0, process.communicate()[1]
        began = time.monotonic()
        try:
            stderr = process.communicate(timeout=LIMIT)[1]
        except subprocess.TimeoutExpired:
            process.kill()
            return "still running", LIMIT, process.communicate()[1]
        return process.returncode, time.monotonic() - began, stderr

    def outcomes(self):
        with ThreadPoolExecutor(len(self.starters)) as pool:
            return dict(zip(self.starters, pool.map(self.run, self.starters), strict=True))


@pytest.fixture
def runs():
    with ExitStack() as stack:
        yield Runs(stack)


@pytest.fixture
def api():
    """As much of Kubernetes as takes a Job."""
    cron_jobs = render({"config": example("stellantis-us-branch")["config"]}).all("CronJob")

    def handle(request):
        if request.method == "POST":
            return json_answer(201, json.loads(request.body) | {"metadata": {"name": "acme-1"}})
        return json_answer(200, {"metadata": {}, "items": cron_jobs})

    with proxy() as server:
        server.handle = handle
        yield server


def test_every_server_has_the_same_deadline(runs, catalogs, sample_market, mongo, api, plain, tmp_path):
    lakes = {}
    for name, (kind, key, where) in LAKES.items():
        lake = lakes[name] = Stack(tmp_path / name, catalogs(kind))
        lake.config["catalog"][key] = runs.behind(name, lake.config["catalog"][key], **where)
        runs.add(name, lake.start, "dealer-rules")

    # These never answer, so any server can stand behind the relay.
    for name, settings in {
        "OAuth": {"credential": "nightly:secret", "oauth2-server-uri": runs.behind("OAuth", api.url)},
        "signer": {"s3.signer": "S3V4RestSigner", "s3.signer.uri": runs.behind("signer", api.url)},
    }.items():
        runs.add(name, Stack(tmp_path / name, catalogs("rest") | settings).start, "dealer-rules")
    azure = connection_string(runs.behind("Azure", api.url), f"AccountKey={ACCOUNT_KEY}")
    for name, settings in {
        "GCS": {"warehouse": "gs://lake", "gcs.service.host": runs.behind("GCS", api.url), "gcs.oauth2.token": "fixed"},
        "Azure": {"warehouse": "abfs://lake", "adls.connection-string": azure},
    }.items():
        market = sample_market.fork(tmp_path / name)
        market.config["catalog"] |= settings
        runs.add(name, market.start, "dealer-rules", env=fence())

    for number, (name, where) in enumerate(MONGO.items()):
        market = sample_market.fork(tmp_path / f"mongo{number}")
        market.config["mongo"]["database"] = mongo.fresh_database().name
        market.run("dealer-rules").expect(0)
        uri = runs.behind(name, f"{mongo.uri}/?directConnection=true", **where)
        runs.add(name, market.start, "mongo-sync", env={"MONGO_PPM_URI_DEV": uri})

    for name, where in KUBERNETES.items():
        kubeconfig = write_kubeconfig(tmp_path / f"{name}.yaml", runs.behind(name, api.url, **where))
        runs.add(name, start, "submit", "dealer-rules", cwd=tmp_path, env={"KUBECONFIG": kubeconfig})

    wrong = []
    for name, (code, seconds, stderr) in runs.outcomes().items():
        # A sync may end sooner, because no primary can be found or its lease lapses.
        expected, least = (0, SLOW) if name.startswith("slow") else (75, 0 if name in MONGO else DEADLINE)
        print(f"{name}: {code} after {seconds:.0f} s: {stderr.strip()}")
        # A busy machine notices late that a server has hung.
        if code != expected or seconds < least - 5:
            wrong.append(f"{name}: {code} after {seconds:.0f} s")
    assert not wrong, "; ".join(wrong)
    for name, lake in lakes.items():
        if name.startswith("slow"):
            assert lake.rules() == plain["rules"], name
        lake.catalog.close()
