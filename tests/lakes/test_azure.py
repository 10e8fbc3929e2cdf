"""Tables on Azure's blob storage. PyIceberg writes the inputs and reads the output."""

import datetime as dt

import pytest
from azure.storage.blob import generate_container_sas
from lakes.emulators import ACCOUNT, ACCOUNT_KEY, CONTAINER, FencedStack, azurite, connection_string
from lakes.layouts import grade
from lakes.proxy import Answer, Request, form, json_answer, proxy
from lakes.stacks import assert_runs
from support.market import Market
from support.sample import HISTORY, RULES

HOST = f"{ACCOUNT}.dfs.core.windows.net"
ROOT = f"abfss://{CONTAINER}@{HOST}"
NAME = {"adls.account-name": ACCOUNT}
KEY = NAME | {"adls.account-key": ACCOUNT_KEY}


def sas(permission="racwdl"):
    return generate_container_sas(
        ACCOUNT, CONTAINER, account_key=ACCOUNT_KEY, permission=permission, expiry=dt.datetime(2099, 1, 1)
    )


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with azurite(tmp_path_factory.mktemp("azurite")) as url:
        yield url


@pytest.fixture(scope="module")
def catalog(url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("azure")
    properties = {"type": "sql", "uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"{ROOT}/warehouse"}
    properties |= {"adls.connection-string": connection_string(url), "py-io-impl": "lakes.emulators.WasbIO"}
    Market(folder, properties).fill()
    return properties


@pytest.fixture
def lake(url, catalog, tmp_path):
    """The binary knows where the service is, and each test gives it a way to sign in."""
    lake = FencedStack(tmp_path, catalog)
    with proxy(url) as lake.storage:
        del lake.config["catalog"]["adls.connection-string"]
        authority = lake.storage.url.removeprefix("http://")
        lake.config["catalog"] |= {"adls.blob-storage-authority": authority, "adls.blob-storage-scheme": "http"}
        yield lake


def require_bearer(lake, token):
    """Azurite takes only tokens that look like Entra's, so the proxy exchanges this one for a SAS."""

    def handle(request):
        if request.headers["authorization"] != f"Bearer {token}":
            return Answer(401)
        headers = {name: value for name, value in request.headers.items() if name.lower() != "authorization"}
        path = request.path + ("&" if "?" in request.path else "?") + sas()
        return lake.storage.forward(Request(request.method, path, headers, request.body))

    lake.storage.handle = handle


def test_a_night_and_a_rerun_with_the_accounts_key(lake, plain):
    lake.config["catalog"] |= KEY
    assert grade(lake) == plain["checks"]
    lake.run("coverage-check").expect(0)
    assert [row["passed"] for row in lake.read(HISTORY) if row["record"] == "check"] == [True, True]
    assert lake.run("dealer-rules", "--set", "dealer-rules.nobs_min=11").expect(0).json["rules"] == 2
    assert_runs(lake, plain)


@pytest.mark.parametrize(
    "root",
    [
        f"abfs://{CONTAINER}@{HOST}",
        f"abfs://{CONTAINER}",
        f"wasb://{CONTAINER}@{ACCOUNT}.blob.core.windows.net",
        f"wasbs://{CONTAINER}@{ACCOUNT}.blob.core.windows.net",
    ],
)
def test_each_way_to_spell_a_location(lake, plain, root):
    lake.config["catalog"] |= KEY | {"warehouse": f"{root}/outputs"}
    for _ in range(2):
        assert_runs(lake, plain)
    assert {task.file.file_path.partition("/outputs/")[0] for task in lake.table(RULES).scan().plan_files()} == {root}


@pytest.mark.parametrize(
    "settings",
    [
        NAME | {"adls.sas-token": sas()},
        NAME | {"adls.sas-token": f"?{sas()}"},
        {
            "adls.sas-token.aaa.dfs.core.windows.net": sas("l"),
            f"adls.sas-token.{HOST}": sas(),
            f"adls.sas-token-expires-at-ms.{HOST}": "4070908800000",
            "adls.sas-token.zzz.dfs.core.windows.net": sas("l"),
        },
    ],
    ids=["plain", "as the portal copies it", "for each host"],
)
def test_a_sas_token(lake, plain, settings):
    lake.config["catalog"] |= settings
    assert_runs(lake, plain)


@pytest.mark.parametrize("secret", [f"AccountKey={ACCOUNT_KEY}", f"SharedAccessSignature={sas()}"], ids=["key", "sas"])
def test_a_connection_string_names_the_endpoint_too(lake, plain, secret):
    with proxy(lake.storage.upstream) as named:
        for key in ("adls.blob-storage-authority", "adls.blob-storage-scheme"):
            del lake.config["catalog"][key]
        lake.config["catalog"]["adls.connection-string"] = connection_string(named.url, secret)
        assert_runs(lake, plain)
    assert {"GET", "PUT"} <= {request.method for request in named.requests}


def test_a_bearer_token(lake, plain):
    require_bearer(lake, "fixed")
    lake.config["catalog"] |= NAME | {"adls.token": "fixed"}
    assert_runs(lake, plain)


def test_a_service_principal(lake, plain):
    require_bearer(lake, "issued")
    lake.config["catalog"] |= NAME | {"adls.tenant-id": "tenant", "adls.client-id": "app", "adls.client-secret": "s&t"}
    with proxy() as entra:
        entra.handle = lambda _: json_answer(200, {"access_token": "issued", "expires_in": 3600})
        assert_runs(lake, plain, AZURE_AUTHORITY_HOST=entra.url)
    assert {request.path for request in entra.requests} == {"/tenant/oauth2/v2.0/token"}
    assert {"client_id": "app", "client_secret": "s&t"}.items() <= form(entra.requests[0]).items()


def test_a_wrong_key_is_exit_2_and_is_not_shown(lake):
    lake.config["catalog"] |= NAME | {"adls.account-key": "hunter22"}
    assert "hunter22" not in lake.run("dealer-rules").expect(2, f"{HOST}/warehouse/").stderr


def test_a_sas_token_that_cannot_write_is_exit_2_and_is_not_shown(lake):
    lake.config["catalog"] |= NAME | {"adls.sas-token": (token := sas("rl"))}
    lake.run("dealer-rules", "--dry-run").expect(0)
    said = lake.run("dealer-rules").expect(2, "cannot write", "denied").stderr
    assert "sig=" not in said and token[-20:] not in said
    assert not lake.exists(RULES)
