from typing import TYPE_CHECKING

from hatesift_files.errors import HatesiftError

if TYPE_CHECKING:
    from pydantic import ValidationError


__all__ = ["HatesiftError", "describe"]


def describe(error: "ValidationError") -> str:
    """The first fault on one line, without the value, which may be a secret."""
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}."
