"""CSV and TSV as people and spreadsheets save them."""

import csv
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from hatesift_files.errors import HatesiftError
from hatesift_files.records import MAX_RECORD_BYTES, BadRow, Row
from hatesift_files.spreadsheet import OWN_HEADER, unguarded
from hatesift_files.streams import NAME_ENCODING, checked_bytes
from hatesift_files.tables import HEADER_WITHIN, Header, NoHeaderError, find_header, is_full_header

_SEPARATORS = ",;\t|"
_ONE_COLUMN = "\x1f"  # a separator that never occurs, so that commas stay in the text
_MAX_HEADER_CHARACTERS = 1 << 16
_MAX_REREAD_LINES = 200_000

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


def read_delimited(lines: Iterator[str], text_column: str | None) -> Iterator[Row | BadRow]:
    head = list(islice(lines, HEADER_WITHIN))
    if not "".join(head).strip("\ufeff \t\r\n") and not any(map(str.strip, lines)):
        return
    end, separator, header = _find_header(head, text_column)
    if checked_bytes("".join(header.columns))[1]:
        raise HatesiftError(f"its header is not UTF-8. {NAME_ENCODING}.")
    columns, width, is_own = header.columns, len(header.columns), OWN_HEADER.fullmatch(head[0])
    for line, cells, record in _records(chain(head[end:], lines), end + 1, separator, width):
        raw, fault = checked_bytes(record.rstrip("\r\n"))
        if fault:
            yield BadRow(line, fault, raw)
        elif cells is None:
            yield BadRow(line, "a quoted cell is not closed, or has a stray quote in it", raw)
        elif not any(map(str.strip, cells)):
            continue
        elif len(cells) <= header.text_index or any(map(str.strip, cells[width:])):
            yield BadRow(line, f"the row has {len(cells)} cells and the header {width}", raw)
        elif is_own:
            yield Row(line, dict(zip(columns, map(unguarded, cells), strict=False)), raw)
        elif not header.is_repeated(cells):
            fields = dict(zip(columns, cells, strict=False))
            if "+" in record:
                header.drop_rounded_ids(fields)
            yield Row(line, fields, raw)


def is_header(line: str) -> bool:
    return any(is_full_header(cells) for separator in _SEPARATORS for cells, _ in _first_rows([line], separator))


def _find_header(head: list[str], text_column: str | None) -> tuple[int, str, Header]:
    """How many lines there are up to the header's end, the separator, and the header."""
    readings = []
    for separator in _SEPARATORS:
        rows = _first_rows(head, separator)
        index = find_header((cells for cells, _ in rows), text_column)
        if index is not None:
            readings.append((*rows[index], separator))
    if not readings:
        raise NoHeaderError(text_column)
    titles, end, separator = min(readings, key=lambda reading: (reading[1], -len(reading[0])))
    if len(titles) == 1:  # under another separator, the lone word may be a title above the header
        below = (reading for reading in readings if not "".join(head[end : reading[1] - 1]).strip())
        titles, end, separator = max(below, key=lambda reading: len(reading[0]))
    return end, separator if len(titles) > 1 else _ONE_COLUMN, Header(titles, text_column)


def _first_rows(head: list[str], separator: str) -> list[tuple[list[str], int]]:
    """Each row's cells and its last line's number."""
    lines = (line[:_MAX_HEADER_CHARACTERS].removeprefix("\ufeff") or "\n" for line in head)
    records = list(_records(lines, 1, separator, 0))
    ends = [*(number - 1 for number, _, _ in records[1:]), len(head)]
    return [(cells or [], end) for (_, cells, _), end in zip(records, ends, strict=True)]


def _records(
    lines: Iterator[str], number: int, separator: str, width: int
) -> Iterator[tuple[int, list[str] | None, str]]:
    """Line number, cells and text. A stray quote spoils only its own line: the lines it swallowed are read again."""
    ahead, taken = deque[str](), list[str]()
    size = reread = 0

    def next_line() -> str | None:
        nonlocal size
        line = None if size > MAX_RECORD_BYTES else ahead.popleft() if ahead else next(lines, None)
        if line:
            taken.append(line)
            size += len(line)
        return line

    def parser() -> Iterator[list[str]]:
        return csv.reader(iter(next_line, None), delimiter=separator, strict=True, skipinitialspace=True)

    rows = parser()
    while True:
        taken.clear()
        size = 0
        try:
            cells = next(rows, None)
        except csv.Error:
            cells, rows = None, parser()
        if not taken:
            return
        if cells is None or (
            len(taken) > 1 and all(_unquoted(line, separator, width) for line in taken if line.strip())
        ):
            if reread > _MAX_REREAD_LINES + 10 * number:  # or the time would grow with the square of the size
                raise HatesiftError(f"too many quoted cells are never closed, up to line {number}.")
            reread += len(taken)
            ahead.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells = _unquoted(taken[0], separator, width)
        yield number, cells, "".join(taken)
        number += len(taken)


def _unquoted(line: str, separator: str, width: int) -> list[str] | None:
    """Many TSV files use no quoting at all: a quote at the start of a tweet is then just text."""
    return line.rstrip("\r\n").split("\t") if separator == "\t" and line.count("\t") == width - 1 else None
