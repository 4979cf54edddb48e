"""Records to posts. Whatever cannot be one becomes a dead letter that says why."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from hatesift_models.files.records import BadRecordError, BadRow, decode_object, read_count
from hatesift_models.files.rows import InputFile
from hatesift_models.scorer import MAX_TEXT_CHARACTERS
from hatesift_stream.events.times import read_time

SOURCE = "plain"
_MAX_FIELD_CHARACTERS = 2048


class Post(NamedTuple):
    id: str
    text: str
    author: str | None = None
    created_at: str | None = None
    lang: str | None = None
    followers: int | None = None
    following: int | None = None
    url: str | None = None
    reply_to: str | None = None


class Deletion(NamedTuple):
    id: str
    author: str | None = None
    op: str = "delete"


class DeadLetter(NamedTuple):
    reason: str
    place: dict[str, str | int]
    raw: bytes


Item = Post | Deletion | DeadLetter


def read_record(value: bytes | None, topic: str, partition: int, offset: int) -> Item | None:
    """None is a keep-alive."""
    try:
        if value is None:
            raise BadRecordError("the record is a tombstone")
        return read_post(decode_object(value), f"{topic}:{partition}:{offset}") if value.strip() else None
    except BadRecordError as error:
        return DeadLetter(str(error), {"topic": topic, "partition": partition, "offset": offset}, value or b"")


def read_file(file: InputFile) -> Iterator[Item]:
    """Reads a table's header at once, so that a file of the wrong kind is refused before any output is opened."""
    items = _items(file)
    return items if file.is_stdin else chain(list(islice(items, 1)), items)


def _items(file: InputFile) -> Iterator[Item]:
    name = file.name
    for row in file:
        try:
            if isinstance(row, BadRow):
                raise BadRecordError(row.reason)
            yield read_post(row.fields, f"{name}:{row.line}")
        except BadRecordError as error:
            yield DeadLetter(str(error), {"file": name, "line": row.line}, row.raw)


def read_post(fields: dict[str, Any], default_id: str) -> Post | Deletion:
    post_id, author, op = _name(fields, "id"), _name(fields, "author"), _string(fields, "op")
    if op and op.strip().lower() == "delete":
        if post_id is None:
            raise BadRecordError("a deletion needs an id")
        return Deletion(post_id, author)
    text = fields.get("text")
    if not isinstance(text, str):
        raise BadRecordError("text is not a string" if "text" in fields else "there is no text field")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise BadRecordError(f"the text is longer than {MAX_TEXT_CHARACTERS:,} characters")
    created_at = fields.get("created_at")
    return Post(
        post_id or default_id,
        text,
        author,
        None if created_at in (None, "") else read_time(created_at),
        _string(fields, "lang"),
        read_count(fields.get("followers")),
        read_count(fields.get("following")),
        _string(fields, "url"),
        _name(fields, "reply_to"),
    )


def _string(fields: dict[str, Any], field: str, expected: str = "a string") -> str | None:
    value = fields.get(field)
    if value is None:
        return None
    if not isinstance(value, str):
        raise BadRecordError(f"{field} is not {expected}")
    if len(value) > _MAX_FIELD_CHARACTERS:
        raise BadRecordError(f"{field} is longer than {_MAX_FIELD_CHARACTERS:,} characters")
    return value or None


def _name(fields: dict[str, Any], field: str) -> str | None:
    """Ids are strings, also when they arrive as numbers. A large float has already lost digits."""
    value = fields.get(field)
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        fields = {field: str(int(value))}
    return _string(fields, field, "a string or a whole number")
