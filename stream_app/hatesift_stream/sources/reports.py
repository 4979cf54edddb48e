"""Users' reports: the post that is reported, with `"op": "report"`, a `reporter` and perhaps a `reason`."""

from msgspec.structs import replace

from hatesift_files.records import BadRecordError
from hatesift_stream.events.posts import Deletion, Post, UserReport
from hatesift_stream.sources.values import MAX_FIELD_CHARACTERS, Fields, name

NO_PLACE = ("",)  # a reported post must bring its own id, or it could not be told from another
_OWN_FIELDS = ("op", "reporter", "reason")


def is_report(record: Fields) -> bool:
    op = record.get("op")
    return isinstance(op, str) and op.strip().lower() == "report"


def post_of(record: Fields) -> Fields:
    """The post's fields lie beside the report's, or else under `post`, where they may have any shape."""
    nested = record.get("post")
    if isinstance(nested, dict):
        return nested
    return {field: value for field, value in record.items() if field not in _OWN_FIELDS}


def reported(item: Post | Deletion | None, record: Fields) -> Post:
    if not isinstance(item, Post):
        raise BadRecordError("a report must hold a post")
    if not item.id:
        raise BadRecordError("a report needs the id of the post")
    reporter = name(record.get("reporter"), "reporter")
    if reporter is None:
        raise BadRecordError("a report needs a reporter")
    reason = record.get("reason")
    if not isinstance(reason, str | None):
        raise BadRecordError("reason is not a string")
    # A user who writes too much is still heard.
    return replace(item, report=UserReport(reporter=reporter, reason=(reason or "")[:MAX_FIELD_CHARACTERS] or None))
