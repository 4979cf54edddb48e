"""A file's bytes as text, unzipped and within limits."""

import gzip
from collections.abc import Iterator
from io import BufferedReader, RawIOBase, TextIOWrapper
from typing import Any

from hatesift_files.errors import HatesiftError
from hatesift_files.records import MAX_RECORD_BYTES, NOT_UTF8, TOO_LARGE

BUFFER_BYTES = 1 << 16
GZIP = b"\x1f\x8b"
NAME_ENCODING = "Name the file's encoding with --encoding, such as cp1252 or utf-16"
WRONG_ENCODING = f"{NOT_UTF8}. {NAME_ENCODING}"
KEEP_BYTES = "surrogateescape"  # a bad byte travels on, and costs only its own record

_MAX_FILLER_BYTES = 32 << 20
_BOMB = "it unzips to more than 32 MiB of {}, as a gzip bomb does."
_BLANK = b' \t\r\n\v\f\0,;|"'


class TextStream:
    def __init__(self, stream: BufferedReader, encoding: str | None) -> None:
        self._zipped = stream.peek(2).startswith(GZIP)
        self._stream = BufferedReader(_Unzipped(stream), BUFFER_BYTES) if self._zipped else stream
        self._encoding = encoding or "utf-8"
        self.start = self._stream.peek().decode(self._encoding, "replace").removeprefix("\ufeff")
        if "\0" in self.start[:4]:
            raise HatesiftError(f"it is not {self._encoding.upper()}. {NAME_ENCODING}.")

    def open(self, newline: str) -> TextIOWrapper:
        return TextIOWrapper(self._stream, self._encoding, KEEP_BYTES, newline)

    def lines(self, newline: str = "") -> Iterator[str]:
        """`newline` is as for `open`. An oversize line is cut just past the limit, so that it never fills memory."""
        read, skipped = self.open(newline).readline, 0
        ends, limit = tuple(newline or "\r\n"), MAX_RECORD_BYTES + 4
        while line := read(limit):
            yield line
            while len(line) == limit and not line.endswith(ends):
                line = read(limit)
                skipped += limit
                if self._zipped and skipped > _MAX_FILLER_BYTES:
                    raise HatesiftError(_BOMB.format("oversize lines"))


def checked_bytes(record: str) -> tuple[bytes, str | None]:
    """A record's bytes, and why it cannot be read, if it cannot."""
    try:
        raw = record.encode()
    except UnicodeEncodeError:
        return record.encode("utf-8", KEEP_BYTES), WRONG_ENCODING
    return raw, TOO_LARGE if len(raw) > MAX_RECORD_BYTES else None


class _Unzipped(RawIOBase):
    def __init__(self, stream: BufferedReader) -> None:
        self._chunks, self._rest = _chunks(gzip.GzipFile(fileobj=stream)), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def _chunks(stream: gzip.GzipFile) -> Iterator[bytes]:
    """A bomb is told by its content, not its ratio: an honest file of repeated posts packs nearly as well.

    A nearly blank stretch is held back until it ends, because going through it line by line is what takes the time.
    """
    held = bytearray()
    while chunk := stream.read1(BUFFER_BYTES):
        held += chunk
        if len(chunk.translate(None, _BLANK)) * 100 > len(chunk):
            yield bytes(held)
            held.clear()
        elif len(held) > _MAX_FILLER_BYTES:
            raise HatesiftError(_BOMB.format("blank space"))
    yield bytes(held)
