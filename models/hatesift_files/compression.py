"""gzip, zstd, bzip2 and xz, told by their first bytes and unpacked as a stream."""

import bz2
import gzip
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from io import BufferedIOBase, BufferedReader, RawIOBase
from typing import Any

from hatesift_files.errors import HatesiftError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BUFFER_BYTES = 1 << 16
ENDINGS = (".gz", ".zst", ".zstd", ".bz2", ".xz")
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)
MAX_FILLER_BYTES = 32 << 20

_BLANK = b' \t\r\n\v\f\0,;|"'
# Large dumps are packed with `zstd --long=31`, which a reader must allow.
_LONGEST_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
_OPENERS: dict[bytes, Callable[[BufferedReader], BufferedIOBase]] = {
    rb"\x1f\x8b": lambda stream: gzip.GzipFile(fileobj=stream),
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda stream: zstd.ZstdFile(stream, options=_LONGEST_WINDOW),
    rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)": bz2.BZ2File,
    rb"\xfd7zXZ\x00": lzma.LZMAFile,
}


class BombError(HatesiftError):
    def __init__(self, filler: str) -> None:
        super().__init__(f"it unpacks to more than 32 MiB of {filler}, as a bomb does.")


def is_compressed(stream: BufferedReader) -> bool:
    return any(re.match(signature, stream.peek()) for signature in _OPENERS)


def unpacked(stream: BufferedReader) -> BufferedReader:
    """A stream that is not compressed comes back as it is."""
    for signature, open_stream in _OPENERS.items():
        if re.match(signature, stream.peek()):
            return BufferedReader(_Joined(_checked_blocks(open_stream(stream))), BUFFER_BYTES)
    return stream


def _checked_blocks(stream: BufferedIOBase) -> Iterator[bytes]:
    """A bomb is told by its content, not its ratio: an honest file of repeated posts packs nearly as well.

    A nearly blank stretch is held back until it ends, because going through it line by line is what takes the time.
    """
    held = bytearray()
    while block := stream.read1(BUFFER_BYTES):
        held += block
        if len(block.translate(None, _BLANK)) * 100 > len(block):
            yield bytes(held)
            held.clear()
        elif len(held) > MAX_FILLER_BYTES:
            raise BombError("blank space")
    yield bytes(held)


class _Joined(RawIOBase):
    """Blocks of bytes as one stream."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size] = rest[:size]
        self._rest = rest[size:]
        return size
