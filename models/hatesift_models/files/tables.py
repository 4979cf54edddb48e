"""CSV and TSV as people and spreadsheets save them."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice

from hatesift_models.errors import HatesiftError
from hatesift_models.files.records import MAX_RECORD_BYTES, TOO_LARGE, BadRow, Row

TEXT_COLUMNS = ("text", "tweet", "comment", "post", "content", "message", "body", "comment_text", "test_case")
ID_COLUMNS = ("id", "comment_id", "tweet_id", "post_id", "case_id")

_SEPARATORS = ",;\t|"
_ONE_COLUMN = "\x1f"  # a separator that never occurs, so that commas stay in the text
_HEADER_WITHIN = 20

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


def column_name(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.strip().lower())


def read_table(lines: Iterator[bytes], text_column: str | None) -> Iterator[Row | BadRow]:
    head = list(islice(lines, _HEADER_WITHIN))
    if not b"".join(head).strip():
        return
    number, separator, columns = _find_header(head, text_column)
    for cells, raw in _records(deque(head[number:]), lines, separator, len(columns)):
        line, number = number + 1, number + len(raw.splitlines())
        raw = raw.rstrip(b"\r\n")
        if len(raw) > MAX_RECORD_BYTES:
            yield BadRow(line, TOO_LARGE, raw)
        elif raw.decode(errors="replace").encode() != raw:
            yield BadRow(line, "the record is not UTF-8", raw)
        elif cells is None:
            yield BadRow(line, "a quoted cell is not closed, or has a stray quote in it", raw)
        elif not "".join(cells).strip():
            continue
        elif not columns.index("text") < len(cells) <= len(columns):
            yield BadRow(line, f"the row has {len(cells)} cells and the header {len(columns)}", raw)
        else:
            yield Row(line, dict(zip(columns, cells, strict=False)), raw)


def _find_header(head: list[bytes], text_column: str | None) -> tuple[int, str, list[str]]:
    """The first line that names a text column: its number, its separator and its columns."""
    wanted = (column_name(text_column),) if text_column else TEXT_COLUMNS
    titles = [line[:MAX_RECORD_BYTES].decode(errors="replace").rstrip("\r\n") for line in head]
    for number, title in enumerate(titles):
        for separator in sorted(_SEPARATORS, key=title.count, reverse=True):
            columns = [column_name(cell) for cell in _cells(title, separator)]
            found = [column for column in columns if column in wanted]
            # Under a line that is as wide, this is a data row that happens to say "post" or "comment".
            widest = max((sum(map(bool, _cells(above, separator))) for above in titles[:number]), default=0)
            if found and (text_column or "text" in found or widest < max(sum(map(bool, columns)), 2)):
                return number + 1, separator if len(columns) > 1 else _ONE_COLUMN, _rename(columns, found)
    raise HatesiftError(f"no column is called {' or '.join(wanted)}. Name the text's column with --text-column.")


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _rename(columns: list[str], text_columns: list[str]) -> list[str]:
    if len(text_columns) > 1 and text_columns.count("text") != 1:
        raise HatesiftError(f"{' and '.join(text_columns)} could each hold the text. Choose with --text-column.")
    names = {"text": "other_text", "text" if "text" in text_columns else text_columns[0]: "text"}
    names.setdefault(next((name for name in ID_COLUMNS if name in columns), "id"), "id")
    return [names.get(column, column) for column in columns]


def _records(
    ahead: deque[bytes], lines: Iterator[bytes], separator: str, width: int
) -> Iterator[tuple[list[str] | None, bytes]]:
    """Cells and bytes. A stray quote spoils only its own line: the lines it swallowed are read again."""
    taken: list[bytes] = []

    def feed() -> Iterator[str]:
        size = 0
        while size <= MAX_RECORD_BYTES and (line := ahead.popleft() if ahead else next(lines, None)):
            taken.append(line)
            size += len(line)
            yield line.decode(errors="replace")

    while True:
        taken.clear()
        try:
            cells = next(csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True), None)
        except csv.Error:
            cells = None
        if not taken:
            return
        # Many TSV files use no quoting at all: a quote at the start of a tweet is then just text.
        unquoted = [line.decode(errors="replace").rstrip("\r\n").split(separator) for line in taken]
        fits = [separator == "\t" and len(row) == width for row in unquoted]
        if cells is None or (
            len(taken) > 1 and all(fit or row == [""] for fit, row in zip(fits, unquoted, strict=True))
        ):
            ahead.extendleft(reversed(taken[1:]))
            yield unquoted[0] if fits[0] else None, taken[0]
        else:
            yield cells, b"".join(taken)
