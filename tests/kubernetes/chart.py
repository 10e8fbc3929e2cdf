"""The chart, rendered by Helm."""

import json
import subprocess
from dataclasses import dataclass
from typing import Any

import yaml
from support.market import Result
from support.process import HANG_SECONDS, clean_env
from support.tools import ROOT, tool

Object = dict[str, Any]

CHART = ROOT / "charts" / "forecourt"
EXAMPLES = {path.stem: path for path in sorted((CHART / "examples").glob("*.yaml"))}
WORKFLOWS = ROOT / "workflows"


def call(program: str, *args: Any, stdin: str = "", env: Object | None = None) -> Result:
    argv = [tool(program), *map(str, args)]
    done = subprocess.run(argv, input=stdin, capture_output=True, text=True, env=clean_env(env), timeout=HANG_SECONDS)
    return Result(done.returncode, done.stdout, done.stderr)


def named(items: list[Object]) -> dict[str, Object]:
    by_name = {item["name"]: item for item in items}
    assert len(by_name) == len(items), f"a name is repeated in {items}"
    return by_name


def example(name: str) -> Object:
    return yaml.safe_load(EXAMPLES[name].read_text())


def attributes(values: Object, index: int) -> Object:
    return values["config"]["components"][index]["attributes"]


def helm_template(values: Object | str, name: str = "acme", namespace: str = "default") -> Result:
    """`values` may be YAML text, for what only Helm's own reading of it shows."""
    text = values if isinstance(values, str) else json.dumps(values)
    return call("helm", "template", name, CHART, f"--namespace={namespace}", "--values=-", stdin=text)


@dataclass
class Release:
    text: str
    objects: list[Object]

    def all(self, kind: str) -> list[Object]:
        return [item for item in self.objects if item["kind"] == kind]

    def one(self, kind: str) -> Object:
        (only,) = self.all(kind)
        return only

    @property
    def workflow(self) -> Object:
        return self.one("WorkflowTemplate")["spec"]

    @property
    def templates(self) -> dict[str, Object]:
        return named(self.workflow["templates"])

    @property
    def jobs(self) -> dict[str, Object]:
        """Each step's Job spec."""
        return {
            item["metadata"]["labels"]["app.kubernetes.io/component"]: item["spec"]["jobTemplate"]["spec"]
            for item in self.all("CronJob")
        }

    def depends(self, dag: str = "nightly") -> dict[str, str | None]:
        return {task["name"]: task.get("depends") for task in self.templates[dag]["dag"]["tasks"]}

    def job_pod(self, step: str) -> Object:
        return self.jobs[step]["template"]

    def argo_pod(self, step: str) -> Object:
        """The pod that Argo builds from a template: its own two containers, the template's, and then the patch."""
        template = self.templates[step]
        fields = ("serviceAccountName", "securityContext", "volumes", "nodeSelector", "tolerations", "affinity")
        spec = {key: template[key] for key in (*fields, "priorityClassName") if key in template}
        spec["initContainers"] = [{"name": "init", "image": "argoexec"}]
        spec["containers"] = [{"name": "wait", "image": "argoexec"}, template["container"] | {"name": "main"}]
        patch = yaml.safe_load(template["podSpecPatch"])
        for kind in ("initContainers", "containers"):
            for container in patch.pop(kind, []):
                named(spec[kind])[container["name"]].update(container)
        return {"metadata": template["metadata"], "spec": spec | patch | {"restartPolicy": "Never"}}


def render(values: Object, name: str = "acme", namespace: str = "default") -> Release:
    text = helm_template(values, name, namespace).expect(0).stdout
    return Release(text, [item for item in yaml.load_all(text, yaml.CSafeLoader) if item])


def main(pod: Object) -> Object:
    return named(pod["spec"]["containers"])["main"]
