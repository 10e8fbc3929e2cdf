"""The programs that the tests run. `python -m support.tools` installs them from conda-forge and npm."""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "target" / "test-tools"

# One prefix for each entry, because MongoDB's versions cannot share one.
ENVIRONMENTS = {
    "default": [
        "argo-cli==4.0.4",
        "etcd==3.4.16",
        "kubernetes-client==1.34.3",
        "kubernetes-helm==4.2.0",
        "kubernetes-server==1.34.3",
        "postgresql==18.6",
        "seaweedfs==4.18",
        "shellcheck==0.11.0",
    ],
    "mongo8": ["mongodb==8.3.7"],
    "mongo7": ["mongodb==7.0.34"],
    "mongo6": ["mongodb==6.0.16"],
    "nodejs": ["nodejs==24.16.0"],
}
AZURITE = "azurite@3.37.0"


def tool(name: str, env: str = "default") -> Path:
    path = TOOLS / env / "bin" / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing; tests/run installs it")
    return path


def binary() -> Path:
    """The forecourt under test."""
    return Path(os.environ.get("FORECOURT_BINARY") or ROOT / "target" / "debug" / "forecourt").resolve()


async def install_missing() -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    cache = TOOLS / "cache"
    gateway = Gateway(cache_dir=cache / "repodata")
    for env, specs in ENVIRONMENTS.items():
        prefix = TOOLS / env
        stamp, wanted = prefix / ".specs", "\n".join(specs)
        if stamp.exists() and stamp.read_text() == wanted:
            continue
        print("Installing", *specs, flush=True)
        records = await solve(["conda-forge"], specs, gateway=gateway, virtual_packages=VirtualPackage.detect())
        await install(records, prefix, cache_dir=cache / "packages", show_progress=False)
        stamp.write_text(wanted)
    shutil.rmtree(cache, ignore_errors=True)


def install_azurite() -> None:
    prefix = TOOLS / "azurite"
    stamp = prefix / ".specs"
    if stamp.exists() and stamp.read_text() == AZURITE:
        return
    print("Installing", AZURITE, flush=True)
    flags = ["--global", f"--prefix={prefix}", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    npm = [tool("node", "nodejs"), tool("npm", "nodejs")]
    subprocess.run([*npm, "install", *flags, "--loglevel=error", AZURITE], check=True)
    stamp.write_text(AZURITE)


if __name__ == "__main__":
    asyncio.run(install_missing())
    install_azurite()
