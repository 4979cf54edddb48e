"""Records to items. Each record's shape is recognised on its own, so one topic or file may mix them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Self

from msgspec import structs

from hatesift_files.records import BadRecordError, BadRow, decode_object
from hatesift_files.rows import InputFile
from hatesift_files.tables import column_name
from hatesift_stream.events.posts import DeadLetter, Deletion, Input, Post
from hatesift_stream.sources import bluesky, mastodon, plain, reports, x
from hatesift_stream.sources.paths import Paths
from hatesift_stream.sources.plain import MARK, Fields, Place, encode

if TYPE_CHECKING:
    from hatesift_stream.settings import Settings

__all__ = ["Reader", "encode"]

_WITHOUT_TEXT = (
    (bluesky.is_event, bluesky.read),
    (mastodon.is_frame, mastodon.read_frame),
    (x.is_v2, x.read_v2),
    (x.is_v1_notice, x.read_v1_notice),
    (mastodon.is_status, mastodon.read_status),
)


class Reader:
    """Every method gives None for a keep-alive, and for a feed's event that is neither a post nor a deletion."""

    def __init__(self, fields: Mapping[str, str] = {}, pass_through: Sequence[str] = ()) -> None:
        self._fields, self._passed = dict(fields), {path: path for path in pass_through}
        self._paths = (Paths(self._fields), Paths(self._passed)) if fields or pass_through else None

    @classmethod
    def of(cls, settings: "Settings") -> Self:
        return cls({str(field): path for field, path in settings.fields.items()}, settings.pass_through)

    def record(self, value: bytes | None, topic: str, partition: int, offset: int) -> Input | None:
        try:
            if value is None:
                raise BadRecordError("the record is a tombstone")
            if not value or value.isspace():
                return None
            return _read(decode_object(value), value, (topic, partition, offset), self._paths)
        except BadRecordError as error:
            return DeadLetter(
                reason=str(error), place={"topic": topic, "partition": partition, "offset": offset}, raw=value or b""
            )

    def payload(self, fields: Fields, default_id: str) -> Post | Deletion | None:
        """Raises `BadRecordError`."""
        return _read(fields, None, (default_id,), self._paths)

    def file(self, file: InputFile) -> Iterator[Input | None]:
        """Reads a table's header at once, so that a file of the wrong kind is refused before any output is opened."""
        items = self._rows(file)
        return items if file.is_stdin else chain(list(islice(items, 1)), items)

    def _rows(self, file: InputFile) -> Iterator[Input | None]:
        name, paths = file.name, self._paths
        if paths:
            fields, passed = dict(self._fields), self._passed
            if file.is_table:
                file = replace(file, text_column=file.text_column or fields.get("text"))
                fields = {field: column_name(path) for field, path in fields.items()}
                passed = {path: column_name(path) for path in passed}
            if file.text_column:
                fields.pop("text", None)
            paths = Paths(fields), Paths(passed)
        for row in file:
            try:
                if isinstance(row, BadRow):
                    raise BadRecordError(row.reason)
                yield _read(row.fields, row.raw, (name, row.line), paths)
            except BadRecordError as error:
                yield DeadLetter(reason=str(error), place={"file": name, "line": row.line}, raw=row.raw)


def _read(record: Fields, raw: bytes | None, place: Place, paths: tuple[Paths, Paths] | None) -> Post | Deletion | None:
    """Reading depends on nothing but the record. So whatever it raises is bad input, and would be raised again."""
    try:
        if "op" in record and reports.is_report(record):
            return reports.reported(_read(reports.post_of(record), raw, reports.NO_PLACE, paths), record)
        if MARK in record:
            return plain.read_marked(record, place)
        if paths is None:
            return _by_shape(record, record, place)
        return _by_paths(record, raw, place, paths)
    except (BadRecordError, MemoryError):
        raise
    except Exception as error:  # whose message may quote the post
        raise BadRecordError(f"the record makes the reader raise {type(error).__name__}") from None


def _by_paths(record: Fields, raw: bytes | None, place: Place, paths: tuple[Paths, Paths]) -> Post | Deletion | None:
    mapped, passed = paths[0].values(record, raw), paths[1].values(record, raw)
    is_own = mapped.get("text") is not None or plain.deletes(mapped.get("op"))
    item = plain.read(record | mapped, place) if is_own else _by_shape(record, record | mapped, place)
    extra = {path: value for path, value in passed.items() if value is not None}
    return structs.replace(item, extra=plain.portable(extra)) if extra and isinstance(item, Post) else item


def _by_shape(record: Fields, as_plain: Fields, place: Place) -> Post | Deletion | None:
    if "id_str" in record and x.is_v1_post(record) and not plain.deletes(record.get("op")):
        return x.read_v1_post(record)
    if type(record.get("text")) is not str and not plain.deletes(record.get("op")):
        for fits, read in _WITHOUT_TEXT:
            if fits(record):
                return read(record)
    return plain.read(as_plain, place)
