"""What all tables share: which row is the header, and what its columns mean."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from hatesift_files.errors import HatesiftError
from hatesift_files.names import ID_COLUMNS, TEXT_COLUMNS, column_name, id_column, listed, mention_title
from hatesift_files.paths import split_paths, text_at

HEADER_WITHIN = 20

_TEXT_WITHIN_COLUMNS = 4096
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d\d")
_WHOLE_AS_FLOAT = re.compile(r"(-?\d{1,16})\.0")

log = logging.getLogger(__name__)


class NoHeaderError(HatesiftError):
    def __init__(self, text_column: str | None, rows: Iterable[Sequence[str]]) -> None:
        """`rows` are the first of the file. The first of the widest is most likely its header."""
        titles = max(([cell.strip() for cell in row if cell.strip()] for row in rows), key=len, default=[])
        wanted = f"is called {column_name(text_column)}" if text_column else "has a usual name for a text"
        found = f" The columns are {listed(titles, most=30)}." if len(titles) > 1 else ""
        super().__init__(f"no column {wanted}.{found} Name the text's column with --text-column.")


class Header:
    """`columns` are in lower_snake_case, with the text's called `text` and the id's `id`."""

    def __init__(self, titles: Sequence[str], text_column: str | None) -> None:
        names = [column_name(title) for title in titles]
        columns = _numbered(names)
        id_name = id_column(names) or "id"
        if names.count(id_name) > 1:
            raise HatesiftError(f"several columns are called {id_name}. Rename all but the post's own.")
        renamed = {id_name: "id"}
        text = _only_text_column(columns, names, text_column)
        if text is not None:
            renamed |= {"text": "other_text", text: "text"}
            if not text_column:
                mention_title(text, columns)
        self.columns = [renamed.get(column, column) for column in columns]

        # The text may instead be several columns together, or lie inside one.
        self._text_paths = [] if text is not None else _paths_into(self.columns, text_column)
        if text is None and not self._text_paths:
            raise NoHeaderError(text_column, [titles])
        first = self._text_paths[0] if self._text_paths else "text"
        self.text_index = self.columns.index(first if first in self.columns else first.partition(".")[0])

        self._titles = list(titles)
        self._id_columns = [name for name in self.columns if name in ("id", "author", "reply_to") or name[-3:] == "_id"]
        self._warned: set[str] = set()

    def is_repeated(self, cells: list[str]) -> bool:
        """Files that were joined end to end repeat their header, the later ones with a byte order mark."""
        titles = self._titles
        return len(titles) > 1 and cells[-1] == titles[-1] and [cells[0].strip('\ufeff"'), *cells[1:]] == titles

    def fill_text(self, fields: dict[str, Any]) -> None:
        """An empty cell is an empty text."""
        if self._text_paths:
            fields["text"] = text_at(fields, self._text_paths) or ""
        elif fields["text"] is None:
            fields["text"] = ""

    def mend_ids(self, fields: dict[str, Any]) -> None:
        """A spreadsheet turns a long id into 1.23E+18, which other posts and authors then share."""
        for name in self._id_columns:
            if name not in fields:
                continue
            if _ROUNDED.fullmatch(str(fields[name])):
                if name not in self._warned:
                    self._warned.add(name)
                    log.warning("Values of %s such as %s have lost digits and are left out.", name, fields[name])
                del fields[name]
            else:
                fields[name] = without_decimal(fields[name])


def without_decimal(cell: object) -> object:
    """pandas writes the id 101 as 101.0 if its column has a gap."""
    whole = _WHOLE_AS_FLOAT.fullmatch(cell) if isinstance(cell, str) else None
    return whole[1] if whole else cell


def find_header(rows: Iterable[Sequence[str]], text_column: str | None) -> int | None:
    """The index of the first row that names a text column."""
    widest = 0
    lone_word = None  # the index of a row that names the text and nothing else
    for index, cells in enumerate(rows):
        names = [column_name(cell) for cell in cells[:_TEXT_WITHIN_COLUMNS]]
        found = {*names, *_numbered(names)} & _wanted(text_column)
        width = sum(map(bool, names))
        if lone_word is not None and width:
            # The lone word was a title, such as "Comment", if a fuller header follows.
            return index if found and is_full_header(cells, text_column) else lone_word
        # Under a row that is as wide, this is a data row that happens to say "post" or "comment".
        if found and (text_column or "text" in found or widest < max(width, 2) or is_full_header(cells)):
            if width > 1:
                return index
            lone_word = index
        widest = max(widest, width)
    return lone_word


def is_full_header(cells: Sequence[str], text_column: str | None = None) -> bool:
    """Whether the cells name both a text and an id or a label, which no post does."""
    names = set(map(column_name, cells))
    return not names.isdisjoint(_wanted(text_column)) and not names.isdisjoint((*ID_COLUMNS, "label"))


def _wanted(text_column: str | None) -> set[str]:
    """The titles that mark a header."""
    if not text_column:
        return set(TEXT_COLUMNS)
    first = split_paths(text_column)[0]
    return set(map(column_name, (text_column, first, first.partition(".")[0])))


def _only_text_column(columns: list[str], names: list[str], text_column: str | None) -> str | None:
    wanted = (column_name(text_column),) if text_column else TEXT_COLUMNS
    found = [column for column, name in zip(columns, names, strict=True) if column in wanted or name in wanted]
    if "text" in found:
        return "text"
    if len(found) > 1:
        raise HatesiftError(
            f"{' and '.join(found[:5])} could each hold the text. "
            "Name one with --text-column, or several with commas between."
        )
    return found[0] if found else None


def _paths_into(columns: list[str], text_column: str | None) -> list[str]:
    """Nothing unless every path starts at a column."""
    paths = []
    for path in split_paths(text_column) if text_column else []:
        start, dot, rest = path.partition(".")
        if column_name(path) in columns:
            paths.append(column_name(path))
        elif column_name(start) in columns:
            paths.append(column_name(start) + dot + rest)
        else:
            return []
    return paths


def _numbered(names: list[str]) -> list[str]:
    """Two columns called `label` become `label_1` and `label_2`, so that neither is silently taken for it."""
    total = Counter(names)
    seen: Counter[str] = Counter()
    columns = []
    for name in names:
        seen[name] += 1
        columns.append(f"{name}_{seen[name]}" if name and total[name] > 1 else name)
    return columns
