"""A user's file as plain rows. A record that cannot be read costs only itself."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

from hatesift_files.compression import BUFFER_BYTES, DAMAGE, ENDINGS, is_compressed
from hatesift_files.delimited import is_header, read_delimited
from hatesift_files.errors import HatesiftError
from hatesift_files.extras import require_extra
from hatesift_files.objects import read_objects
from hatesift_files.records import BadRow, Row
from hatesift_files.streams import NAME_ENCODING, TextStream, checked_bytes
from hatesift_files.survey import IsKnown


class Format(StrEnum):
    JSONL = "jsonl"
    JSON = "json"
    CSV = "csv"
    TSV = "tsv"
    TXT = "txt"
    XLSX = "xlsx"
    PARQUET = "parquet"


# An .xls file is often an xlsx workbook by another name. A true one is told by its first bytes.
_OTHER_ENDINGS = {"ndjson": "jsonl", "js": "json", "xlsm": "xlsx", "xls": "xlsx", "pq": "parquet"}
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_SIGNATURES = {b"PK\x03\x04": Format.XLSX, b"PAR1\x15": Format.PARQUET}
_JSON_RECORD = re.compile(r'[\s\[]*+\{\s*+"[^"]*+"\s*+:')


def _is_never_known(record: dict[str, Any]) -> bool:
    return False


@dataclass(frozen=True)
class InputFile:
    """Rows carry their text under `text`. A table's other columns are named in lower_snake_case."""

    path: Path
    format: Format | None = None
    text_column: str | None = None
    encoding: str | None = None
    is_known: IsKnown = _is_never_known  # a JSON record for which this holds is passed on untouched

    def __post_init__(self) -> None:
        if not self.is_stdin and (self.path.is_dir() or not self.path.exists()):
            raise HatesiftError(f"There is no file {self.path}.")
        self._kind()
        try:
            b"text".decode(self.encoding or "utf-8", "replace")
        except (LookupError, ValueError):
            raise HatesiftError(f"There is no encoding {self.encoding!r}. {NAME_ENCODING}.") from None

    @property
    def is_stdin(self) -> bool:
        return str(self.path) == "-"

    @property
    def is_table(self) -> bool:
        return self._kind() in (Format.CSV, Format.TSV, Format.XLSX, Format.PARQUET)

    @property
    def name(self) -> str:
        return "stdin" if self.is_stdin else self.path.name.encode(errors="replace").decode()

    def __iter__(self) -> Iterator[Row | BadRow]:
        source = sys.stdin.fileno() if self.is_stdin else self.path
        try:
            with open(source, "rb", BUFFER_BYTES, closefd=not self.is_stdin) as stream:
                yield from self._rows(cast(BufferedReader, stream))
        except UnicodeError:
            raise HatesiftError(f"Cannot read {self.path}: it is not {self.encoding}. {NAME_ENCODING}.") from None
        except (*DAMAGE, HatesiftError) as error:
            raise HatesiftError(f"Cannot read {self.path}: {error}") from error

    def _kind(self) -> Format:
        if self.format:
            return Format(self.format)
        name = Path(self.path.name.lower())
        is_packed = name.suffix in ENDINGS
        ending = (Path(name.stem) if is_packed else name).suffix[1:]
        if self.is_stdin or (is_packed and not ending):  # dumps have names such as RC_2026-12.zst
            return Format.JSON
        try:
            return Format(_OTHER_ENDINGS.get(ending, ending))
        except ValueError:
            raise HatesiftError(f"Say what {self.path} holds with --format: {', '.join(Format)}.") from None

    def _rows(self, stream: BufferedReader) -> Iterator[Row | BadRow]:
        start = stream.peek()
        if start.startswith(_OLD_EXCEL):
            raise HatesiftError("it is an old .xls workbook, or has a password. Save it as plain .xlsx or as CSV.")
        kind = next((kind for signature, kind in _SIGNATURES.items() if start.startswith(signature)), self._kind())
        if kind in (Format.XLSX, Format.PARQUET) and (not stream.seekable() or is_compressed(stream)):
            raise HatesiftError(f"{kind} cannot be compressed or come through a pipe. Name the file itself.")
        if kind is Format.XLSX:
            from hatesift_files.workbooks import read_workbook

            return read_workbook(stream, self.text_column)
        if kind is Format.PARQUET:
            require_extra("parquet", "Parquet")
            from hatesift_files.parquet import read_parquet

            return read_parquet(stream, self.text_column)
        text = TextStream(stream, self.encoding)
        if kind in (Format.JSON, Format.JSONL):
            return read_objects(text, self.text_column, self.is_known, may_be_document=kind is Format.JSON)
        if kind is not Format.TXT:
            return read_delimited(text.lines(), self.text_column)
        if not self.format and (_JSON_RECORD.match(text.start) or any(map(is_header, text.start.splitlines()[:1]))):
            raise HatesiftError("it starts like a table or JSON. Say what it holds with --format: csv, json or txt.")
        return _text_rows(text.lines())


def _text_rows(lines: Iterator[str]) -> Iterator[Row | BadRow]:
    for number, line in enumerate(lines, 1):
        text = (line.removeprefix("\ufeff") if number == 1 else line).rstrip("\r\n")
        raw, fault = checked_bytes(text)
        if fault:
            yield BadRow(number, fault, raw)
        elif text.strip():
            yield Row(number, {"text": text}, raw)
