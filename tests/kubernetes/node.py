"""Runs a pod's main container as a local process, from the pod's own command, environment and mounts."""

import re
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from support.market import Result, finish, start
from support.process import free_port

from .chart import Object, main


def write_kubeconfig(path: Path, server: str, token: str = "none", namespace: str = "default") -> Path:
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        "clusters": [{"name": "test", "cluster": {"server": server, "insecure-skip-tls-verify": True}}],
        "users": [{"name": "test", "user": {"token": token}}],
    }
    path.write_text(yaml.safe_dump(config))
    return path


@dataclass
class Container:
    """A started container. `root` stands for its file system, and holds nothing but its mounts."""

    root: Path
    process: subprocess.Popen

    def wait(self) -> Result:
        return finish(self.process)

    def read(self, path: str) -> str | None:
        file = self.root / path.lstrip("/")
        return file.read_text() if file.exists() else None

    @property
    def termination_message(self) -> str | None:
        return self.read("termination-log")


@dataclass
class Node:
    """`kubeconfig` stands for the service account's token. Without one, the API is at a port where nothing listens."""

    folder: Path
    config_maps: list[Object]
    secrets: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    kubeconfig: Path | None = None

    def start(self, pod: Object) -> Container:
        container = main(pod)
        assert container["command"] == ["forecourt"]
        root = Path(tempfile.mkdtemp(prefix="pod-", dir=self.folder))
        mounts = self._mount(pod, root)

        env = {item["name"]: self._resolve(item, pod) for item in container.get("env", [])}
        # Kubernetes expands $(NAME), and reads $$ as $.
        args = [
            re.sub(r"\$\$|\$\((\w+)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", a) for a in container["args"]
        ]
        args = [re.sub(rf"^(--[\w-]+=)(?=({'|'.join(mounts)})/)", rf"\g<1>{root}", arg) for arg in args]
        nowhere = f"https://127.0.0.1:{free_port()}"
        env |= {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBECONFIG": self.kubeconfig or write_kubeconfig(root / "kubeconfig", nowhere),
            "FORECOURT_TERMINATION_LOG": root / "termination-log",
        }
        return Container(root, start(*args, cwd=root, env=env))

    def _mount(self, pod: Object, root: Path) -> list[str]:
        volumes = {volume["name"]: volume for volume in pod["spec"].get("volumes", [])}
        files = {item["metadata"]["name"]: item["data"] for item in self.config_maps}
        mounts = main(pod).get("volumeMounts", [])
        for mount in mounts:
            folder = root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True)
            volume = volumes[mount["name"]]
            if "emptyDir" not in volume:
                for name, text in files[volume["configMap"]["name"]].items():
                    (folder / name).write_text(text)
        return [mount["mountPath"] for mount in mounts]

    def _resolve(self, variable: Object, pod: Object) -> str:
        match variable:
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                return self.secrets[name][key]
            case {"valueFrom": {"fieldRef": {"fieldPath": path}}}:
                unscheduled = {"name": "pod", "namespace": "default", "uid": "0"}
                return (unscheduled | pod["metadata"])[path.removeprefix("metadata.")]
        return variable["value"]
