"""One of Argo's workflows, as the API server has it."""

from dataclasses import dataclass

from kubernetes.chart import Object
from kubernetes.cluster import ARGO, Namespace

from .servers import eventually


@dataclass
class Workflow:
    """`state` is from the last `refresh`."""

    namespace: Namespace
    state: Object

    @property
    def name(self) -> str:
        return self.state["metadata"]["name"]

    @property
    def path(self) -> str:
        return self.namespace.path(f"workflows/{self.name}", ARGO)

    def refresh(self) -> "Workflow":
        self.state = self.namespace.cluster.api("GET", self.path)
        return self

    @property
    def phase(self) -> str | None:
        return self.state.get("status", {}).get("phase")

    def wait(self) -> str | None:
        """The phase in which it ends."""
        eventually(lambda: self.refresh().phase in ("Succeeded", "Failed", "Error"), f"{self.name} to end")
        return self.phase

    @property
    def nodes(self) -> list[Object]:
        return list(self.state.get("status", {}).get("nodes", {}).values())

    def task(self, name: str) -> Object:
        (only,) = [node for node in self.nodes if node["displayName"] == name]
        return only

    def phases(self, *tasks: str) -> list[str]:
        return [self.task(name)["phase"] for name in tasks]

    def outputs(self, task: str) -> dict[str, str]:
        return {item["name"]: item["value"] for item in self.task(task)["outputs"]["parameters"]}

    def attempts(self, task: str) -> list[Object]:
        found = [node for node in self.nodes if node["displayName"].startswith(f"{task}(")]
        return sorted(found, key=lambda node: (len(node["name"]), node["name"]))

    def codes(self, task: str) -> list[int]:
        """The exit codes of the attempts that have one."""
        outputs = [node.get("outputs", {}) for node in self.attempts(task)]
        return [int(output["exitCode"]) for output in outputs if "exitCode" in output]

    def pods(self, task: str = "") -> list[Object]:
        """Oldest first."""
        pods = self.namespace.list(f"pods?labelSelector=workflows.argoproj.io/workflow={self.name}")
        node_name = "workflows.argoproj.io/node-name"
        found = [pod for pod in pods if not task or f".{task}" in pod["metadata"]["annotations"][node_name]]
        return sorted(found, key=lambda pod: pod["metadata"]["creationTimestamp"])
