"""The lines of a table as cells. A stray quote or an oversize cell costs only its own row."""

import csv
from collections import deque
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from itertools import chain
from typing import NamedTuple

from hatesift_files.errors import HatesiftError
from hatesift_files.records import MAX_RECORD_BYTES
from hatesift_files.streams import KEEP_BYTES

_MAX_ROW_CHARACTERS = MAX_RECORD_BYTES + 2  # with its line end
_MAX_REREAD_LINES = 200_000
_MAX_SKIPPED_BYTES = 32 << 20
_LINE_ENDS = ("\r", "\n")

# The size of a row is checked here, so the parser's own limit must never be met first.
csv.field_size_limit(max(csv.field_size_limit(), 3 * MAX_RECORD_BYTES))


class TableRow(NamedTuple):
    line: int
    cells: list[str] | None  # None if they cannot be told apart
    text: str


class CellReader:
    """A quote that is never closed swallows the lines after it. Those are then read again."""

    def __init__(self, lines: Iterator[str], separator: str, width: int = 0) -> None:
        self._lines = lines
        self._separator = separator
        self._width = width
        self._to_reread: deque[str] = deque()
        self._reread_count = 0
        self._taken: list[str] = []  # the lines of the present row
        self._taken_size = 0

    def rows(self, number: int) -> Iterator[TableRow]:
        """`number` is that of the first line."""
        parser = self._parser(iter(self._feed, None))
        taken = self._taken
        while True:
            taken.clear()
            self._taken_size = 0
            try:
                cells = next(parser, None)
            except csv.Error:
                cells = None
                parser = self._parser(iter(self._feed, None))
            if not taken:
                return
            skipped = 0
            if len(taken) > 1 and all(self._unquoted(line) for line in taken if line.strip()):
                cells = self._first_line_alone(number)
            elif cells is None:
                skipped = self._skip_oversize_row() if self._taken_size > _MAX_ROW_CHARACTERS else 0
                cells = None if skipped else self._first_line_alone(number)
            yield TableRow(number, cells, "".join(taken))
            number += len(taken) + skipped

    def _parser(self, lines: Iterator[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._separator, strict=True, skipinitialspace=True)

    def _next_line(self) -> str | None:
        return self._to_reread.popleft() if self._to_reread else next(self._lines, None)

    def _feed(self) -> str | None:
        """The parser's next line. It gets none once its row is too large."""
        line = self._next_line() if self._taken_size <= _MAX_ROW_CHARACTERS else None
        if line:
            self._taken.append(line)
            self._taken_size += len(line)
        return line

    def _first_line_alone(self, number: int) -> list[str] | None:
        # Without this limit, the time could grow with the square of the file's size.
        if self._reread_count > _MAX_REREAD_LINES + 10 * number:
            raise HatesiftError(f"too many quoted cells are never closed, up to line {number}.")
        self._reread_count += len(self._taken)
        self._to_reread.extendleft(reversed(self._taken[1:]))
        del self._taken[1:]
        return self._unquoted(self._taken[0])

    def _unquoted(self, line: str) -> list[str] | None:
        """Many TSV files use no quoting at all: a quote at the start of a tweet is then just text."""
        if self._separator == "\t" and line.count("\t") == self._width - 1:
            return line.rstrip("\r\n").split("\t")
        return None

    def _skip_oversize_row(self) -> int:
        """Goes on to the end of a quoted cell that is too large, and gives the number of lines that were skipped.

        If the cell is not closed as it should be, its quote was a stray one. Nothing is skipped then.
        """
        passed = bytearray()
        count = 0
        is_open = self._taken[-1].endswith(_LINE_ENDS)  # a line that was cut may have lost the closing quote
        while is_open and len(passed) < _MAX_SKIPPED_BYTES and (line := self._next_line()):
            count += 1
            passed += (line if line.endswith(_LINE_ENDS) else f"{line}\n").encode("utf-8", KEEP_BYTES)
            if '"' in line:
                if self._is_whole_row(f'"{line}'):
                    return count
                is_open = self._is_whole_row(f'"{line}', '"')
        if passed:
            again = TextIOWrapper(BytesIO(passed), "utf-8", KEEP_BYTES, newline="")
            self._lines = chain(again, self._to_reread, self._lines)
            self._to_reread = deque()
        return 0

    def _is_whole_row(self, *lines: str) -> bool:
        try:
            next(self._parser(iter(lines)))
        except csv.Error:
            return False
        return True
