"""Dotted paths into a platform's own JSON, such as `post.photos.0.caption`."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hatesift_files.records import BadRecordError, decode_exactly, decode_object
from hatesift_stream.sources.plain import Fields


class Paths:
    def __init__(self, paths: Mapping[str, str]) -> None:
        self._paths = [(field, path, path.split(".")) for field, path in paths.items()]

    def values(self, record: Fields, raw: bytes | None) -> Fields:
        """None where a path breaks off, and nothing where it cannot start: that record is of another shape."""
        found = {
            field: record[path] if path in record else _follow(record, steps)
            for field, path, steps in self._paths
            if path in record or _can_enter(record.get(steps[0], 0))
        }
        if raw and any(type(value) is float and abs(value) >= 2**63 for value in found.values()):
            with suppress(BadRecordError):  # a table's row is not JSON, though a cell may be
                found = self.values(dict(decode_exactly(raw)), None)  # orjson rounds integers past 64 bits
        return {field: _spell_out(value) for field, value in found.items()}


def _can_enter(value: object) -> bool:
    return value is None or isinstance(value, dict | list) or _is_json(value)


def _is_json(value: object) -> bool:
    """An envelope may carry its payload as a string."""
    return isinstance(value, str) and value.startswith("{")


def _follow(value: Any, steps: list[str]) -> Any:
    for step in steps:
        if _is_json(value):
            with suppress(BadRecordError):
                value = decode_object(value.encode())
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def _spell_out(value: Any) -> Any:
    return str(value) if type(value) is int and not -(2**63) <= value < 2**64 else value
