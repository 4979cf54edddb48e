"""What all tables share: which row is the header, and what its columns mean."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from hatesift_files.errors import HatesiftError

TEXT_COLUMNS = ("text", "tweet", "comment", "post", "content", "message", "body", "comment_text", "test_case")
ID_COLUMNS = ("id", "comment_id", "tweet_id", "post_id", "case_id")
HEADER_WITHIN = 20

_TEXT_WITHIN_COLUMNS = 4096
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d\d")

log = logging.getLogger(__name__)


class NoHeaderError(HatesiftError):
    def __init__(self, text_column: str | None) -> None:
        names = column_name(text_column) if text_column else " or ".join(TEXT_COLUMNS)
        super().__init__(f"no column is called {names}. Name the text's column with --text-column.")


def column_name(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.replace("\ufeff", "").strip().lower())


def id_column(columns: Sequence[str]) -> str | None:
    return next((name for name in ID_COLUMNS if name in columns), None)


class Header:
    """`columns` are in lower_snake_case, with the text's called `text` and the id's `id`."""

    def __init__(self, titles: Sequence[str], text_column: str | None) -> None:
        names = [column_name(title) for title in titles]
        columns, wanted = _numbered(names), _wanted(text_column)
        found = [column for column, name in zip(columns, names, strict=True) if column in wanted or name in wanted]
        if not found:
            raise NoHeaderError(text_column)
        if len(found) > 1 and "text" not in found:
            raise HatesiftError(f"{' and '.join(found[:5])} could each hold the text. Choose with --text-column.")
        key = id_column(names) or "id"
        if names.count(key) > 1:
            raise HatesiftError(f"several columns are called {key}. Rename all but the post's own.")
        renamed = {key: "id", "text": "other_text", "text" if "text" in found else found[0]: "text"}
        self._titles = list(titles)
        self.columns = [renamed.get(column, column) for column in columns]
        self.text_index = self.columns.index("text")
        self._warned: set[str] = set()

    def is_repeated(self, cells: list[str]) -> bool:
        """Files that were joined end to end repeat their header, the later ones with a byte order mark."""
        titles = self._titles
        return len(titles) > 1 and cells[-1] == titles[-1] and [cells[0].strip('\ufeff"'), *cells[1:]] == titles

    def drop_rounded_ids(self, fields: dict[str, Any]) -> None:
        """A spreadsheet turns a long id into 1.23E+18, which other posts and authors then share."""
        for name in ("id", "author", "reply_to"):
            if name in fields and _ROUNDED.fullmatch(str(fields[name])):
                if name not in self._warned:
                    self._warned.add(name)
                    log.warning("Values of %s such as %s have lost digits and are left out.", name, fields[name])
                del fields[name]


def find_header(rows: Iterable[Sequence[str]], text_column: str | None) -> int | None:
    """The index of the first row that names a text column."""
    wanted, widest, alone = _wanted(text_column), 0, None
    for index, cells in enumerate(rows):
        names = [column_name(cell) for cell in cells[:_TEXT_WITHIN_COLUMNS]]
        found, width = {*names, *_numbered(names)}.intersection(wanted), sum(map(bool, names))
        if alone is not None:
            if width:  # the lone word was a title, such as "Comment", if a fuller header follows
                return index if found and is_full_header(cells, text_column) else alone
        # Under a row that is as wide, this is a data row that happens to say "post" or "comment".
        elif found and (text_column or "text" in found or widest < max(width, 2) or is_full_header(cells)):
            if width > 1:
                return index
            alone = index
        widest = max(widest, width)
    return alone


def is_full_header(cells: Sequence[str], text_column: str | None = None) -> bool:
    """Whether the cells name both a text and an id or a label, which no post does."""
    names = set(map(column_name, cells))
    return not names.isdisjoint(_wanted(text_column)) and not names.isdisjoint((*ID_COLUMNS, "label"))


def _wanted(text_column: str | None) -> tuple[str, ...]:
    return (column_name(text_column),) if text_column else TEXT_COLUMNS


def _numbered(names: list[str]) -> list[str]:
    """Two columns called `label` become `label_1` and `label_2`, so that neither is silently taken for it."""
    total, seen, columns = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        columns.append(f"{name}_{seen[name]}" if name and total[name] > 1 else name)
    return columns
