"""Parts of a service's payload. Only the id and the text must be right: no post goes unscored over a detail."""

from collections.abc import Iterable

from hatesift_files.records import MAX_RECORD_BYTES, BadRecordError
from hatesift_models.scorer import MAX_TEXT_CHARACTERS
from hatesift_stream.events.times import read_time
from hatesift_stream.sources.plain import MAX_FIELD_CHARACTERS, Fields, bad_text, name


def part(value: object, *keys: str) -> Fields:
    """The object under these keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def parts(value: object) -> list[Fields]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def required(value: object, field: str) -> str:
    if (found := name(value, field)) is None:
        raise BadRecordError(f"there is no {field} field")
    return found


def detail(value: object) -> str | None:
    value = str(value) if type(value) is int else value
    return value if isinstance(value, str) and 0 < len(value) <= MAX_FIELD_CHARACTERS else None


def link(value: object) -> str | None:
    url = detail(value)
    return url if url and url.startswith(("https://", "http://")) else None


def time(value: object) -> str | None:
    try:
        return None if value is None else read_time(value)
    except BadRecordError:
        return None


def body(value: object) -> str:
    """Still with its markup. One that is larger than a record may be, as in a request, is not worth unpacking."""
    if not isinstance(value, str) or len(value) > MAX_RECORD_BYTES:
        raise bad_text(value)
    return value


def text(pieces: Iterable[object]) -> str:
    joined = "\n".join([piece for piece in pieces if piece and isinstance(piece, str)])
    if len(joined) > MAX_TEXT_CHARACTERS:
        raise bad_text(joined)
    return joined
