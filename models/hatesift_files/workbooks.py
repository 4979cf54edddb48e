"""An Excel workbook's one sheet of posts, with each cell as text."""

import copy
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, time
from itertools import islice
from typing import Any, BinaryIO

import openpyxl
import orjson
from openpyxl.utils.escape import unescape

from hatesift_files.errors import HatesiftError
from hatesift_files.packed import check_unpacked_size, damage_as_error
from hatesift_files.records import MAX_RECORD_BYTES, TOO_LARGE, BadRow, Row
from hatesift_files.tables import HEADER_WITHIN, Header, NoHeaderError, find_header

_MAX_ROWS = 1 << 20  # Excel's own limit
_MAX_UNPACKED_BYTES = 1 << 30  # all of a workbook's texts are in memory at once
_PADDED = re.compile("0{2,}")

log = logging.getLogger(__name__)


def read_workbook(stream: BinaryIO, text_column: str | None) -> Iterator[Row | BadRow]:
    with damage_as_error("an xlsx workbook"):
        _check_archive(stream)
        sheet, index, header = _find_sheet(_load(stream, results=False), text_column)
        area = {"min_row": index + 2, "max_col": len(header.columns)}
        results = _Results(stream, sheet.title, area)
        for line, row in enumerate(sheet.iter_rows(**area), index + 2):
            if line > _MAX_ROWS:
                raise HatesiftError(f"a sheet may have {_MAX_ROWS:,} rows.")
            if line % 64 == 0:  # openpyxl makes up every cell that the file leaves out
                check_unpacked_size(stream, line * len(row))
            if all(cell.value is None for cell in row):
                continue
            cells = [_text(results.of(cell) if cell.data_type == "f" else cell) for cell in row]
            if not any(map(str.strip, cells)) or header.is_repeated(cells):
                continue
            fields = dict(zip(header.columns, cells, strict=True))
            raw = orjson.dumps(fields)
            if len(raw) > MAX_RECORD_BYTES:
                yield BadRow(line, TOO_LARGE, raw)
            elif row[header.text_index].data_type == "e":
                yield BadRow(line, "the text's cell holds a spreadsheet error", raw)
            else:
                header.fill_text(fields)
                header.mend_ids(fields)
                yield Row(line, fields, raw)


def _check_archive(stream: BinaryIO) -> None:
    """openpyxl unpacks some parts whole and expands their entities, so the stated sizes must be true and final."""
    with zipfile.ZipFile(stream) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
        check_unpacked_size(stream, unpacked)
        if unpacked > _MAX_UNPACKED_BYTES:
            raise HatesiftError("a workbook may unpack to 1 GiB. Save it as CSV, which can be of any size.")
        for part in archive.infolist():
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile
            longer = copy.copy(part)
            longer.file_size += 1
            with archive.open(longer) as content:
                is_xml = part.filename.endswith((".xml", ".rels"))
                while chunk := content.read(1 << 20):
                    if content.tell() > part.file_size or (is_xml and b"<!ENTITY" in chunk):
                        raise zipfile.BadZipFile


def _load(stream: BinaryIO, results: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about styles and features that only matter when saving
        workbook = openpyxl.load_workbook(stream, read_only=True, data_only=results, keep_links=False)
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    return workbook


def _find_sheet(workbook: Any, text_column: str | None) -> tuple[Any, int, Header]:
    tables = []
    others = []
    other_rows = []
    for sheet in workbook.worksheets:
        head = [[_text(cell) for cell in row] for row in islice(sheet.iter_rows(), HEADER_WITHIN)]
        index = find_header(head, text_column)
        if index is not None and sheet.sheet_state == "visible":
            width = max(column for column, title in enumerate(head[index], 1) if title)
            tables.append((sheet, index, Header(head[index][:width], text_column)))
        elif any(map(any, head)):
            others.append(sheet.title)
            other_rows += head
    if not tables:
        raise NoHeaderError(text_column, other_rows)
    if len(tables) > 1:
        names = " and ".join(repr(sheet.title) for sheet, _, _ in tables)
        raise HatesiftError(f"the sheets {names} each hold posts. Hide all but one, or save each as its own file.")
    if others:
        log.warning("Only the sheet %r is read, not %s.", tables[0][0].title, ", ".join(map(repr, others)))
    return tables[0]


class _Results:
    """What formulas came to. openpyxl gives either those or the formulas, so this is a second pass, begun on need."""

    def __init__(self, stream: BinaryIO, title: str, area: dict[str, int]) -> None:
        def rows() -> Iterator[tuple[int, Any]]:
            yield from enumerate(_load(stream, results=True)[title].iter_rows(**area), area["min_row"])

        self._rows = rows()
        self._line = 0
        self._row: list[Any] = []

    def of(self, cell: Any) -> Any:
        """A formula without a result is a text that began with `=`, and is kept as typed."""
        while self._line < cell.row:
            self._line, self._row = next(self._rows)
        result = self._row[cell.column - 1]
        is_missing = result.data_type == "e" or (result.value is None and result.data_type != "str")
        return cell if is_missing and isinstance(cell.value, str) else result


def _unescaped(text: str) -> str:
    """Excel writes a carriage return as _x000D_, and some programs an emoji as two such halves."""
    return str(unescape(text)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _unescaped(value) if "_x" in value else value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bool):
        return str(value).upper()
    number = f"{value:.15g}" if isinstance(value, float) else str(value)  # Excel keeps 15 digits
    return number.zfill(len(cell.number_format)) if _PADDED.fullmatch(cell.number_format) else number
