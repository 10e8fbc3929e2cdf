"""A URI that was written for PyMongo works as it is, or the option that cannot work is named."""

import pytest
from pymongo.uri_parser import parse_uri
from sync.proxy import name, proxy
from sync.stage import LAST_NIGHT, fail_point

pytestmark = pytest.mark.parametrize("version", ["mongo8"])

HARMLESS = [
    "socketTimeoutMS=100",
    "timeoutMS=100",
    "waitQueueTimeoutMS=100",
    "waitQueueMultiple=10",
    "uuidRepresentation=standard",
    "tz_aware=true",
    "connect=false",
    "unicode_decode_error_handler=ignore",
    "datetime_conversion=DATETIME_AUTO",
]


@pytest.mark.parametrize("compressor", ["zstd", "zlib", "snappy"])
def test_commands_are_compressed(stage, compressor):
    def received():
        status = stage.mongo.client.admin.command("serverStatus")
        return status["network"]["compression"][compressor]["decompressor"]["bytesOut"]

    stage.seed(LAST_NIGHT)
    before = received()
    stage.sync(uri=f"{stage.mongo.uri}/?compressors={compressor}&zlibCompressionLevel=3")
    assert received() - before > 2000


@pytest.mark.parametrize("spell", [str, str.lower], ids=["as documented", "lower case"])
def test_options_that_only_tune_pymongo_are_passed_over(stage, spell):
    options = [f"{spell(option)}={value}" for option, value in (each.split("=") for each in HARMLESS)]
    uri = f"{stage.mongo.uri}/?{'&'.join(options)}&compressors=zlib,zstd,snappy&retryWrites=true&w=majority"
    assert len(parse_uri(uri.replace(",zstd,snappy", ""))["options"]) == len(HARMLESS) + 3
    stage.seed(LAST_NIGHT)
    # Longer than the URI's timeouts.
    with fail_point(stage.mongo.client, ["insert"], blockConnection=True, blockTimeMS=300):
        stage.sync(uri=uri)


def test_the_options_around_one_that_is_passed_over_still_count(stage):
    del stage.market.config["mongo"]["database"]
    uri = f"{stage.mongo.uri}/{stage.database.name}?socketTimeoutMS=1"
    stage.sync(uri=uri)
    stage.run_without_writing(75, uri=f"{uri}&replicaSet=other&tz_aware=true&serverSelectionTimeoutMS=200")


@pytest.mark.parametrize("option", ["sockettimeout=5", "frobnicate=true", "maxPoolSize=many"])
def test_an_unknown_or_malformed_option_is_named_and_the_password_is_not_blamed(stage, option):
    uri = stage.mongo.uri.replace("//", "//writer:hunter2@") + f"/?timeoutMS=100&{option}"
    result = stage.run_without_writing(2, uri=uri)
    said = (result.stdout + result.stderr).lower()
    assert option.partition("=")[0].lower() in said
    assert "hunter2" not in said and "password" not in said


def test_aws_authentication_is_offered_to_the_server(stage):
    """A community server lacks the mechanism, so this is as far as it can go."""
    sent = []
    with proxy(stage.mongo.ports[0], sent.append) as uri:
        uri = uri.replace("//", "//AKIAEXAMPLE:hunter2@") + "&authSource=%24external&authMechanism=MONGODB-AWS"
        result = stage.run_without_writing(2, uri=f"{uri}&authMechanismProperties=AWS_SESSION_TOKEN:hunter3")
    assert {(name(each), each["mechanism"], each["$db"]) for each in sent} == {
        ("saslStart", "MONGODB-AWS", "$external")
    }
    assert "authentication" in result.stderr.lower()
    assert "hunter" not in result.stdout + result.stderr


def test_a_semicolon_may_be_part_of_a_value(stage):
    assert stage.sync(uri=f"{stage.mongo.uri}/?appName=night;ly").json["inserted"] > 0


def test_the_rest_of_a_password_is_not_named_as_an_option(stage):
    result = stage.run_without_writing(2, uri=f"{stage.mongo.uri}/?tlsCertificateKeyFilePassword=abc&hunter2=x")
    assert "hunter2" not in result.stdout + result.stderr
    assert "tlsCertificateKeyFilePassword" in result.stderr
