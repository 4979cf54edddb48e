"""What the start of a JSON file holds: every path that leads to a text, and how often it does."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hatesift_files.names import column_name, is_id_name, is_text_name
from hatesift_files.paths import EVERY, as_text
from hatesift_files.pieces import Steps

# Whether the caller can read a record as it is, as it can a feed's payload.
IsKnown = Callable[[dict[str, Any]], bool]

_MAX_PATHS = 500
_MAX_PATH_CHARACTERS = 1000
_MAX_DEPTH = 64


@dataclass
class Find:
    """What lies at one path."""

    is_post: bool  # a text under a usual name, or a record that the caller knows
    holder: Steps  # the object that has the text
    has_id: bool = False  # whether the nearest list's entry has an id, on the way to the text
    times: int = 0
    spaces: int = 0  # many of them tell prose from names and links
    records: int = 0  # how many of the file's own records have it
    last_record: int = -1


class Survey:
    def __init__(self, is_known: IsKnown) -> None:
        self.finds: dict[Steps, Find] = {}
        self.entries: Counter[Steps] = Counter()  # how many entries the lists at each path have
        self.records = 0
        self.has_posts = False
        self._keys: set[str] = set()
        self._is_known = is_known

    def has_key(self, key: str) -> bool:
        """Whether some text was found under this key."""
        return column_name(key) in self._keys

    def add(self, place: Steps, value: object) -> None:
        if not place:
            self.records += 1
        self._visit(place, value, has_id=False)

    def _visit(self, path: Steps, value: object, has_id: bool) -> None:
        if len(path) > _MAX_DEPTH or sum(map(len, path)) > _MAX_PATH_CHARACTERS:
            return
        is_entry = path[-1:] == (EVERY,)
        if is_entry and len(self.entries) < _MAX_PATHS:
            self.entries[path] += 1
        if isinstance(value, dict):
            has_id = has_id or any(map(is_id_name, value))
            if is_entry and self._is_known(value):
                self._note(path, Find(is_post=True, holder=path), has_id=True, text="")
            for key, inner in value.items():
                self._visit((*path, key), inner, has_id)
            return
        is_usual = bool(path) and is_text_name(path[-1])
        text = as_text(value) if is_usual or isinstance(value, str) else None
        if text is not None and path:
            self._note(path, Find(is_post=is_usual, holder=path[:-1]), has_id, text)
        elif isinstance(value, list):
            for entry in value:
                self._visit((*path, EVERY), entry, has_id=False)

    def _note(self, path: Steps, first: Find, has_id: bool, text: str) -> None:
        if path not in self.finds:
            # Room is kept for posts, in case they come after an object with very many keys.
            if len(self.finds) >= (2 * _MAX_PATHS if first.is_post else _MAX_PATHS):
                return
            self.finds[path] = first
            self.has_posts |= first.is_post
            self._keys.add(column_name(path[-1]))
        find = self.finds[path]
        find.has_id |= has_id
        find.times += 1
        find.spaces += text.count(" ")
        if find.last_record != self.records:
            find.last_record = self.records
            find.records += 1
