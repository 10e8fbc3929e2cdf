"""Tables on Google Cloud Storage. PyIceberg writes the inputs and reads the output."""

import pytest
from lakes.emulators import GCS_BUCKET, GCS_TOKEN, FencedStack, gcs, gcs_xml_api
from lakes.layouts import grade
from lakes.proxy import Answer
from lakes.stacks import assert_runs
from support.market import Market
from support.sample import HISTORY, INVENTORY, RULES


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gcs")
    with gcs(folder) as url:
        properties = {
            "type": "sql",
            "uri": f"sqlite:///{folder}/catalog.db",
            "warehouse": f"gs://{GCS_BUCKET}/warehouse",
            "gcs.service.host": url,
            "gcs.project-id": "ordering",
            "gcs.oauth2.token": GCS_TOKEN,
            "gcs.oauth2.token-expires-at": "4102444800000",
        }
        Market(folder, properties).fill()
        yield properties


@pytest.fixture
def lake(catalog, tmp_path):
    lake = FencedStack(tmp_path, catalog)
    with gcs_xml_api(catalog["gcs.service.host"]) as lake.storage:
        lake.config["catalog"]["gcs.service.host"] = lake.storage.url
        yield lake


@pytest.mark.filterwarnings("ignore:No preferred file implementation")
@pytest.mark.parametrize("scheme", ["gs", "gcs"])
def test_a_night_and_a_rerun(lake, plain, scheme):
    lake.config["catalog"]["warehouse"] = warehouse = f"{scheme}://{GCS_BUCKET}/outputs"
    assert grade(lake) == plain["checks"]
    lake.run("coverage-check").expect(0)
    assert [row["passed"] for row in lake.read(HISTORY) if row["record"] == "check"] == [True, True]
    assert lake.run("dealer-rules", "--set", "dealer-rules.nobs_min=11").expect(0).json["rules"] == 2
    assert_runs(lake, plain)
    assert {task.file.file_path.startswith(warehouse) for task in lake.table(RULES).scan().plan_files()} == {True}


def test_a_refused_token_is_exit_2_and_is_not_shown(lake):
    lake.config["catalog"]["gcs.oauth2.token"] = "hunter2"
    assert "hunter2" not in lake.run("dealer-rules").expect(2, f"gs://{GCS_BUCKET}/").stderr


def test_a_missing_object_is_named(lake):
    [task] = lake.table(INVENTORY).scan().plan_files()
    inner = lake.storage.handle
    lake.storage.handle = lambda r: Answer(404) if "inventory" in r.path and r.path.endswith("parquet") else inner(r)
    lake.run("dealer-rules").expect(2, task.file.file_path)
