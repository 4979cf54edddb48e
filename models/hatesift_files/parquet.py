"""Parquet, a batch at a time, with values as JSON would give them."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from hatesift_files.compression import BUFFER_BYTES
from hatesift_files.packed import check_unpacked_size, damage_as_error, file_size
from hatesift_files.records import MAX_RECORD_BYTES, TOO_LARGE, BadRow, Row, encode_object
from hatesift_files.tables import Header

_BATCH_ROWS = 256


def read_parquet(stream: BinaryIO, text_column: str | None) -> Iterator[Row | BadRow]:
    with damage_as_error("Parquet"):
        file = pq.ParquetFile(stream, buffer_size=BUFFER_BYTES, pre_buffer=False)
        unpacked = _unpacked_size(file.metadata)
        check_unpacked_size(stream, unpacked)
        header = Header(file.schema_arrow.names, text_column)
        # One huge value may be stored once and used by every row, so a tightly packed file gets smaller batches.
        batch_rows = min(_BATCH_ROWS, 1 + _BATCH_ROWS * file_size(stream) // (unpacked + 1))
        batches = file.iter_batches(batch_rows, use_threads=False)
        rows = (row for batch in batches for row in zip(*map(_values, batch.columns), strict=True))
        for line, values in enumerate(rows, 1):
            if values.count(None) == len(values):
                continue
            raw = encode_object(dict(zip(header.columns, values, strict=True)))
            if len(raw) > MAX_RECORD_BYTES:
                yield BadRow(line, TOO_LARGE, raw)
            else:
                fields = orjson.loads(raw)
                header.fill_text(fields)
                header.mend_ids(fields)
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
