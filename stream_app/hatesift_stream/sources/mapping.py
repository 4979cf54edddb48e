"""The settings `fields`, `delete_values` and `pass_through`: a platform's own JSON as the plain form."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import orjson

from hatesift_files.names import column_name
from hatesift_files.paths import EVERY, holds_json, text_at, values_at
from hatesift_files.records import BadRecordError, decode_exactly
from hatesift_files.tables import without_decimal
from hatesift_stream.sources import plain
from hatesift_stream.sources.values import Fields

_MAX_EXTRA_BYTES = 64 << 10
_ID_FIELDS = ("id", "author", "reply_to", "community")


class FieldMap:
    """With `is_table`, a path is a column's title."""

    def __init__(
        self,
        fields: Mapping[str, str | Sequence[str]],
        pass_through: Sequence[str],
        delete_values: Sequence[str],
        is_table: bool = False,
    ) -> None:
        spelled = column_name if is_table else str
        self._paths = {field: list(map(spelled, paths_of(paths))) for field, paths in fields.items()}
        self._passed = {path: spelled(path) for path in pass_through}
        self._delete_values = {value.lower() for value in delete_values}
        self._is_table = is_table

    def plain_fields(self, record: Fields, raw: bytes | None = None) -> Fields:
        """The mapped fields. One is None where its paths break off, and left out where they cannot even start."""
        found: Fields = {}
        for field, paths in self._paths.items():
            if any(_can_start(record, path) for path in paths):
                found[field] = text_at(record, paths) if field == "text" else _first_value(record, paths, raw)
        if self._is_table:
            found |= {field: without_decimal(found[field]) for field in _ID_FIELDS if field in found}
        op = found.get("op", record.get("op"))
        if isinstance(op, str | int) and str(op).strip().lower() in self._delete_values:
            found["op"] = "delete"
        return found

    def extra(self, record: Fields, raw: bytes | None) -> Fields | None:
        """The values that go with the post into its events. A path with a `*` gives a list."""
        found = {}
        for title, path in self._passed.items():
            values = _exact_values(record, path, raw)
            if values:
                found[title] = values if EVERY in path.split(".") else values[0]
        return portable(found)


def paths_of(setting: str | Sequence[str]) -> Sequence[str]:
    return [setting] if isinstance(setting, str) else setting


def fits(mapped: Fields) -> bool:
    """Whether the mapping found a post or a deletion. If not, the record is of another shape."""
    return mapped.get("text") is not None or plain.deletes(mapped.get("op"))


def portable(extra: Fields) -> Fields | None:
    """Those of the values that an event can carry."""
    kept: Fields = {}
    room = _MAX_EXTRA_BYTES
    for title, value in extra.items():
        try:
            written = orjson.dumps([[[{title: value}]]])[3:-3]  # events nest it deeper, and orjson limits the depth
        except orjson.JSONEncodeError:
            plain.warn_once("a passed-through value is nested too deeply or holds too long a number")
            continue
        if len(written) > room:
            plain.warn_once("the passed-through values are larger than 64 KiB")
            continue
        room -= len(written)
        kept |= orjson.loads(written)
    return kept or None


def _can_start(record: Fields, path: str) -> bool:
    if path in record:
        return True
    first_step = path.partition(".")[0]
    if first_step not in record:
        return False
    value = record[first_step]
    return value is None or isinstance(value, dict | list) or holds_json(value)


def _first_value(record: Fields, paths: Sequence[str], raw: bytes | None) -> Any:
    return next((value for path in paths for value in _exact_values(record, path, raw)), None)


def _exact_values(record: Fields, path: str, raw: bytes | None) -> list[Any]:
    """orjson rounds an integer past 64 bits. Such a one is read again from the record's bytes, and spelled out."""
    values = values_at(record, path)
    if raw and any(type(value) is float and abs(value) >= 2**63 for value in values):
        with suppress(BadRecordError):  # a table's row is not JSON, though a cell may be
            values = values_at(decode_exactly(raw), path) or values
    return [_within_64_bits(value) for value in values if value is not None]


def _within_64_bits(value: Any) -> Any:
    return str(value) if type(value) is int and not -(2**63) <= value < 2**64 else value
