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
    objects: list[Object]
    hooks: list[Object]

    @property
    def text(self) -> str:
        return yaml.dump_all(self.objects, Dumper=yaml.CSafeDumper)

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
        """The Job spec of each step, and of maintenance."""
        return {
            item["metadata"]["labels"]["app.kubernetes.io/component"]: item["spec"]["jobTemplate"]["spec"]
            for item in self.all("CronJob")
        }

    def depends(self, dag: str = "nightly") -> dict[str, str | None]:
        return {task["name"]: task.get("depends") for task in self.templates[dag]["dag"]["tasks"]}

    def job_pod(self, step: str) -> Object:
        return self.jobs[step]["template"]

    def argo_pod(self, step: str) -> Object:
        """A container template's fields and its patch, in the shape of `job_pod`."""
        template = self.templates[step]
        spec = template | yaml.safe_load(template["podSpecPatch"]) | {"containers": [template["container"]]}
        return {"metadata": template["metadata"], "spec": spec}


def parse(text: str) -> Release:
    documents = [item for item in yaml.load_all(text, yaml.CSafeLoader) if item]
    objects = [item for document in documents for item in document.get("items", [document])]
    hooks = [item for item in objects if "helm.sh/hook" in item["metadata"].get("annotations", {})]
    return Release([item for item in objects if item not in hooks], hooks)


def render(values: Object, name: str = "acme", namespace: str = "default") -> Release:
    return parse(helm_template(values, name, namespace).expect(0).stdout)


def main(pod: Object) -> Object:
    return named(pod["spec"]["containers"])["main"]
