"""A file's bytes as text, unpacked and within limits."""

from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper

from hatesift_files.compression import MAX_FILLER_BYTES, BombError, is_compressed, unpacked
from hatesift_files.errors import HatesiftError
from hatesift_files.records import MAX_RECORD_BYTES, NOT_UTF8, TOO_LARGE

NAME_ENCODING = "Name the file's encoding with --encoding, such as cp1252 or utf-16"
WRONG_ENCODING = f"{NOT_UTF8}. {NAME_ENCODING}"
KEEP_BYTES = "surrogateescape"  # a bad byte travels on, and costs only its own record

_LONGEST_LINE = MAX_RECORD_BYTES + 4  # just past the limit, with a byte order mark and a line end


class TextStream:
    def __init__(self, stream: BufferedReader, encoding: str | None) -> None:
        self._is_compressed = is_compressed(stream)
        self._stream = unpacked(stream)
        self._encoding = encoding or "utf-8"
        self.start = self._stream.peek().decode(self._encoding, "replace").removeprefix("\ufeff")
        if "\0" in self.start[:4]:
            raise HatesiftError(f"it is not {self._encoding.upper()}. {NAME_ENCODING}.")

    def open(self, newline: str) -> TextIOWrapper:
        return TextIOWrapper(self._stream, self._encoding, KEEP_BYTES, newline)

    def lines(self) -> Iterator[str]:
        """With any kind of line end."""
        stream = self.open("")
        return self.lines_from(self.line(stream), stream, ("\r", "\n"))

    @staticmethod
    def line(stream: TextIOWrapper) -> str:
        """An oversize line is cut just past the limit, so that it never fills memory."""
        return stream.readline(_LONGEST_LINE)

    def lines_from(self, first: str, stream: TextIOWrapper, ends: tuple[str, ...]) -> Iterator[str]:
        """The first line, which was read already, and all after it. The rest of a line that was cut is skipped."""
        line = first
        skipped = 0
        while line:
            yield line
            while len(line) == _LONGEST_LINE and not line.endswith(ends):
                line = self.line(stream)
                skipped += _LONGEST_LINE
                if self._is_compressed and skipped > MAX_FILLER_BYTES:
                    raise BombError("oversize lines")
            line = self.line(stream)


def checked_bytes(record: str) -> tuple[bytes, str | None]:
    """A record's bytes, and why it cannot be read, if it cannot."""
    try:
        raw = record.encode()
    except UnicodeEncodeError:
        return record.encode("utf-8", KEEP_BYTES), WRONG_ENCODING
    return raw, TOO_LARGE if len(raw) > MAX_RECORD_BYTES else None
