"""Installs Spark, Iceberg's jars and, where PATH has none, Java and Maven. Each is installed on first use."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from support.tools import TOOLS

HERE = Path(__file__).parent
PYSPARK = ["pyspark==4.1.4", "py4j==0.10.9.9"]
JAVA_TOOLS = ["openjdk==17.0.18", "maven==3.9.16"]
JAVA_VERSIONS = ("17", "21")
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def installed(name: str, wanted: str, install: Callable[[Path], Any]) -> Path:
    """A folder of the test tools, filled again whenever `wanted` changes. Workers take turns."""
    folder = TOOLS / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    stamp = folder / ".specs"
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            stamp.write_text(wanted)
    return folder


async def from_conda_forge(prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        gateway = Gateway(cache_dir=Path(downloads, "repodata"))
        records = await solve(["conda-forge"], JAVA_TOOLS, gateway=gateway, virtual_packages=VirtualPackage.detect())
        await install(records, prefix, cache_dir=Path(downloads, "packages"), show_progress=False)


def java_tools() -> Path:
    return installed("spark/java", "\n".join(JAVA_TOOLS), lambda prefix: asyncio.run(from_conda_forge(prefix)))


@cache
def java_home() -> Path:
    """A JDK that Spark supports."""
    if shutil.which("javac") and (java := shutil.which("java")):
        settings = subprocess.run([java, "-XshowSettings:properties", "-version"], capture_output=True, text=True)
        found = dict(re.findall(r"(\S+) = (.*)", settings.stderr))
        if found.get("java.specification.version") in JAVA_VERSIONS:
            return Path(found["java.home"])
    return java_tools() / "lib" / "jvm"


def jars(name: str) -> Path:
    """The folder of the jars that `NAME/pom.xml` asks for."""
    pom = HERE / name / "pom.xml"

    def fetch(folder: Path) -> None:
        folder.mkdir()
        maven = shutil.which("mvn") or java_tools() / "bin" / "mvn"
        command = [maven, "--batch-mode", "--quiet", "--file", shutil.copy(pom, folder), COPY_JARS]
        subprocess.run([*command, f"-DoutputDirectory={folder}"], env=os.environ | java_env(), check=True)

    return installed(f"spark/{name}", pom.read_text(), fetch)


def java_env() -> dict[str, str]:
    return {"JAVA_HOME": str(java_home())}


def pyspark() -> Path:
    """A folder to put on `sys.path`."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", *PYSPARK, "--target"]
    return installed("spark/python", "\n".join(PYSPARK), lambda folder: subprocess.run([*pip, folder], check=True))
