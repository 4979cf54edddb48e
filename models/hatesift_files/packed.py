"""What the xlsx and Parquet readers share: both hand a compressed file to a library."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from hatesift_files.errors import HatesiftError

_FREE_BYTES = 8 << 20
_MAX_RATIO = 100


def file_size(stream: BinaryIO) -> int:
    return os.fstat(stream.fileno()).st_size


def check_unpacked_size(stream: BinaryIO, unpacked: int) -> None:
    if unpacked > _FREE_BYTES + _MAX_RATIO * file_size(stream):
        raise HatesiftError(f"it unpacks to over {_MAX_RATIO} times its size, as a bomb does. Save it as CSV.")


@contextmanager
def damage_as_error(kind: str) -> Iterator[None]:
    """The libraries meet damage with errors of every type, whose messages may quote a post."""
    try:
        yield
    except HatesiftError:
        raise
    except Exception as error:
        raise HatesiftError(f"it is damaged, or not {kind}. Save it again, or say what it is with --format.") from error
