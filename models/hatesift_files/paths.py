"""Dotted paths into a record, such as `post.photos.0.caption`, or `post.photos.*.caption` for every photo."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from hatesift_files.records import BadRecordError, decode_object

EVERY = "*"


def split_paths(option: str) -> list[str]:
    """`--text-column` takes several paths with commas between."""
    return [path.strip() for path in option.split(",") if path.strip()] or [option]


def values_at(record: Mapping[str, Any], path: str) -> list[Any]:
    """All that the path leads to, which is nothing where it breaks off. A key may itself have dots in it."""
    if path in record:
        return [record[path]]
    values = [record]
    for step in path.split("."):
        values = [inner for value in values for inner in _one_step(value, step)]
    return values


def text_at(record: Mapping[str, Any], paths: Sequence[str]) -> str | None:
    """The texts at these paths, one to a line. None if no path leads to a text."""
    found = [as_text(value) for path in paths for value in values_at(record, path)]
    texts = [text for text in found if text is not None]
    if not texts:
        return None
    return "\n".join(filter(None, texts))


def as_text(value: object) -> str | None:
    """A string, a list of paragraphs, or formatted text in runs, as in `["so ", {"type": "bold", "text": "nice"}]`."""
    if isinstance(value, str):
        return value
    if not isinstance(value, list):
        return None
    if all(isinstance(part, str) for part in value):
        return "\n".join(value)
    if any(isinstance(part, dict) and "id" in part for part in value):
        return None  # these are records of their own
    runs = [part.get("text") if isinstance(part, dict) else part for part in value]
    texts = [run for run in runs if isinstance(run, str)]
    return "".join(texts) if texts else None


def holds_json(value: object) -> bool:
    """An envelope may carry its payload as a string."""
    return isinstance(value, str) and value.startswith("{")


def _one_step(value: Any, step: str) -> Iterable[Any]:
    if holds_json(value):
        with suppress(BadRecordError):
            value = decode_object(value.encode())
    if isinstance(value, dict):
        if step in value:
            return [value[step]]
        return value.values() if step == EVERY else []
    if isinstance(value, list):
        if step.isdecimal():
            return value[int(step) : int(step) + 1]
        return value if step == EVERY else []
    return []
