"""How a record names its schema in a Schema Registry: before its payload, or in a header."""

from collections.abc import Sequence
from typing import NamedTuple

Headers = Sequence[tuple[str, bytes]]

_HEADER = "__value_schema_id"
# After a zero comes an id of four bytes, and after a one a GUID of sixteen.
_PREFIX_BYTES = {b"\x00": 5, b"\x01": 17}


class Framed(NamedTuple):
    prefix: bytes
    payload: bytes


def framed(value: bytes, headers: Headers) -> Framed | None:
    """None for a record that names no schema. A header holds just what would else come before the payload."""
    header = next((content for key, content in headers if key == _HEADER and content), b"")
    whole = header + value
    size = _PREFIX_BYTES.get(whole[:1])
    if size is None or len(whole) < size:
        return None
    return Framed(prefix=whole[:size], payload=whole[size:])
