"""JSON Lines, a JSON array, or objects printed over several lines."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TextIO

from hatesift_files.errors import HatesiftError
from hatesift_files.records import NOT_UTF8, BadRecordError, BadRow, Row, decode_object
from hatesift_files.streams import KEEP_BYTES, WRONG_ENCODING, TextStream
from hatesift_files.tables import TEXT_COLUMNS, column_name, id_column

_ARRAY = re.compile(r"\s*+\[")
_PRETTY_ARRAY = re.compile(r"\s*+\[\r?\n[ \t]++\{")
_PRETTY_OBJECT = re.compile(r'\s*+\{[ \t\r]*+\n\s*+"')
_GAP = re.compile(r"[\s,\ufeff]*+")
_WINDOW_CHARACTERS = 4 << 20
_MAX_CACHED_BYTES = 1 << 15
# Feeds use `content` and `message` for other things than a post's plain text.
_FEED_KEYS = frozenset(("account", "event", "kind", "$type", "did", "error", "errors", "data", "payload", "op"))


def read_objects(text: TextStream, text_column: str | None, may_be_array: bool) -> Iterator[Row | BadRow]:
    is_array = bool((_ARRAY if may_be_array else _PRETTY_ARRAY).match(text.start))
    is_document = is_array or _PRETTY_OBJECT.match(text.start)
    records = _values(text.open(""), is_array) if is_document else text.lines("\n")
    known: tuple[str, ...] | None = None
    for line, record in enumerate(records, 1):
        raw = record.strip("\ufeff\r\n").encode("utf-8", KEEP_BYTES)
        if not raw or raw.isspace():
            continue
        try:
            fields = decode_object(raw)
            if (keys := tuple(fields)) != known:
                find = _aliases if len(raw) <= _MAX_CACHED_BYTES else _aliases.__wrapped__
                aliases, known = find(keys, text_column), keys
        except BadRecordError as error:
            yield BadRow(line, WRONG_ENCODING if str(error) == NOT_UTF8 else str(error), raw)
            continue
        if aliases:
            fields |= {name: fields[key] for name, key in aliases}
        yield Row(line, fields, raw)


@lru_cache(256)
def _aliases(keys: tuple[str, ...], text_column: str | None) -> tuple[tuple[str, str], ...]:
    """Pairs such as (text, Tweet). A feed's payload, or a record with no clear text, gets none."""
    by_name = {column_name(key): key for key in keys} | {key: key for key in keys}
    is_plain = "text" in by_name or _FEED_KEYS.isdisjoint(keys)
    is_notice = "op" in keys or (len(keys) == 1 and "text" not in by_name)  # such as X's {"delete": …}
    if text_column:
        text = by_name.get(text_column, by_name.get(column_name(text_column)))
        if text is None and is_plain and not is_notice:
            raise BadRecordError(f"there is no field {text_column}")
    else:
        found = [by_name[name] for name in TEXT_COLUMNS if name in by_name]
        text = by_name.get("text", found[0] if is_plain and len(found) == 1 else None)
        if text not in (None, by_name.get("text")) and (key := id_column(list(by_name))):
            by_name["id"] = by_name[key]
    if text is None:
        return ()
    return tuple((name, key) for name, key in (by_name | {"text": text}).items() if name != key)


def _values(stream: TextIO, is_array: bool) -> Iterator[str]:
    """Each value's own text, so that it is checked like a line. Only a window of the file is in memory."""
    decoder = json.JSONDecoder(strict=False, parse_int=str)
    window = more = stream.read(_WINDOW_CHARACTERS)
    position, count, is_open = window.index("[") + 1 if is_array else 0, 0, is_array
    while True:
        position = gap.end() if (gap := _GAP.match(window, position)) else position
        if more and len(window) - position < _WINDOW_CHARACTERS:
            more = stream.read(_WINDOW_CHARACTERS)
            window, position = window[position:] + more, 0
        elif is_open and window.startswith("]", position):
            position, is_open = position + 1, False
        elif position == len(window) and not is_open:
            return
        else:
            start, count = position, count + 1
            try:
                _, position = decoder.raw_decode(window, start)
            except (ValueError, RecursionError):
                what = "array is broken" if is_array else "is broken"
                raise HatesiftError(f"the JSON {what} at record {count}, or that is too large or too deep.") from None
            yield window[start:position]
