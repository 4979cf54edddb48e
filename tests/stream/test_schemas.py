"""Records from Confluent's own serializers, read through a small stand-in for a Schema Registry."""

import asyncio
import base64
import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote, urlsplit
from uuid import UUID

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from hatesift_files.errors import HatesiftError
from hatesift_stream.events.posts import Post
from hatesift_stream.settings import Settings
from hatesift_stream.sources import schemas
from hatesift_stream.sources.reader import Reader
from tests.scores import Bench, score

FIELDS = {"id": 11, "text": "Kites é", "author": {"id": 7}}
KITES = Post("11", "Kites é", "7")
TIME = {"type": "long", "logicalType": "timestamp-millis"}
AVRO_USER = {"type": "record", "name": "User", "fields": [{"name": "id", "type": "long"}]}
AVRO_POST = {
    "type": "record",
    "name": "Post",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "text", "type": ["null", "string"]},
        {"name": "author", "type": "User"},
        {"name": "created_at", "type": ["null", TIME], "default": None},
    ],
}
PROTO_FILES = [
    'name: "user.proto" syntax: "proto3" message_type { name: "User" field { name: "id" number: 1 type: TYPE_INT64 } }',
    """name: "post.proto" syntax: "proto3" dependency: "user.proto"
    message_type { name: "Other" }
    message_type {
      name: "Post"
      field { name: "id" number: 1 type: TYPE_INT64 }
      field { name: "text" number: 2 type: TYPE_STRING }
      field { name: "author" number: 3 type: TYPE_MESSAGE type_name: ".User" }
      field { name: "reply_to" number: 4 type: TYPE_INT64 }
    }""",
]
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        subject = unquote(urlsplit(self.path).path.split("/")[2])
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        known = self.server.schemas
        if subject not in known:
            number = len(known) + 1
            known[subject] = schema | {"id": number, "guid": str(UUID(int=number)), "subject": subject, "version": 1}
        self.answer(200, known[subject])

    def do_GET(self):
        self.server.requests += 1
        if self.server.failure:
            return self.answer(*self.server.failure)
        if self.headers["Authorization"] != f"Basic {base64.b64encode(b'ana:secret').decode()}":
            return self.answer(401, {"error_code": 401, "message": "Unauthorized"})
        steps = set(map(unquote, urlsplit(self.path).path.split("/")[2:]))
        key = "subject" if self.path.startswith("/subjects") else "guid" if "guids" in steps else "id"
        for schema in self.server.schemas.values():
            if str(schema[key]) in steps:
                is_source_text = schema.get("schemaType") == "PROTOBUF" and "format=serialized" not in self.path
                return self.answer(200, schema | {"schema": 'syntax = "proto3";'} if is_source_text else schema)
        return self.answer(404, {"error_code": 40403, "message": "Schema not found"})

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(schemas, "RETRY_SECONDS", 0.01)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.schemas = {}
        server.requests = 0
        server.failure = None
        server.url = f"http://ana:secret@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def serialized(registry, kind, fields=FIELDS, in_header=False):
    """A record's value and its headers."""
    client = SchemaRegistryClient({"url": registry.url})
    options = BY_TOPIC | ({"schema.id.serializer": header_schema_id_serializer} if in_header else {})
    context = SerializationContext(kind, MessageField.VALUE, [])
    if kind == "json":
        return JSONSerializer('{"title": "Post"}', client, conf=options)(fields, context), context.headers
    if kind == "avro":
        client.register_schema("user", Schema(json.dumps(AVRO_USER), "AVRO"))
        schema = Schema(json.dumps(AVRO_POST), "AVRO", [SchemaReference("User", "user", 1)])
        return AvroSerializer(client, schema, conf=options)(fields, context), context.headers
    pool = descriptor_pool.DescriptorPool()
    for source in PROTO_FILES:
        pool.Add(text_format.Parse(source, FileDescriptorProto()))
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName("Post"))
    return ProtobufSerializer(message, client, options)(message(**fields), context), context.headers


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


def test_a_bad_address_is_refused_without_being_quoted():
    with pytest.raises(HatesiftError, match="schema_registry") as caught:
        Settings.load(schema_registry="ana:secret@registry")
    assert "secret" not in str(caught.value)
