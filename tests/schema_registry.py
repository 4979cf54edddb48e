"""A small stand-in for a Schema Registry, and records from Confluent's own serializers."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote, urlsplit
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

FIELDS = {"id": 11, "text": "Kites é", "author": {"id": 7}}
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


@contextmanager
def running_registry():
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
