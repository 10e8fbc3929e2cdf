"""Walks a release's WorkflowTemplate as Argo's controller would, for the features that the chart uses."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from support.market import Result

from .chart import Object, Release, main
from .node import Container, Node


def substitute(value: Any, variables: Mapping[str, str]) -> Any:
    """Textual, like Argo's. Tags that `variables` lacks stay."""
    return json.loads(re.sub(r"\{\{([\w.-]+)\}\}", lambda tag: variables.get(tag[1], tag[0]), json.dumps(value)))


def holds(condition: str, **names: Any) -> bool:
    """Evaluates the part of Argo's expression language that Python shares, once the operators are respelled."""
    python = re.sub(r'(\S+) contains ("[^"]*")', lambda m: f"{m[1]}.count({m[2]})", condition)
    python = python.replace("&&", " and ").replace("||", " or ").replace("!(", " not (").replace("lastRetry.", "")
    return bool(eval(python, {"__builtins__": {}}, names))


def retries(template: Object, exit_code: int, message: str = "") -> bool:
    strategy = template.get("retryStrategy")
    return bool(strategy) and holds(strategy["expression"], exitCode=str(exit_code), message=message)


def values_of(holder: Object) -> dict[str, str]:
    return {item["name"]: item["value"] for item in holder.get("arguments", {}).get("parameters", [])}


@dataclass
class Task:
    phase: str
    attempts: list[Result] = field(default_factory=list)
    outputs: dict[str, str] = field(default_factory=dict)
    gauges: dict[str, str] = field(default_factory=dict)
    container: Container | None = None

    @property
    def codes(self) -> list[int]:
        return [attempt.code for attempt in self.attempts]


@dataclass
class Workflow:
    release: Release
    node: Node
    created: str = "2026-03-11T12:00:00Z"
    before_retry: Callable[[], None] = lambda: None
    variables: dict[str, str] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)

    @property
    def phases(self) -> dict[str, str]:
        return {name: task.phase for name, task in self.tasks.items()}

    def fire(self, scheduled: str) -> str:
        """Runs it as the CronWorkflow does."""
        self.variables["workflow.scheduledTime"] = scheduled
        return self.submit(values_of(self.release.one("CronWorkflow")["spec"]["workflowSpec"]))

    def submit(self, parameters: Mapping[str, str] | None = None) -> str:
        """Runs the entrypoint and then the exit handler, and returns the workflow's phase."""
        spec = self.release.workflow
        self.variables["workflow.creationTimestamp"] = self.created
        arguments = substitute(values_of(spec) | dict(parameters or {}), self.variables)
        self.variables |= {f"workflow.parameters.{name}": value for name, value in arguments.items()}
        phases = [self.call(spec["entrypoint"], arguments).phase]
        if "onExit" in spec:
            phases.append(self.call(spec["onExit"], {}).phase)
        return "Failed" if "Failed" in phases else "Succeeded"

    def call(self, name: str, arguments: Mapping[str, str]) -> Task:
        """Runs one template, as templateRef does."""
        template = substitute(self.release.templates[name], self._scope(name, arguments))
        if "dag" in template:
            return self._dag(template["dag"]["tasks"])
        if "steps" in template:
            ((step,),) = template["steps"]
            self.tasks[step["name"]] = task = self.call(step["template"], values_of(step))
            return Task("Succeeded" if step.get("continueOn", {}).get("failed") else task.phase)
        return self._attempts(template, self.pod(name, arguments))

    def pod(self, name: str, arguments: Mapping[str, str]) -> Object:
        return substitute(self.release.argo_pod(name), self._scope(name, arguments))

    def _scope(self, name: str, arguments: Mapping[str, str]) -> dict[str, str]:
        variables = self.variables | {"workflow.creationTimestamp": self.created}
        declared = self.release.templates[name].get("inputs", {}).get("parameters", [])
        inputs = {f"inputs.parameters.{p['name']}": arguments.get(p["name"], p.get("default")) for p in declared}
        return variables | substitute(inputs, variables)

    def _dag(self, tasks: list[Object]) -> Task:
        """The chart lists a task after those that it depends on. Leaves decide the phase, omitted ones by ancestry."""
        condition = re.compile(r"([\w-]+)\.(\w+)")
        failed: dict[str, bool] = {}
        for task in tasks:
            name, depends = task["name"], task.get("depends", "True")
            if holds(condition.sub(lambda m: str(self.tasks[m[1]].phase == m[2]), depends)):
                self.tasks[name] = done = self.call(task["template"], substitute(values_of(task), self.variables))
                self.variables |= {f"tasks.{name}.outputs.parameters.{k}": v for k, v in done.outputs.items()}
                failed[name] = done.phase == "Failed"
            else:
                self.tasks[name] = Task("Omitted")
                failed[name] = any(failed[parent] for parent, _ in condition.findall(depends))
        parents = {parent for task in tasks for parent, _ in condition.findall(task.get("depends", ""))}
        return Task("Failed" if any(failed[leaf] for leaf in failed.keys() - parents) else "Succeeded")

    def _attempts(self, template: Object, pod: Object) -> Task:
        assert "{{" not in json.dumps(main(pod)), "a tag is unresolved"
        task = Task("Failed")
        for attempt in range(1 + int(template.get("retryStrategy", {}).get("limit", 0))):
            if attempt:
                self.before_retry()
            task.container = self.node.start(pod)
            task.attempts.append(task.container.wait())
            if task.codes[-1] == 0 or not retries(template, task.codes[-1]):
                break
        task.phase = "Succeeded" if task.codes[-1] == 0 else "Failed"
        for output in template.get("outputs", {}).get("parameters", []):
            text = task.container.read(output["valueFrom"]["path"])
            task.outputs[output["name"]] = output["valueFrom"]["default"] if text is None else text.removesuffix("\n")
        outputs = {f"outputs.parameters.{name}": value for name, value in task.outputs.items()}
        for metric in template.get("metrics", {}).get("prometheus", []):
            if holds(substitute(metric["when"], outputs)):
                task.gauges[metric["name"]] = metric["gauge"]["value"]
        return task
