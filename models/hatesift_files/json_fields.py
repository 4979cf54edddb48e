"""A JSON record as a row's fields, with its text under `text` and its id under `id`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from hatesift_files.layout import PostList
from hatesift_files.names import TEXT_COLUMNS, column_name, id_column, is_text_name, mention_title
from hatesift_files.paths import as_text, text_at
from hatesift_files.records import BadRecordError, decode_object
from hatesift_files.survey import IsKnown

Fields = dict[str, Any]
Aliases = dict[str, str]  # from a usual name to the record's own key

_MAX_CACHED_BYTES = 1 << 15


class FieldFinder:
    """Reads the records of one list of posts."""

    def __init__(self, posts: PostList, is_known: IsKnown) -> None:
        self._paths = posts.texts
        self._is_wrapped = bool(posts.place)
        self._is_known = is_known
        self._is_first = True
        self._last_keys: tuple[str, ...] | None = None
        self._last_aliases: Aliases = {}
        self.unused_paths = list(posts.texts) if len(posts.texts) > 1 else []

    def fields(self, raw: bytes) -> Fields:
        if self._is_wrapped and raw.startswith(b'"'):  # a list of bare texts
            raw = b'{"text": %b}' % raw
        record = decode_object(raw)
        return self._by_paths(record, len(raw)) if self._paths else self._by_usual_names(record, len(raw))

    def _by_usual_names(self, record: Fields, size: int) -> Fields:
        aliases = self._aliases(record, size)
        if aliases and ("text" in record or ("text" in aliases and not self._is_known(record))):
            record |= {name: record[key] for name, key in aliases.items()}
        if self._is_first and "text" in record and not self._is_known(record):
            mention_title(aliases.get("text", "text"), record)
        self._is_first = False
        if type(record.get("text")) is list and (text := as_text(record["text"])) is not None:
            record["text"] = text
        return record

    def _by_paths(self, record: Fields, size: int) -> Fields:
        lifted = _with_details_near(record, self._paths[0])
        fields = lifted | {name: lifted[key] for name, key in self._aliases(lifted, size).items() if name != "text"}
        paths = _as_in(fields, self._paths)
        text = text_at(fields, paths)
        if self.unused_paths:
            self.unused_paths = [path for path in self.unused_paths if text_at(fields, _as_in(fields, [path])) is None]
        if text is None and self._is_known(record):
            return record
        if text is None and not self._is_wrapped and len(paths) == 1 and "." not in paths[0]:
            raise BadRecordError(f"there is no field {self._paths[0]}")
        return fields | {"text": text or ""}

    def _aliases(self, record: Fields, size: int) -> Aliases:
        keys = tuple(record)
        if keys != self._last_keys:
            find = _find_aliases if size <= _MAX_CACHED_BYTES else _find_aliases.__wrapped__
            self._last_aliases = find(keys, bool(self._paths) and self._paths != ("text",))
            self._last_keys = keys
        return self._last_aliases


def has_usual_text(record: Fields) -> bool:
    """Whether the record has a field `text`, or else a text under exactly one other usual name."""
    keys = [key for key in record if is_text_name(key)]
    named_text = [key for key in keys if column_name(key) == "text"]
    return bool(named_text) or (len(keys) == 1 and as_text(record[keys[0]]) is not None)


def has_named_text(record: Fields, paths: Sequence[str]) -> bool:
    fields = {column_name(key): value for key, value in record.items()} | record
    return text_at(fields, _as_in(fields, paths)) is not None


def _as_in(fields: Fields, paths: Sequence[str]) -> list[str]:
    """As with a table's columns, the case of a field's name does not matter."""
    return [path if path in fields or column_name(path) not in fields else column_name(path) for path in paths]


def _with_details_near(record: Fields, path: str) -> Fields:
    """The id, author and date of a post lie beside its text, or on the way to it. The nearest count."""
    steps = path.split(".")[:-1]
    if not steps or not isinstance(record.get(steps[0]), dict):
        return record
    fields = dict(record)
    inner = record
    for step in steps:
        if not isinstance(inner.get(step), dict):
            break
        inner = inner[step]
        fields |= inner
    fields[steps[0]] = record[steps[0]]  # so that the path still leads to the text
    return fields


@lru_cache(256)
def _find_aliases(keys: tuple[str, ...], is_text_named: bool) -> Aliases:
    """Such as `text` for Tweet. A record in the plain form, with a field `text`, takes its id only from `id`."""
    by_name = {column_name(key): key for key in keys} | {key: key for key in keys}
    if is_text_named or "text" not in by_name:
        id_name = id_column(by_name)
        if id_name:
            by_name["id"] = by_name[id_name]
        found = [by_name[name] for name in TEXT_COLUMNS if name in by_name]
        if len(found) == 1:
            by_name["text"] = found[0]
    return {name: key for name, key in by_name.items() if name != key}
