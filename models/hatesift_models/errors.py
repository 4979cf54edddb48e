from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class HatesiftError(Exception):
    """A fault that the user can mend. The message is one line and says how."""


def describe(error: "ValidationError") -> str:
    """The first fault on one line, without the value, which may be a secret."""
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}."
