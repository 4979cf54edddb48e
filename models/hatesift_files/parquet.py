"""Parquet, a batch at a time, with values as JSON would give them."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hatesift_files.packed import check_unpacked_size, damage_as_error, file_size
from hatesift_files.records import MAX_RECORD_BYTES, TOO_LARGE, BadRow, Row
from hatesift_files.streams import BUFFER_BYTES
from hatesift_files.tables import Header

_BATCH_ROWS = 256


def read_parquet(stream: BinaryIO, text_column: str | None) -> Iterator[Row | BadRow]:
    with damage_as_error("Parquet"):
        file = pq.ParquetFile(stream, buffer_size=BUFFER_BYTES, pre_buffer=False)
        unpacked = _unpacked_size(file.metadata)
        check_unpacked_size(stream, unpacked)
        names = file.schema_arrow.names
        inner = text_column.split(".") if text_column and text_column not in names else []
        is_nested = len(inner) > 1 and inner[0] in names
        header, line = Header([*names, ".".join(inner)] if is_nested else names, text_column), 0
        # One huge value may be stored once and used by every row, so a tightly packed file gets smaller batches.
        rows = min(_BATCH_ROWS, 1 + _BATCH_ROWS * file_size(stream) // (unpacked + 1))
        for batch in file.iter_batches(rows, use_threads=False):
            columns = [*batch.columns, pc.struct_field(batch[inner[0]], inner[1:])] if is_nested else batch.columns
            for values in zip(*map(_values, columns), strict=True):
                line += 1
                if values.count(None) == len(values):
                    continue
                fields = dict(zip(header.columns, values, strict=True))
                if fields["text"] is None:  # as in other tables, an empty cell is an empty text
                    fields["text"] = ""
                raw = orjson.dumps(fields, default=_as_text, option=orjson.OPT_NON_STR_KEYS)
                if len(raw) > MAX_RECORD_BYTES:
                    yield BadRow(line, TOO_LARGE, raw)
                else:
                    fields = orjson.loads(raw)
                    header.drop_rounded_ids(fields)
                    yield Row(line, fields, raw)


def _unpacked_size(metadata: Any) -> int:
    """Each value counts as a byte too, because a run of equal values takes almost none."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(index) for group in groups for index in range(group.num_columns))
    return sum(chunk.total_uncompressed_size + chunk.num_values for chunk in chunks)


def _values(column: Any) -> Any:
    if pa.types.is_timestamp(column.type):  # Python's times stop at microseconds
        column = column.cast(pa.timestamp("us", column.type.tz and "UTC"), safe=False)
    return column.to_pylist(maps_as_pydicts="strict") if pa.types.is_nested(column.type) else column.to_pylist()


def _as_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
