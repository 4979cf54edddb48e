"""Avro, Protobuf and JSON Schema records, read through a registry."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from hatesift_files.errors import HatesiftError
from hatesift_stream.events.posts import Post
from hatesift_stream.runtime import doctor
from hatesift_stream.settings import Settings
from hatesift_stream.sources import schemas
from hatesift_stream.sources.reader import Reader
from tests.schema_registry import FIELDS, running_registry, serialized
from tests.scores import Bench, score

KITES = Post("11", "Kites é", "7")


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(schemas, "RETRY_SECONDS", 0.01)
    with running_registry() as server:
        yield server


def read(reader, value, headers=()):
    return reader.record(value, "posts", 0, 0, headers)


def reader_of(registry):
    return Reader.of(Settings.load(schema_registry=registry.url))


@pytest.mark.parametrize("in_header", [False, True])
@pytest.mark.parametrize("kind", ["avro", "protobuf", "json"])
async def test_a_record_is_read_and_its_schema_fetched_only_beforehand(registry, kind, in_header):
    record = serialized(registry, kind, in_header=in_header)
    reader = reader_of(registry)
    await reader.registry.learn([record, (None, ()), (b"{}", ())])
    registry.failure = (503, {})
    assert read(reader, *record) == KITES
    assert read(reader, json.dumps(FIELDS).encode(), [("trace", b"1")]) == KITES
    assert "schema_registry is not set" in read(Reader(), *record).reason


def test_values_that_json_lacks_or_protobuf_leaves_out(registry):
    dated = serialized(registry, "avro", FIELDS | {"created_at": datetime(2027, 1, 31, 9, tzinfo=UTC)})
    assert read(reader_of(registry), *dated).created_at == "2027-01-31T09:00:00Z"
    assert read(reader_of(registry), *serialized(registry, "protobuf", {"id": 11})) == Post("11", "")


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_a_damaged_record_is_a_dead_letter_with_its_own_bytes(registry, kind):
    value, _ = serialized(registry, kind)
    letter = read(reader_of(registry), value[:-6])
    assert (letter.reason, letter.raw) == ("the record does not fit its schema 2", value[:-6])


def test_an_unknown_schema_is_a_dead_letter_and_is_asked_for_once(registry):
    reader = reader_of(registry)
    assert ["has no schema 7" in read(reader, b"\0\0\0\0\7{}").reason for _ in range(2)] == [True, True]
    assert registry.requests == 1


@pytest.mark.parametrize("failure", [(503, {}), (401, {"error_code": 401}), (404, "a proxy's page"), (200, "hello")])
async def test_the_agent_waits_out_an_outage(registry, failure, caplog):
    value, _ = serialized(registry, "avro")
    registry.failure = failure
    registry.requests = 0
    labelling = asyncio.create_task(Bench(schema_registry=registry.url).label([value], [score(0.1)]))
    while registry.requests < 3 and not labelling.done():
        await asyncio.sleep(0.01)
    assert not labelling.done()
    registry.failure = None
    assert {topic: events[0]["id"] for topic, events in (await labelling).items()} == {"labeled": "11"}
    assert caplog.text.count("Cannot use the Schema Registry") == 1
    assert "secret" not in caplog.text


def test_a_registry_that_is_gone_stops_a_command_instead_of_blaming_the_record(registry):
    registry.shutdown()
    registry.server_close()
    with pytest.raises(schemas.RegistryDownError, match="connection failed"):
        read(reader_of(registry), b"\0\0\0\0\7{}")


def test_the_doctor_tries_the_password(registry):
    assert doctor._schemas(Settings.load()) is None
    assert doctor._schemas(Settings.load(schema_registry=registry.url)) == "The Schema Registry answers."
    with pytest.raises(HatesiftError, match="status 401"):
        doctor._schemas(Settings.load(schema_registry=registry.url.replace("secret", "wrong")))


def test_a_bad_address_is_refused_without_being_quoted():
    with pytest.raises(HatesiftError, match="schema_registry") as caught:
        Settings.load(schema_registry="ana:secret@registry")
    assert "secret" not in str(caught.value)
