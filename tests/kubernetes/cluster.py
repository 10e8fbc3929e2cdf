"""A client for a test's cluster, and a control plane on loopback that needs no root and runs no pods."""

import json
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
import trustme
import yaml
from support.market import Result
from support.process import HANG_SECONDS, free_port, listening, serve, wait_until
from support.tools import tool

from .chart import CHART, Object, Release, call, render

ADMIN, ON_CALL = "admin-token", "on-call-token"
ARGO, BATCH, RBAC = "argoproj.io/v1alpha1", "batch/v1", "rbac.authorization.k8s.io/v1"
ARGO_KINDS = ("Workflow", "WorkflowTemplate", "CronWorkflow")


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
class Cluster:
    folder: Path
    url: str

    def request(self, method: str, path: str, body: Any = None, content_type: str = "application/json") -> Any:
        headers = {"Authorization": f"Bearer {ADMIN}", "Content-Type": content_type}
        data = None if body is None else json.dumps(body)
        authority = str(self.folder / "ca.pem")
        return requests.request(
            method, self.url + path, data=data, headers=headers, verify=authority, timeout=HANG_SECONDS
        )

    def api(self, method: str, path: str, body: Any = None, content_type: str = "application/json") -> Object:
        response = self.request(method, path, body, content_type)
        assert response.ok, response.text
        return response.json()

    def kubeconfig(self, token: str, namespace: str) -> Path:
        return write_kubeconfig(self.folder / f"{uuid.uuid4().hex}.yaml", self.url, token, namespace)

    def install_argo_crds(self) -> None:
        crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        for kind in ARGO_KINDS:
            self.api("POST", crds, lax_crd(kind))
        wait_until(lambda: all(f'"{k}"' in self.request("GET", f"/apis/{ARGO}").text for k in ARGO_KINDS), "the CRDs")

    def namespace(self) -> "Namespace":
        """A new namespace that enforces the restricted level, and warns of workloads that would break it."""
        name = f"test-{uuid.uuid4().hex[:8]}"
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.api("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        return Namespace(self, name, self.kubeconfig(ADMIN, name))


@dataclass
class Namespace:
    cluster: Cluster
    name: str
    kubeconfig: Path

    def path(self, resource: str, group: str = "v1") -> str:
        return f"/{'api' if group == 'v1' else 'apis'}/{group}/namespaces/{self.name}/{resource}"

    def list(self, resource: str, group: str = "v1") -> list[Object]:
        return self.cluster.api("GET", self.path(resource, group))["items"]

    def create(self, resource: str, body: Object, group: str = "v1") -> Object:
        return self.cluster.api("POST", self.path(resource, group), body)

    def run(self, program: str, *args: Any, stdin: str = "") -> Result:
        env = {"KUBECONFIG": self.kubeconfig, "KUBECACHEDIR": self.cluster.folder / "cache"}
        return call(program, *args, stdin=stdin, env=env).expect(0)

    def install(self, release: str, values: Object) -> Result:
        """Installs, or upgrades, without the pod that validates `config`, which needs a node."""
        flags = ["--install", "--no-hooks", "--values=-"]
        return self.run("helm", "upgrade", release, CHART, *flags, stdin=json.dumps(values))

    def deploy(self, values: Object, name: str = "acme") -> Release:
        """Creates what a Job needs, which is quicker than `install`, and waits for its roles to take effect."""
        release = render(values, name, self.name)
        for kind, group in {"ServiceAccount": "v1", "CronJob": BATCH, "Role": RBAC, "RoleBinding": RBAC}.items():
            for item in release.all(kind):
                self.create(f"{kind.lower()}s", item, group)
        if values.get("rbac", {}).get("submitters"):
            wait_until(lambda: self.allows("someone", "create", "batch", "jobs", "on-call"), "on-call's role")
        elif release.all("Role"):
            wait_until(lambda: self.allows(self.user(name), "create", "events.k8s.io", "events"), "the steps' role")
        return release

    def user(self, service_account: str) -> str:
        return f"system:serviceaccount:{self.name}:{service_account}"

    def kubeconfig_of(self, service_account: str) -> Path:
        token = self.create(f"serviceaccounts/{service_account}/token", {"spec": {}})["status"]["token"]
        return self.cluster.kubeconfig(token, self.name)

    def allows(self, user: str, verb: str, group: str, resource: str, *groups: str) -> bool:
        action = {"namespace": self.name, "verb": verb, "group": group, "resource": resource}
        review = {"spec": {"user": user, "groups": groups, "resourceAttributes": action}}
        return self.cluster.api("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"][
            "allowed"
        ]


def lax_crd(kind: str) -> Object:
    """Accepts any fields. tests/cluster has Argo's own."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "argoproj.io",
        "names": {"kind": kind, "plural": plural},
        "scope": "Namespaced",
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    return {"metadata": {"name": f"{plural}.argoproj.io"}, "spec": spec}


@contextmanager
def control_plane(folder: Path) -> Iterator[Cluster]:
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    pem = folder / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    (folder / "tokens.csv").write_text(f"{ADMIN},admin,1,system:masters\n{ON_CALL},someone,2,on-call\n")
    client, peer, port = free_port(), free_port(), free_port()
    store, peers = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
    cluster = Cluster(folder, f"https://127.0.0.1:{port}")

    def command(program: str, flags: Object) -> list[Any]:
        return [tool(program), *(f"--{name}={value}" for name, value in flags.items())]

    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": f"default={peers}",
    }
    api_server = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "tls-cert-file": pem,
        "tls-private-key-file": pem,
        "token-auth-file": folder / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-key-file": pem,
        "service-account-signing-key-file": pem,
        "service-account-issuer": "https://localhost",
        "service-cluster-ip-range": "10.96.0.0/24",
        "kubelet-preferred-address-types": "InternalIP",
        # It would add a projected token to each pod, which only a kubelet can mount.
        "disable-admission-plugins": "ServiceAccount",
    }
    controllers = {
        "kubeconfig": cluster.kubeconfig(ADMIN, "default"),
        "controllers": "job",
        "leader-elect": "false",
        "secure-port": 0,
    }
    with ExitStack() as stack:
        for program, flags, ready in (
            ("etcd", etcd, lambda: listening(client)),
            ("kube-apiserver", api_server, lambda: cluster.request("GET", "/readyz").ok),
            ("kube-controller-manager", controllers, lambda: True),
        ):
            stack.enter_context(serve(command(program, flags), ready=ready, log=folder / f"{program}.log"))
        yield cluster
