"""Avro, Protobuf and JSON Schema records as JSON, through a Schema Registry. It needs the `schemas` extra."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from typing import Any
from uuid import UUID

import httpx2
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.error import OAuthTokenError, SchemaRegistryError

from hatesift_files.errors import HatesiftError
from hatesift_files.records import MAX_RECORD_BYTES, TOO_LARGE, BadRecordError, encode_object
from hatesift_stream.settings.sources import SourceSettings
from hatesift_stream.sources.framing import Framed, Headers, framed
from hatesift_stream.sources.protobuf import ProtobufDecoder

Decode = Callable[[Framed], bytes]

RETRY_SECONDS = 2.0
_RETRIES_BETWEEN_LOGS = 30
_UNUSABLE_SECONDS = 60  # how long a schema that is missing is not asked for again
_NOT_FOUND = (40401, 40402, 40403)  # the registry's own codes for a subject, a version and a schema
_FIRST_SCHEMA = b"\x00\x00\x00\x00\x01"
_CLIENT_DEFAULTS = {"timeout": 5, "max.retries": 0}  # the waiting is done here, where it can be cancelled

log = logging.getLogger(__name__)


class RegistryDownError(HatesiftError):
    """An outage, which says nothing about the record."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"Cannot use the Schema Registry: {cause}. Check that it runs, and schema_registry.")


class SchemaRegistry:
    def __init__(self, settings: SourceSettings) -> None:
        self._client = _connect(settings)
        # A client remembers a schema in the form in which it first came, and Protobuf needs another form.
        self._protobuf_client = _connect(settings)
        self._decoders: dict[bytes, Decode] = {}
        self._unusable: dict[bytes, str] = {}  # from a prefix to the reason
        self._unusable_since = time.monotonic()

    async def learn(self, records: Iterable[tuple[bytes | None, Headers]]) -> None:
        """Fetches these records' schemas, so that `as_json` need not wait. It waits out an outage of any length."""
        if time.monotonic() - self._unusable_since > _UNUSABLE_SECONDS:
            self._unusable.clear()
            self._unusable_since = time.monotonic()
        frames = (framed(value, headers) for value, headers in records if value is not None)
        for prefix in {frame.prefix for frame in frames if frame}:
            if not self._has_asked(prefix):
                await self._fetch_patiently(prefix)

    def as_json(self, record: Framed) -> bytes:
        """Raises `BadRecordError` for a fault of the record, and `RegistryDownError` for one of the registry."""
        if not self._has_asked(record.prefix):
            self._fetch(record.prefix)
        if record.prefix in self._unusable:
            raise BadRecordError(self._unusable[record.prefix])
        if len(record.payload) > MAX_RECORD_BYTES:
            raise BadRecordError(TOO_LARGE)
        try:
            return self._decoders[record.prefix](record)
        except Exception:
            # The libraries meet damage with errors of every type, whose messages may quote the post.
            raise BadRecordError(f"the record does not fit its schema {_name(record.prefix)}") from None

    def check(self) -> None:
        """Raises `RegistryDownError` unless the registry gives its first schema, or says that it has none."""
        self._fetch(_FIRST_SCHEMA)

    def _has_asked(self, prefix: bytes) -> bool:
        return prefix in self._decoders or prefix in self._unusable

    async def _fetch_patiently(self, prefix: bytes) -> None:
        failures = 0
        while not self._has_asked(prefix):
            try:
                await asyncio.to_thread(self._fetch, prefix)
            except RegistryDownError as outage:
                if failures % _RETRIES_BETWEEN_LOGS == 0:
                    log.error("%s The posts wait for it.", outage)
                failures += 1
                await asyncio.sleep(RETRY_SECONDS)
        if failures:
            log.warning("The Schema Registry answers again.")

    def _fetch(self, prefix: bytes) -> None:
        """Only the registry's own word that it has no such schema counts against the record."""
        schema = None
        try:
            schema = _get_schema(self._client, prefix)
            self._decoders[prefix] = self._decoder(schema, prefix)
        except SchemaRegistryError as refusal:
            if refusal.error_code not in _NOT_FOUND:
                raise RegistryDownError(f"it answers with status {refusal.http_status_code}") from None
            self._unusable[prefix] = f"the Schema Registry has no schema {_name(prefix)}, or lacks a part of it"
        except (httpx2.HTTPError, OAuthTokenError, OSError) as error:
            raise RegistryDownError(f"the connection failed ({type(error).__name__})") from None
        except Exception as error:
            if schema is None:
                raise RegistryDownError("its answer is not a schema") from None
            self._unusable[prefix] = f"the schema {_name(prefix)} cannot be read ({type(error).__name__})"

    def _decoder(self, schema: Schema, prefix: bytes) -> Decode:
        """Making one fetches all that the schema refers to, so that using it needs no connection."""
        if schema.schema_type == "JSON":
            # It is not validated, since a field that breaks the schema should not cost the post its score.
            return lambda record: record.payload
        if schema.schema_type == "PROTOBUF":
            return ProtobufDecoder(self._protobuf_client, _get_schema(self._protobuf_client, prefix, "serialized"))
        deserialize = AvroDeserializer(self._client, schema)
        return lambda record: encode_object(deserialize(record.prefix + record.payload))


def _connect(settings: SourceSettings) -> SchemaRegistryClient:
    options: dict[str, Any] = dict(_CLIENT_DEFAULTS)
    options |= {key: value.get_secret_value() for key, value in settings.schema_registry_options.items()}
    options["url"] = settings.schema_registry.get_secret_value() if settings.schema_registry else ""
    try:
        return SchemaRegistryClient(options)
    except (ValueError, TypeError, OSError) as error:
        raise HatesiftError(f"Bad setting schema_registry_options: {error}") from None


def _get_schema(client: SchemaRegistryClient, prefix: bytes, form: str | None = None) -> Schema:
    name = _name(prefix)
    schema = client.get_schema(name, fmt=form) if isinstance(name, int) else client.get_schema_by_guid(name, form)
    if not schema.schema_str:
        raise ValueError("The answer holds no schema.")
    return schema


def _name(prefix: bytes) -> int | str:
    """The schema's id or GUID."""
    return int.from_bytes(prefix[1:]) if prefix[0] == 0 else str(UUID(bytes=prefix[1:]))
