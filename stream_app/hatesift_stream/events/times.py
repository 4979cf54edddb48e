"""Times as events carry them, and as people write them."""

import re
from datetime import UTC, datetime

from dateutil import parser

from hatesift_files.records import BadRecordError

DAY = 86_400
CLOCK_SKEW = 60  # between hosts. A time that is further in the future comes from a clock that has jumped
EARLIEST_STAMP = 1e9  # in 2001. A record that was stamped in seconds instead of milliseconds seems to be from 1970

_UNREADABLE = "created_at is not a date: write it as 2027-01-31T09:00:00Z"
_MILLISECONDS = re.compile(r"[0-9]{3}Z")
_UNIX_TIME = re.compile(r"\d{10}(?P<milliseconds>\d{3})?(?:\.\d+)?")  # seconds or milliseconds, since 2001
_ZONE_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-]\d)| \(.*\)$")  # dateutil reads GMT+2 as two hours behind


def iso(moment: datetime) -> str:
    """A time without a zone is taken as UTC."""
    utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return utc.isoformat(timespec="milliseconds" if utc.microsecond >= 1000 else "seconds") + "Z"


def now() -> str:
    return iso(datetime.now(UTC))


def stamp(seconds: float) -> str:
    return iso(datetime.fromtimestamp(seconds, UTC))


def seconds_of(text: str) -> float:
    """The Unix time of an event's time. Raises `ValueError` unless that is ISO 8601 with a zone."""
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None:
        raise ValueError("the time has no zone")
    return moment.timestamp()


def read_time(value: object) -> str:
    """As `iso` would write it. Most times arrive in that form, and are only checked."""
    if type(value) is str and _is_usual(value):
        try:
            datetime.fromisoformat(value)  # refuses 30 February
            return value if len(value) == 20 else value.replace(".000Z", "Z")
        except ValueError:
            pass
    try:
        return iso(_parse(value))
    except (ValueError, ArithmeticError, OSError):
        raise BadRecordError(_UNREADABLE) from None


def _is_usual(text: str) -> bool:
    """Whether it has the separators of what `iso` writes. `fromisoformat` checks the digits, but stops at a NUL."""
    if "\0" in text:
        return False
    separators = text[4:20:3]  # every third character of 2027-01-31T09:00:00Z, from the first dash on
    if len(text) == 20:
        return separators == "--T::Z"
    return separators == "--T::." and bool(_MILLISECONDS.fullmatch(text, 20))


def _parse(value: object) -> datetime:
    if isinstance(value, bool | list | dict):
        raise BadRecordError(_UNREADABLE)
    text = str(value).strip()
    if len(text) > 64:
        raise BadRecordError(_UNREADABLE)
    unix = _UNIX_TIME.fullmatch(text)
    if unix:
        seconds = float(text) / 1000 if unix["milliseconds"] else float(text)
        return datetime.fromtimestamp(seconds, UTC)
    text = _ZONE_BEFORE_OFFSET.sub("", text)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    # Two readings that differ in every guess: if they agree, nothing was guessed.
    one: datetime = parser.parse(text, default=datetime(2000, 1, 1), tzinfos=_zone)
    other = parser.parse(text, default=datetime(2004, 3, 3), tzinfos=_zone, dayfirst=not text[:4].isdigit())
    if one != other:
        raise BadRecordError("created_at is ambiguous or incomplete: write it as 2027-01-31T09:00:00Z")
    return one


def _zone(name: str | None, offset: int | None) -> int | None:
    """Left alone, dateutil drops a name such as CST, which stands for several zones, and gives a wrong hour."""
    if name and offset is None:
        raise ValueError(name)
    return offset
