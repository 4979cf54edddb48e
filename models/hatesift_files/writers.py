"""Tables in each format that Hatesift writes. A text stays a text in all of them."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import Any, BinaryIO

from hatesift_files.errors import HatesiftError
from hatesift_files.spreadsheet import TableWriter

Columns = Mapping[str, type[str] | type[float]]
Rows = Sequence[Sequence[object]]
WriteRows = Callable[[Rows], None]
OpenTable = Callable[[BinaryIO, Columns], AbstractContextManager[WriteRows]]

_ROW_GROUP_BYTES = 16 << 20
_ROW_GROUP_BATCHES = 256
_SHEET_ROWS = 1 << 20  # Excel's limits
_CELL_UNITS = 32_767
# What XML cannot hold or would change, and an underscore that would be read as the start of such an escape.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")

log = logging.getLogger(__name__)


@contextmanager
def delimited(stream: BinaryIO, columns: Columns, delimiter: str) -> Iterator[WriteRows]:
    yield TableWriter(stream, list(columns), delimiter).write


@contextmanager
def parquet(stream: BinaryIO, columns: Columns) -> Iterator[WriteRows]:
    """The rows so far make a whole file, also when the run breaks off."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema({name: pa.float64() if kind is float else pa.string() for name, kind in columns.items()})
    waiting: list[Any] = []

    def write(rows: Rows) -> None:
        records = [dict(zip(columns, map(_plain, row, columns.values()), strict=True)) for row in rows]
        waiting.append(pa.RecordBatch.from_pylist(records, schema))
        if sum(batch.nbytes for batch in waiting) >= _ROW_GROUP_BYTES or len(waiting) >= _ROW_GROUP_BATCHES:
            flush()

    def flush() -> None:
        writer.write_table(pa.Table.from_batches(waiting, schema))
        waiting.clear()

    with closing(pq.ParquetWriter(stream, schema)) as writer:
        try:
            yield write
        finally:
            flush()


@contextmanager
def workbook(stream: BinaryIO, columns: Columns) -> Iterator[WriteRows]:
    """The rows so far make a whole file, also when the run breaks off."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("posts")
    written = 0

    def cell(value: float | str | None) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, _cell_text(value, written))
        text.data_type = "s"  # or else one that starts with = would be a formula
        return text

    def append(values: Sequence[float | str | None]) -> None:
        nonlocal written
        written += 1
        if written > _SHEET_ROWS:
            raise HatesiftError(f"A sheet holds {_SHEET_ROWS:,} rows, and the rest are left out. Use .parquet or .csv.")
        sheet.append([cell(value) for value in values])

    def write(rows: Rows) -> None:
        for row in rows:
            append(list(map(_plain, row, columns.values())))

    append(list(columns))
    try:
        yield write
    finally:
        book.save(stream)


TABLES: dict[str, OpenTable] = {
    ".csv": partial(delimited, delimiter=","),
    ".tsv": partial(delimited, delimiter="\t"),
    ".xlsx": workbook,
    ".parquet": parquet,
    ".pq": parquet,
}


def _plain(value: Any, kind: type[str] | type[float]) -> float | str | None:
    return None if value is None else kind(value)


def _cell_text(text: str, row: int) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    units = escaped.encode("utf-16-le")  # Excel counts an emoji as two
    if len(units) <= 2 * _CELL_UNITS:
        return escaped
    log.warning("Row %d has a text of more than the %d characters that a cell holds, so it is cut.", row, _CELL_UNITS)
    return units[: 2 * _CELL_UNITS].decode("utf-16-le", "ignore")
