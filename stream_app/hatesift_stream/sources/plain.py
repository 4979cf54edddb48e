"""The plain form. `ingest` writes it with one more field, which holds what the form has no place for."""

from typing import Any

import orjson
from msgspec.structs import asdict, replace

from hatesift_files.records import BadRecordError, read_count
from hatesift_models.scorer import MAX_TEXT_CHARACTERS
from hatesift_stream.events.posts import PLAIN_FIELDS, Deletion, Post
from hatesift_stream.events.times import read_time

Fields = dict[str, Any]
Place = tuple[str | int, ...]

MARK = "$hatesift"  # a record that has it was read once already, so no mapping applies to it again
MAX_FIELD_CHARACTERS = 2048
MAX_REPLACED = 10
_MAX_EXTRA_BYTES = 64 << 10
SOURCES = ("plain", "x", "bluesky", "mastodon")
_BEYOND_PLAIN = {
    field: default for field, default in asdict(Post(id="", text="")).items() if field not in (*PLAIN_FIELDS, "report")
}


def read(fields: Fields, place: Place) -> Post | Deletion:
    """The stream's hot path: a usual value passes one inline check, and only the others cost a call."""
    get, most = fields.get, MAX_FIELD_CHARACTERS
    post_id, author, text, lang, time = get("id"), get("author"), get("text"), get("lang"), get("created_at")
    if type(post_id) is not str or not 0 < len(post_id) <= most:
        post_id = name(post_id, "id")
    if type(author) is not str or not 0 < len(author) <= most:
        author = name(author, "author")
    if "op" in fields and deletes(_string(fields["op"], "op")):
        # An account is erased for good, so a deletion whose id merely went astray must not pass for one.
        if post_id is None and (author is None or fields.keys() - {"op", "author", MARK}):
            raise BadRecordError("a deletion needs an id, or an author and no other field")
        return Deletion(id=post_id, author=author)
    if type(text) is not str or len(text) > MAX_TEXT_CHARACTERS:
        raise bad_text(text) if "text" in fields else BadRecordError("there is no text field")
    if lang is not None and (type(lang) is not str or not 0 < len(lang) <= most):
        lang = _string(lang, "lang")
    return Post(
        id=post_id or ":".join(map(str, place)),
        text=text,
        author=author,
        community=_community(fields["community"]) if "community" in fields else None,
        created_at=None if time is None or time == "" else read_time(time),
        lang=lang,
        followers=count(fields["followers"]) if "followers" in fields else None,
        following=count(fields["following"]) if "following" in fields else None,
        url=_string(fields["url"], "url") if "url" in fields else None,
        reply_to=name(fields["reply_to"], "reply_to") if "reply_to" in fields else None,
    )


def encode(item: Post | Deletion) -> bytes:
    """What goes on the posts topic. Any reader gives the same item back, whatever its settings."""
    if isinstance(item, Deletion):
        fields: Fields = {"id": item.id, "author": item.author, "op": "delete"}
        fields = {field: value for field, value in fields.items() if value}
        fields[MARK] = {} if item.source == "plain" else {"source": item.source}
    else:
        values = asdict(item)
        fields = {field: values[field] for field in PLAIN_FIELDS if values[field] is not None}
        fields[MARK] = {field: values[field] for field, default in _BEYOND_PLAIN.items() if values[field] != default}
        if item.report:
            fields |= {"op": "report", **asdict(item.report)}
    return orjson.dumps(fields)


def read_marked(fields: Fields, place: Place) -> Post | Deletion:
    item, beyond = read(fields, place), fields[MARK]
    if beyond == {}:
        return item
    match _BEYOND_PLAIN | beyond if isinstance(beyond, dict) else {}:
        case {"source": source} if source in SOURCES and isinstance(item, Deletion):
            return replace(item, source=source)
        case {"source": source, "extra": dict() | None as extra, "replaces": [*earlier]} if source in SOURCES:
            return replace(
                item,
                source=source,
                incomplete=beyond.get("incomplete") is True,
                extra=portable(extra) if extra else None,
                original=name(beyond.get("original"), "original"),
                replaces=tuple(filter(None, (name(value, "replaces") for value in earlier[-MAX_REPLACED:]))),
                from_file=beyond.get("from_file") is True,
                cid=_string(beyond.get("cid"), "cid"),
                instance=_string(beyond.get("instance"), "instance"),
            )
    raise BadRecordError(f"{MARK} is not as Hatesift writes it")


def portable(extra: Fields) -> Fields:
    """Passed-through values as events will carry them. Checked here, where a failure costs only one record."""
    try:
        written = orjson.dumps([[[extra]]])  # events nest them deeper, and orjson limits the depth
    except orjson.JSONEncodeError:
        raise BadRecordError("a passed-through value is nested too deeply or holds too long a number") from None
    if len(written) > _MAX_EXTRA_BYTES:
        raise BadRecordError("the passed-through values are larger than 64 KiB")
    return dict(orjson.loads(written[3:-3]))


def deletes(op: object) -> bool:
    return isinstance(op, str) and op.strip().lower() == "delete"


def bad_text(text: object) -> BadRecordError:
    too_long = f"the text is longer than {MAX_TEXT_CHARACTERS:,} characters"
    return BadRecordError(too_long if isinstance(text, str) else "text is not a string")


def count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 10**15 else read_count(value)


def name(value: object, field: str) -> str | None:
    """Ids are strings, also when they arrive as numbers. A large float has already lost digits."""
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        value = str(int(value))
    return _string(value, field, "a string or a whole number")


def _community(value: object) -> str | None:
    """Some platforms' posts have a whole object under this name. They are scored, without a community."""
    try:
        return name(value, "community")
    except BadRecordError:
        return None


def _string(value: object, field: str, expected: str = "a string") -> str | None:
    if value is None:
        return None
    if not isinstance(value, str):
        raise BadRecordError(f"{field} is not {expected}")
    if len(value) > MAX_FIELD_CHARACTERS:
        raise BadRecordError(f"{field} is longer than {MAX_FIELD_CHARACTERS:,} characters")
    return value or None
