"""One record of a file or a topic, and its limits."""

import json
import re
import unicodedata
from typing import Any, NamedTuple

import orjson

from hatesift_files.errors import HatesiftError

MAX_RECORD_BYTES = 1 << 20
TOO_LARGE = "the record is larger than 1 MiB"
NOT_UTF8 = "the record is not UTF-8"

_LONGEST_COUNT = 64
_COUNT = re.compile(r"(\d{1,15}|\d{1,3}(?:[,. ']\d{3}){1,4})(?:[.,]0{1,2})?", re.ASCII)
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d{1,16})?[Ee]\+(?:0?\d|1[0-4])", re.ASCII)
_ESCAPED_SURROGATE = re.compile(rb"\\u[dD]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class BadRecordError(HatesiftError):
    """A record that cannot be read. The message never quotes the post's text."""


class Row(NamedTuple):
    line: int
    fields: dict[str, Any]
    raw: bytes


class BadRow(NamedTuple):
    line: int
    reason: str
    raw: bytes


def decode_object(raw: bytes) -> dict[str, Any]:
    if len(raw) > MAX_RECORD_BYTES:
        raise BadRecordError(TOO_LARGE)
    try:
        value = orjson.loads(raw)
    except orjson.JSONDecodeError:
        value = decode_exactly(raw)
    if not isinstance(value, dict):
        raise BadRecordError("the record is not a JSON object")
    # Spelled out, because every post comes this way.
    if type(value.get("id")) is float or type(value.get("author")) is float or type(value.get("reply_to")) is float:
        return dict(decode_exactly(raw))  # orjson rounds integers past 64 bits
    return value


def encode_object(fields: object) -> bytes:
    """A record from a binary format as JSON. Values that JSON lacks, such as bytes and decimals, become text."""
    return orjson.dumps(fields, default=_spelled_out, option=orjson.OPT_NON_STR_KEYS)


def _spelled_out(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def decode_exactly(raw: bytes) -> Any:
    """Feeds cut emoji in half. orjson refuses the lone surrogate; here it becomes U+FFFD."""
    try:
        value = json.loads(raw.decode("utf-8-sig"), parse_constant=lambda _: None)
        if not _ESCAPED_SURROGATE.search(raw):
            return value
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    except UnicodeDecodeError:
        raise BadRecordError(NOT_UTF8) from None
    except json.JSONDecodeError as error:
        raise BadRecordError(f"broken JSON at character {error.pos + 1}: {error.msg}") from None
    except (RecursionError, ValueError):
        raise BadRecordError("the JSON is nested too deeply or holds a number that is too long") from None


def read_count(value: object) -> int | None:
    """None for a missing or vague count, such as 1.2K: no post should go unscored over one."""
    if value is None or (type(value) is int and 0 <= value < 10**15):
        return value
    if isinstance(value, list | dict):  # spelling out a deeply nested one would raise
        return None
    text = str(value).strip()
    if len(text) > _LONGEST_COUNT:  # NFKC takes quadratic time on a chain of accents
        return None
    text = unicodedata.normalize("NFKC", text).strip()
    if _SCIENTIFIC.fullmatch(text):
        return round(float(text.replace(",", ".")))
    count = _COUNT.fullmatch(text)
    return int(re.sub(r"\D", "", count[1])) if count else None
