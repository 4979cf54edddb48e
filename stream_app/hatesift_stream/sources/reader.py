"""Records to posts and deletions. Each record's shape is recognised on its own, so a topic or a file may mix them."""

import dataclasses
import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from hatesift_files.extras import require_extra
from hatesift_files.records import BadRecordError, BadRow, Row, decode_object
from hatesift_files.rows import InputFile
from hatesift_stream.events.posts import DeadLetter, Deletion, Input, Post
from hatesift_stream.sources import framing, marked, mastodon, plain, reports
from hatesift_stream.sources.framing import Headers
from hatesift_stream.sources.mapping import FieldMap, fits, paths_of
from hatesift_stream.sources.plain import MARK, Place
from hatesift_stream.sources.platforms import platform_of
from hatesift_stream.sources.values import Fields

if TYPE_CHECKING:
    from hatesift_stream.settings.sources import SourceSettings
    from hatesift_stream.sources.schemas import SchemaRegistry

log = logging.getLogger(__name__)


class Reader:
    """Every method gives None for a keep-alive, and for a feed's event that is neither a post nor a deletion."""

    def __init__(
        self,
        fields: Mapping[str, str | Sequence[str]] = {},
        pass_through: Sequence[str] = (),
        delete_values: Sequence[str] = (),
        registry: "SchemaRegistry | None" = None,
        mastodon_instance: str | None = None,
    ) -> None:
        self.registry = registry
        self._fields = fields
        self._pass_through = pass_through
        self._delete_values = delete_values
        self._mastodon_instance = mastodon_instance
        self._map = self._field_map(fields)

    @classmethod
    def of(cls, settings: "SourceSettings") -> Self:
        registry = _open_registry(settings) if settings.schema_registry else None
        fields = {str(field): paths for field, paths in settings.fields.items()}
        return cls(fields, settings.pass_through, settings.delete_values, registry, settings.mastodon_instance)

    def record(
        self, value: bytes | None, topic: str, partition: int, offset: int, headers: Headers = ()
    ) -> Input | None:
        """A record of a topic. If its schema is not known yet, this asks the registry, and raises if that is down."""
        try:
            if value is None:
                raise BadRecordError("the record is a tombstone")
            raw = value
            # JSON starts with a brace, and a Schema Registry's prefix with a zero or a one.
            if headers or value < b"\x02":
                raw = self.as_json(value, headers)
            if not raw or raw.isspace():
                return None
            item = _read(decode_object(raw), raw, (topic, partition, offset), self._map)
            return mastodon.on_instance(item, self._mastodon_instance) if self._mastodon_instance else item
        except BadRecordError as error:
            place: dict[str, str | int] = {"topic": topic, "partition": partition, "offset": offset}
            return DeadLetter(reason=str(error), place=place, raw=value or b"")

    def as_json(self, value: bytes, headers: Headers = ()) -> bytes:
        """A record that names no schema comes back as it is. Raises `BadRecordError`."""
        framed = framing.framed(value, headers)
        if framed is None:
            return value
        if self.registry is None:
            raise BadRecordError("the record names a schema in a Schema Registry, and schema_registry is not set")
        return self.registry.as_json(framed)

    def payload(self, fields: Fields, default_id: str) -> Post | Deletion | None:
        """Raises `BadRecordError`."""
        return _read(fields, None, (default_id,), self._map)

    def file(self, file: InputFile) -> Iterator[Input | None]:
        """Reads the first record at once, so that a file of the wrong kind is refused before any output is opened."""
        items = self._items_of(file)
        return items if file.is_stdin else chain(list(islice(items, 1)), items)

    def _items_of(self, file: InputFile) -> Iterator[Input | None]:
        text_column = file.text_column
        if file.is_table and not text_column and "text" in self._fields:
            text_column = ",".join(paths_of(self._fields["text"]))
        # Where the file's reader is told of the text, it puts that under `text` itself.
        fields = {field: paths for field, paths in self._fields.items() if field != "text" or not text_column}
        field_map = self._field_map(fields, file.is_table)
        name = file.name
        is_empty = True
        for row in dataclasses.replace(file, text_column=text_column, is_known=partial(_is_known, field_map)):
            is_empty = False
            try:
                if isinstance(row, BadRow):
                    raise BadRecordError(row.reason)
                yield _read_row(row, name, field_map)
            except BadRecordError as error:
                yield DeadLetter(reason=str(error), place={"file": name, "line": row.line}, raw=row.raw)
        if is_empty:
            log.warning("%s holds no posts.", name)

    def _field_map(self, fields: Mapping[str, str | Sequence[str]], is_table: bool = False) -> FieldMap | None:
        if not (fields or self._pass_through or self._delete_values):
            return None
        return FieldMap(fields, self._pass_through, self._delete_values, is_table)


def _open_registry(settings: "SourceSettings") -> "SchemaRegistry":
    require_extra("schemas", "A Schema Registry")
    from hatesift_stream.sources.schemas import SchemaRegistry

    return SchemaRegistry(settings)


def _is_known(field_map: FieldMap | None, record: Fields) -> bool:
    """Whether the record can be read without a search for its text."""
    if MARK in record or plain.deletes(record.get("op")) or reports.is_report(record) or platform_of(record):
        return True
    return field_map is not None and fits(field_map.plain_fields(record))


def _read_row(row: Row, file_name: str, field_map: FieldMap | None) -> Post | Deletion | None:
    item = _read(row.fields, row.raw, (file_name, row.line), field_map)
    if not isinstance(item, Post) or item.source != "plain" or (item.author and item.created_at):
        return item
    if item.report:  # A `user` or a `date` in its row may be the reporter's.
        return item
    return plain.with_other_names(item, row.fields)


def _read(record: Fields, raw: bytes | None, place: Place, field_map: FieldMap | None) -> Post | Deletion | None:
    """Reading depends on nothing but the record. So whatever it raises is bad input, and would be raised again."""
    try:
        if "op" in record and reports.is_report(record):
            return reports.reported(_read(reports.post_of(record), raw, reports.NO_PLACE, field_map), record)
        if MARK in record:
            return marked.read(record, place)
        if field_map is None:
            return _by_shape(record, record, place)
        return _by_mapping(record, raw, place, field_map)
    except (BadRecordError, MemoryError):
        raise
    except Exception as error:
        # Only the error's type is named, since its message may quote the post.
        raise BadRecordError(f"the record makes the reader raise {type(error).__name__}") from None


def _by_mapping(record: Fields, raw: bytes | None, place: Place, field_map: FieldMap) -> Post | Deletion | None:
    mapped = field_map.plain_fields(record, raw)
    as_plain = record | mapped
    item = plain.read(as_plain, place) if fits(mapped) else _by_shape(record, as_plain, place)
    extra = field_map.extra(record, raw)
    return replace(item, extra=extra) if extra and isinstance(item, Post) else item


def _by_shape(record: Fields, as_plain: Fields, place: Place) -> Post | Deletion | None:
    platform = platform_of(record)
    if platform and not plain.deletes(record.get("op")):
        return platform.read(record)
    return plain.read(as_plain, place)
