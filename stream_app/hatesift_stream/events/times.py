"""Times as people write them, to UTC."""

from datetime import UTC, datetime

from dateutil import parser

from hatesift_models.files.records import BadRecordError

_UNREADABLE = "created_at is not a date: write it as 2027-01-31T09:00:00Z"
_UNIX_SECONDS_END = 1e11  # a larger number counts milliseconds


def iso(moment: datetime) -> str:
    """A time without a zone is taken as UTC."""
    utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return utc.isoformat(timespec="milliseconds" if utc.microsecond else "seconds") + "Z"


def read_time(value: object) -> str:
    try:
        return iso(_parse(value))
    except (ValueError, ArithmeticError, OSError):
        raise BadRecordError(_UNREADABLE) from None


def _parse(value: object) -> datetime:
    text = str(value).strip()
    if isinstance(value, bool | list | dict) or len(text) > 64:
        raise BadRecordError(_UNREADABLE)
    if len(text.partition(".")[0]) > 8 and text.replace(".", "", 1).isdigit():
        return datetime.fromtimestamp(number if (number := float(text)) < _UNIX_SECONDS_END else number / 1000, UTC)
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
