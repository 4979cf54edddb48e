"""Protobuf records as JSON, with no generated classes: the registry's schema is all that is needed."""

from io import BytesIO
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from hatesift_files.records import encode_object
from hatesift_stream.sources.framing import Framed


class ProtobufDecoder:
    """Confluent's deserializer wants a class. Two of its private methods make that class from the schema."""

    def __init__(self, client: SchemaRegistryClient, schema: Schema) -> None:
        self._resolver = ProtobufDeserializer(Empty, schema_registry_client=client)
        file, self._pool = self._resolver._get_parsed_schema(schema)
        self._file = self._pool.FindFileByName(file.name)
        self._deserializers: dict[tuple[int, ...], ProtobufDeserializer] = {}

    def __call__(self, record: Framed) -> bytes:
        whole = record.prefix + record.payload
        schema_id = SchemaId("PROTOBUF")
        schema_id.from_bytes(BytesIO(whole))
        # A schema may have several messages, and the record says by their indexes which one it is.
        indexes = tuple(schema_id.message_indexes or ())
        if indexes not in self._deserializers:
            descriptor = self._resolver._get_message_desc(self._pool, self._file, list(indexes))
            self._deserializers[indexes] = ProtobufDeserializer(GetMessageClass(descriptor))
        message = self._deserializers[indexes](whole)
        fields = MessageToDict(message, preserving_proto_field_name=True, descriptor_pool=self._pool)
        _add_empty_strings(message, fields)
        return encode_object(fields)


def _add_empty_strings(message: Any, fields: dict[str, Any]) -> None:
    """Protobuf leaves an empty text out, and the post would then seem to have none. A zero stays out: it is no id."""
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if isinstance(value, str):
            fields.setdefault(field.name, value)
        elif isinstance(value, Message) and isinstance(fields.get(field.name), dict):
            _add_empty_strings(value, fields[field.name])
