"""The values in a record. Only the id and the text must be right: no post goes unscored over a detail."""

from collections.abc import Iterable
from typing import Any

from hatesift_files.records import MAX_RECORD_BYTES, BadRecordError, read_count
from hatesift_models.scorer import MAX_TEXT_CHARACTERS
from hatesift_stream.events.times import read_time

Fields = dict[str, Any]

MAX_FIELD_CHARACTERS = 2048
MAX_REPLACED = 10  # how many of its earlier ids an edited post keeps


def part(value: object, *keys: str) -> Fields:
    """The object under these keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def parts(value: object) -> list[Fields]:
    """The objects in a list."""
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def name(value: object, field: str) -> str | None:
    """An id as a string, also when it arrives as a number or inside an object. Raises for anything else."""
    if isinstance(value, dict):
        value = _id_within(value)
    # A large float has already lost digits.
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        value = str(int(value))
    if value is None:
        return None
    if not isinstance(value, str):
        raise BadRecordError(f"{field} is not a string or a whole number")
    if len(value) > MAX_FIELD_CHARACTERS:
        raise BadRecordError(f"{field} is longer than {MAX_FIELD_CHARACTERS:,} characters")
    return value or None


def _id_within(holder: Fields) -> object:
    """As in {"id": 7, "name": "Quill"}, or MongoDB's {"$oid": "5f"}."""
    return next((holder[key] for key in ("id", "$oid", "value", "username") if key in holder), holder)


def required(value: object, field: str) -> str:
    found = name(value, field)
    if found is None:
        raise BadRecordError(f"there is no {field} field")
    return found


def detail(value: object) -> str | None:
    value = str(value) if type(value) is int else value
    return value if isinstance(value, str) and 0 < len(value) <= MAX_FIELD_CHARACTERS else None


def link(value: object) -> str | None:
    url = detail(value)
    return url if url and url.startswith(("https://", "http://")) else None


def count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 10**15 else read_count(value)


def moment(value: object) -> str | None:
    try:
        return None if value is None else read_time(value)
    except BadRecordError:
        return None


def body(value: object) -> str:
    """A text that still has its markup. One that is larger than a record may be is not worth unpacking."""
    if not isinstance(value, str) or len(value) > MAX_RECORD_BYTES:
        raise bad_text(value)
    return value


def joined(pieces: Iterable[object]) -> str:
    """A post's whole text, from those of its pieces that are there."""
    text = "\n".join([piece for piece in pieces if piece and isinstance(piece, str)])
    if len(text) > MAX_TEXT_CHARACTERS:
        raise bad_text(text)
    return text


def card_texts(card: Fields) -> list[object]:
    """What a link's preview shows. Readers see it as part of the post."""
    return [card.get("title"), card.get("description")]


def bad_text(text: object) -> BadRecordError:
    if isinstance(text, str):
        return BadRecordError(f"the text is longer than {MAX_TEXT_CHARACTERS:,} characters")
    return BadRecordError("text is not a string")
