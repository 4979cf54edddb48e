"""The templates, with the names and filters that all of them may use."""

import time
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from hatesift_models.labels import LABELS
from hatesift_stream.desk import access, wording
from hatesift_stream.events.shapes import Alert
from hatesift_stream.events.times import DAY, EARLIEST_STAMP, seconds_of
from hatesift_stream.review.links import web_link
from hatesift_stream.review.verdicts import MAX_REASON


def render(name: str, values: dict[str, Any]) -> str:
    return _TEMPLATES.get_template(f"{name}.html").render(values)


def address(path: str, **query: object) -> str:
    """Leaves out the empty values."""
    wanted = urlencode({name: value for name, value in query.items() if value})
    return f"{access.ROOT}{path}?{wanted}" if wanted else f"{access.ROOT}{path}"


def _age(seconds: float) -> str:
    passed = time.time() - seconds
    if passed >= 2 * DAY:
        return f"{datetime.fromtimestamp(seconds, UTC):%-d %b %Y}"
    return f"{_duration(passed)} ago" if passed >= 60 else "just now"


def _duration(seconds: float) -> str:
    for unit, size in (("d", DAY), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.0f} s"


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def _written(alert: Alert) -> float:
    """The post's own date if that can be true, and else the time of its record."""
    claimed = seconds_of(alert.created_at) if alert.created_at else 0
    return claimed if EARLIEST_STAMP <= claimed <= alert.seconds else alert.seconds


def _percent(share: float | None) -> str:
    if share is None:
        return "–"
    return f"{100 * share:.2g}%" if 0 < share < 0.095 else f"{share:.0%}"


_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.globals |= {
    "address": address,
    "form_name": access.new_secret,
    "LABELS": LABELS,
    "MAX_REASON": MAX_REASON,
    "KINDS": wording.KINDS,
    "WHY_HERE": wording.WHY_HERE,
    "ATTRIBUTES": wording.ATTRIBUTES,
    "ABUSES": wording.ABUSES,
    "CHANGES": wording.CHANGES,
}
_TEMPLATES.filters |= {
    "age": _age,
    "duration": _duration,
    "moment": _moment,
    "written": _written,
    "percent": _percent,
    "number": "{:,.0f}".format,
    "web_link": web_link,
}
