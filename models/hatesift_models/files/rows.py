"""A user's file as plain rows. A record that cannot be read costs only itself."""

import codecs
import gzip
import json
import re
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import BinaryIO, cast

from hatesift_models.errors import HatesiftError
from hatesift_models.files.records import MAX_RECORD_BYTES, TOO_LARGE, BadRecordError, BadRow, Row, decode_object
from hatesift_models.files.tables import read_table

MAX_ARRAY_BYTES = 256 << 20
_ARRAY_GAP = re.compile(r"[\s,]+")
_ARRAY_END = re.compile(r"[\s,]*+\]\s*+\Z")


class Format(StrEnum):
    JSONL = "jsonl"
    JSON = "json"
    CSV = "csv"
    TSV = "tsv"
    TXT = "txt"


@dataclass(frozen=True)
class InputFile:
    """Rows carry their text under `text`. A table's other columns are named in lower_snake_case."""

    path: Path
    format: Format | None = None
    text_column: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if not self.is_stdin and (self.path.is_dir() or not self.path.exists()):
            raise HatesiftError(f"There is no file {self.path}.")
        self._kind()

    @property
    def is_stdin(self) -> bool:
        return str(self.path) == "-"

    @property
    def is_table(self) -> bool:
        return self._kind() in (Format.CSV, Format.TSV)

    @property
    def name(self) -> str:
        return "stdin" if self.is_stdin else self.path.name.encode(errors="replace").decode()

    def __iter__(self) -> Iterator[Row | BadRow]:
        try:
            with self._open() as stream:
                yield from self._rows(cast(BufferedReader, stream))
        except (OSError, EOFError, zlib.error, HatesiftError) as error:
            raise HatesiftError(f"Cannot read {self.path}: {error}") from error

    def _open(self) -> BinaryIO:
        if self.is_stdin:
            return open(sys.stdin.fileno(), "rb", closefd=False)
        return cast(BinaryIO, gzip.open(self.path)) if self.path.suffix.lower() == ".gz" else self.path.open("rb")

    def _kind(self) -> Format:
        suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix[1:].replace("ndjson", "jsonl")
        try:
            return Format(self.format or ("json" if self.is_stdin else suffix))
        except ValueError:
            raise HatesiftError(f"Say what {self.path} holds with --format: {', '.join(Format)}.") from None

    def _rows(self, stream: BufferedReader) -> Iterator[Row | BadRow]:
        if stream.peek(3).startswith(codecs.BOM_UTF8):
            stream.read(3)
        if stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise HatesiftError("it is UTF-16. Save it as UTF-8.")
        kind = self._kind()
        if self.is_table:
            return read_table(_lines(stream, ""), self.text_column)
        if kind is Format.TXT:
            return (_text_row(n, line) for n, line in enumerate(_lines(stream, ""), 1) if line.strip())
        is_array = kind is Format.JSON and stream.peek(64).lstrip().startswith(b"[")
        records = _array_items(stream) if is_array else _lines(stream, "\n")
        return (self._json_row(n, raw.rstrip(b"\r\n")) for n, raw in enumerate(records, 1) if raw.strip())

    def _json_row(self, line: int, raw: bytes) -> Row | BadRow:
        try:
            fields = decode_object(raw)
        except BadRecordError as error:
            return BadRow(line, str(error), raw)
        if self.text_column in fields:
            fields["text"] = fields[self.text_column]
        elif self.text_column and "op" not in fields:
            return BadRow(line, f"there is no field {self.text_column}", raw)
        return Row(line, fields, raw)


def _lines(stream: BinaryIO, newline: str) -> Iterator[bytes]:
    """`newline` is as for `open`, and Latin-1 carries any byte through.

    An oversize line is cut just past the limit, so that it never fills memory.
    """
    reader = TextIOWrapper(stream, "latin-1", newline=newline)
    while line := reader.readline(MAX_RECORD_BYTES + 2):
        rest = line
        while len(rest) > MAX_RECORD_BYTES and not rest.endswith("\n"):
            rest = reader.readline(MAX_RECORD_BYTES + 2)
        yield line.encode("latin-1")


def _text_row(line: int, raw: bytes) -> Row | BadRow:
    raw = raw.rstrip(b"\r\n")
    if len(raw) > MAX_RECORD_BYTES:
        return BadRow(line, TOO_LARGE, raw)
    try:
        return Row(line, {"text": raw.decode()}, raw)
    except UnicodeDecodeError:
        return BadRow(line, "the record is not UTF-8", raw)


def _array_items(stream: BinaryIO) -> Iterator[bytes]:
    """Each item's own bytes, so that it is checked like a line. Latin-1 carries any byte through."""
    document = stream.read(MAX_ARRAY_BYTES + 1).decode("latin-1")
    if len(document) > MAX_ARRAY_BYTES:
        raise HatesiftError("a JSON array may take 256 MiB. Use JSON Lines, which can be of any size.")
    decoder, end = json.JSONDecoder(strict=False), document.index("[") + 1
    while not _ARRAY_END.match(document, end):
        start = gap.end() if (gap := _ARRAY_GAP.match(document, end)) else end
        try:
            _, end = decoder.raw_decode(document, start)
        except (ValueError, RecursionError) as error:
            raise HatesiftError(f"the JSON array is broken: {error}.") from error
        yield document[start:end].encode("latin-1")
