"""Where tests/cluster/node/boot has started its servers, and waiting for them to act."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import boto3
import requests
from support.process import HANG_SECONDS
from support.tools import ROOT

STATE = ROOT / "target" / "node"
ADDRESS = "10.96.0.1"
MONGO_URI = f"mongodb://{ADDRESS}:27017"
S3_URL, S3_KEY, S3_SECRET = f"http://{ADDRESS}:8333", "lake-key", "lake-secret"
CATALOG = {
    "type": "rest",
    "uri": f"http://{ADDRESS}:8181",
    "prefix": "lake",
    "warehouse": "s3://lake",
    "s3.endpoint": S3_URL,
    "s3.region": "us-east-1",
    "s3.access-key-id": S3_KEY,
    "s3.secret-access-key": S3_SECRET,
}
PATIENCE_SECONDS = 300

T = TypeVar("T")


def eventually(look: Callable[[], T | None], what: str) -> T:
    """The first true value of `look`. It looks seldom, because the node needs the cores."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(1)
    return found


def s3() -> Any:
    keys = {"aws_access_key_id": S3_KEY, "aws_secret_access_key": S3_SECRET}
    return boto3.client("s3", endpoint_url=S3_URL, region_name="us-east-1", **keys)


def controller_gauge(market: str) -> list[str]:
    """The values of the market's verdict among the controller's metrics."""
    lines = requests.get(f"http://{ADDRESS}:9090/metrics", timeout=HANG_SECONDS).text.splitlines()
    name = "argo_workflows_forecourt_coverage_red{"
    return [line.split()[-1] for line in lines if line.startswith(name) and f'market="{market}"' in line]
