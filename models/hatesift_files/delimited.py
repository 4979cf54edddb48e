"""CSV and TSV as people and spreadsheets save them."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from hatesift_files.cells import CellReader
from hatesift_files.errors import HatesiftError
from hatesift_files.records import BadRow, Row
from hatesift_files.spreadsheet import OWN_HEADER, unguarded
from hatesift_files.streams import NAME_ENCODING, checked_bytes
from hatesift_files.tables import HEADER_WITHIN, Header, NoHeaderError, find_header, is_full_header

_SEPARATORS = ",;\t|"
_ONE_COLUMN = "\x1f"  # a separator that never occurs, so that commas stay in the text
_MAX_HEADER_CHARACTERS = 1 << 16


class _FirstRow(NamedTuple):
    """A row near the top of the file, as one separator divides it."""

    cells: list[str]
    last_line: int
    separator: str


def read_delimited(lines: Iterator[str], text_column: str | None) -> Iterator[Row | BadRow]:
    head = list(islice(lines, HEADER_WITHIN))
    if not "".join(head).strip("\ufeff \t\r\n") and not any(map(str.strip, lines)):
        return
    titles = _find_titles(head, text_column)
    _, fault = checked_bytes("".join(titles.cells))
    if fault:
        raise HatesiftError(f"its header is not UTF-8. {NAME_ENCODING}.")
    header = Header(titles.cells, text_column)
    width = len(header.columns)
    is_own_table = OWN_HEADER.fullmatch(head[0])
    reader = CellReader(chain(head[titles.last_line :], lines), titles.separator if width > 1 else _ONE_COLUMN, width)

    for line, cells, text in reader.rows(titles.last_line + 1):
        raw, fault = checked_bytes(text.rstrip("\r\n"))
        if fault:
            yield BadRow(line, fault, raw)
        elif cells is None:
            yield BadRow(line, "a quoted cell is not closed, or has a stray quote in it", raw)
        elif not any(map(str.strip, cells)):
            continue
        elif len(cells) <= header.text_index or any(map(str.strip, cells[width:])):
            yield BadRow(line, f"the row has {len(cells)} cells and the header {width}", raw)
        elif is_own_table or not header.is_repeated(cells):
            fields = dict(zip(header.columns, map(unguarded, cells) if is_own_table else cells, strict=False))
            header.fill_text(fields)
            if not is_own_table and ("+" in text or ".0" in text):
                header.mend_ids(fields)
            yield Row(line, fields, raw)


def is_header(line: str) -> bool:
    return any(is_full_header(row.cells) for separator in _SEPARATORS for row in _first_rows([line], separator))


def _find_titles(head: list[str], text_column: str | None) -> _FirstRow:
    """The earliest header that any separator gives, and of those the widest."""
    tables = [_first_rows(head, separator) for separator in _SEPARATORS]
    headers = []
    for rows in tables:
        index = find_header((row.cells for row in rows), text_column)
        if index is not None:
            headers.append(rows[index])
    if not headers:
        raise NoHeaderError(text_column, _most_regular(tables))
    first = min(headers, key=lambda row: (row.last_line, -len(row.cells)))
    if len(first.cells) > 1:
        return first
    # Under another separator, the lone word may be a title just above the header.
    just_below = [row for row in headers if not "".join(head[first.last_line : row.last_line - 1]).strip()]
    return max(just_below, key=lambda row: len(row.cells))


def _most_regular(tables: list[list[_FirstRow]]) -> list[list[str]]:
    """The cells under the separator that divides the most rows."""
    rows = max(tables, key=lambda rows: sum(len(row.cells) > 1 for row in rows))
    return [row.cells for row in rows]


def _first_rows(head: list[str], separator: str) -> list[_FirstRow]:
    lines = (line[:_MAX_HEADER_CHARACTERS].removeprefix("\ufeff") or "\n" for line in head)
    rows = list(CellReader(lines, separator).rows(1))
    last_lines = [*(row.line - 1 for row in rows[1:]), len(head)]
    return [_FirstRow(row.cells or [], last, separator) for row, last in zip(rows, last_lines, strict=True)]
