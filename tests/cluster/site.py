"""A namespace that enforces the restricted level, with markets in it, and what a user does there."""

import base64
import copy
import json
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import yaml
from kubernetes.chart import CHART, Object, call
from kubernetes.cluster import ARGO, BATCH, ON_CALL, Cluster
from pymongo import MongoClient
from support.market import Market, Result, start
from support.sample import DAY, EXPECTED_RULES, INVENTORY, SAMPLE, to_arrow

from .servers import CATALOG, MONGO_URI, S3_KEY, S3_SECRET, eventually
from .workflow import Workflow

STEPS = ["coverage-check", "dealer-rules", "mongo-sync"]
DOCUMENTS = sum(attribute_type == "OPTION_CODE" for _, _, attribute_type, _ in EXPECTED_RULES)
IMAGE = "localhost/forecourt:test"
# Any program would do, and this is the image that the node has.
OWN_TEMPLATE = {"container": {"image": IMAGE, "command": ["forecourt", "--version"]}}
OWN_STEP = {"name": "publish", "template": OWN_TEMPLATE}

# Small requests, so that several tests fit on the node, and short waits.
VALUES = {
    "image": {"repository": "localhost/forecourt", "tag": "test"},
    "schedule": {"suspend": True},
    "workflow": {"retry": {"firstWait": "1s", "factor": 1}},
    "pod": {
        "resources": {"requests": {"cpu": "20m", "memory": "64Mi"}},
        "env": [{"name": "LAKE_SECRET", "valueFrom": {"secretKeyRef": {"name": "lake", "key": "secret"}}}],
    },
    "rbac": {"submitters": [{"kind": "Group", "name": "on-call", "apiGroup": "rbac.authorization.k8s.io"}]},
}


def merged(below: Object, above: Object) -> Object:
    both = {k: merged(below[k], v) for k, v in above.items() if isinstance(v, dict) and k in below}
    return below | above | both


def tag(market: Market, step: str, op_tags: Object) -> None:
    market.config["components"][STEPS.index(step)]["attributes"]["op_tags"] = op_tags


def sized(memory: str, cpus: int | None = None, **pod_spec: Any) -> Object:
    """op_tags with limits. The request is small, since the node's own servers need the same cores."""
    resources = {"requests": {"cpu": "20m"}, "limits": {"memory": memory} | ({"cpu": cpus} if cpus else {})}
    return {"dagster-k8s/config": {"container_config": {"resources": resources}, "pod_spec_config": pod_spec}}


def run_out_of_memory(market: Market) -> str:
    """Gives dealer-rules more to read than its limit holds, and returns that limit.

    A limit so low that the process dies as it starts would not do: containerd may then miss that memory was the cause.
    """
    rows = to_arrow(INVENTORY, SAMPLE[INVENTORY])
    rows = pa.concat_tables([rows] * 40_000).combine_chunks()
    market.write(INVENTORY, rows.set_column(0, "vin", pa.array(range(len(rows))).cast(pa.string())))
    tag(market, "dealer-rules", sized("40Mi"))
    return "40Mi"


class Site:
    def __init__(self, cluster: Cluster, folder: Path, stack: ExitStack):
        self.cluster, self.folder, self.stack = cluster, folder, stack
        self.namespace = cluster.namespace()
        self.secret("lake", id=S3_KEY, secret=S3_SECRET)

    def secret(self, name: str, **values: str) -> None:
        data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
        self.cluster.request("DELETE", self.namespace.path(f"secrets/{name}"))
        self.namespace.create("secrets", {"metadata": {"name": name}, "data": data})

    def market(self) -> Market:
        """A new market with the sample's day in the node's lake, and a database of its own."""
        return self.empty_market().fill()

    def empty_market(self) -> Market:
        """The same, with no tables yet."""
        name = f"m{uuid.uuid4().hex[:8]}"
        market = Market(self.folder / name, CATALOG)
        market.config |= {"market": name, "mongo": {"database": name}}
        market.config["catalog"]["s3.secret-access-key"] = "{{ env.LAKE_SECRET }}"
        for key in ("attribute_stats_asset", "global_attribute_stats_asset"):
            market.inference[key] = market.inference[key].replace("/us/", f"/{name}/")
        return market

    def documents(self, market: Market) -> int:
        with MongoClient(MONGO_URI) as client:
            return client[market.config["mongo"]["database"]].dealer_rules.count_documents({})

    def helm(self, *args: Any, release: str = "acme", chart: Path = CHART, **values: Any) -> Result:
        """Installs or upgrades, and may fail."""
        text = json.dumps(merged(copy.deepcopy(VALUES), values))
        env = {"KUBECONFIG": self.namespace.kubeconfig, "KUBECACHEDIR": self.cluster.folder / "cache"}
        return call("helm", "upgrade", "--install", release, chart, "--values=-", *args, stdin=text, env=env)

    def install(self, market: Market, release: str = "acme", uri: str = MONGO_URI, **values: Any) -> None:
        """From the market's file. It spares the node the validating pod, which has tests of its own."""
        self.secret(f"{release}-mongo", MONGO_PPM_URI_DEV=uri)
        values = {"maintenance": {"suspend": True}} | values
        self.helm("--no-hooks", f"--set-file=config={market.save()}", release=release, **values).expect(0)

    def argo(self, *args: Any) -> Workflow:
        """Runs a command of Argo's that prints a workflow."""
        return Workflow(self.namespace, self.namespace.run("argo", *args, "--output=json").json)

    def night(self, *args: str, release: str = "acme", day: Any = DAY) -> Workflow:
        return self.argo("submit", f"--from=workflowtemplate/{release}", f"--parameter=date={day}", *args)

    def submit_manifest(self, manifest: Object, *args: str) -> Workflow:
        path = self.folder / "workflow.yaml"
        path.write_text(yaml.safe_dump(manifest))
        return self.argo("submit", path, *args)

    def scheduled(self) -> Workflow:
        """Waits for the CronWorkflow to fire, and keeps it from firing again."""
        (first,) = eventually(lambda: self.namespace.list("workflows", ARGO), "the schedule to fire")
        self.namespace.run("argo", "cron", "suspend", "acme")
        return Workflow(self.namespace, first)

    def submit(self, *args: Any) -> subprocess.Popen:
        """Starts `forecourt submit` as on-call, who has only the chart's role for submitters."""
        eventually(lambda: self.namespace.allows("someone", "create", "batch", "jobs", "on-call"), "on-call's role")
        kubeconfig = self.cluster.kubeconfig(ON_CALL, self.namespace.name)
        process = start("submit", *args, cwd=self.folder, env={"KUBECONFIG": kubeconfig})
        self.stack.callback(process.kill)
        return process

    def jobs(self) -> list[Object]:
        return self.namespace.list("jobs", BATCH)

    def pods(self) -> list[Object]:
        return sorted(self.namespace.list("pods"), key=lambda pod: pod["metadata"]["creationTimestamp"])

    def log(self, pod: Object) -> str:
        return self.cluster.request(
            "GET", self.namespace.path(f"pods/{pod['metadata']['name']}/log?container=main")
        ).text

    def evict(self, pod: Object) -> None:
        """As a drain does."""
        name = pod["metadata"]["name"]
        self.namespace.create(
            f"pods/{name}/eviction", {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        )

    def describe(self) -> str:
        """What explains a failed test, since the namespace goes with it."""
        lines = []
        for state in self.namespace.list("workflows", ARGO):
            workflow = Workflow(self.namespace, state)
            lines.append(f"{workflow.name}: {workflow.phase} {state.get('status', {}).get('message', '')}")
            lines += [f"  {node['displayName']}: {node['phase']} {node.get('message', '')}" for node in workflow.nodes]
        warnings = self.namespace.list("events?fieldSelector=type=Warning")
        lines += [f"{event['involvedObject']['name']}: {event['reason']} {event.get('message')}" for event in warnings]
        return "\n".join(lines)


@contextmanager
def new_site(cluster: Cluster, folder: Path) -> Iterator[Site]:
    with ExitStack() as stack:
        site = Site(cluster, folder, stack)
        stack.callback(cluster.api, "DELETE", f"/api/v1/namespaces/{site.namespace.name}")
        yield site
        print(site.describe())
