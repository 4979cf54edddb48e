"""CSV that is safe to open in a spreadsheet, and the way back to the exact texts."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

# A spreadsheet set to semicolons or tabs ignores our quotes, so for it a cell also starts after those and on each line.
_CELL_START = r"(?:\A|(?<=[;\t\r\n]))"
_PADDING = r"""(?:['"\x00\u200b-\u200f\u2060\ufeff]|[^\S\t\r\n])*+"""
_SIGN = r"[=+\-@\uff1d\uff0b\uff0d\uff20\ufe66\ufe62\ufe63\ufe6b\u2212]"
_FORMULA = re.compile(rf"\A(?='*+[\t\r\n])|{_CELL_START}(?={_PADDING}{_SIGN})")
_GUARD = re.compile(f"(?:{_FORMULA.pattern})'")

# Only the last title is quoted, which no other writer does. So the apostrophes of other tables are left alone.
OWN_HEADER = re.compile(r'\ufeff[^"]*"[\w.]+"\r\n')


class TableWriter:
    """Columns are plain names. Numbers stay numbers, None is an empty cell, and anything else is text."""

    def __init__(self, stream: BinaryIO, columns: Sequence[str], delimiter: str = ",") -> None:
        self._stream = stream
        self._delimiter = delimiter
        titles = delimiter.join([*columns[:-1], f'"{columns[-1]}"'])
        stream.write(f"{titles}\r\n".encode("utf-8-sig"))

    def write(self, rows: Iterable[Sequence[object]]) -> None:
        line = io.StringIO()
        writer = csv.writer(line, delimiter=self._delimiter, quoting=csv.QUOTE_NONNUMERIC)
        for row in rows:
            writer.writerow(map(_guarded, row))
            self._stream.write(line.getvalue().encode(errors="replace"))
            line.seek(0)
            line.truncate()


def _guarded(value: object) -> object:
    return value if value is None or isinstance(value, int | float) else _FORMULA.sub("'", str(value))


def unguarded(cell: str) -> str:
    return _GUARD.sub("", cell) if "'" in cell else cell
