"""Reading events. Anyone can write to a topic, so what does not have that topic's shape is turned away."""

from collections.abc import Iterable
from typing import TypeVar

import msgspec
import orjson

from hatesift_files.records import BadRecordError
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.shapes import POST_DETAILS, Alert, DeletionEvent, DriftWindow, Edit, Event, Shape, Verdict

S = TypeVar("S", bound=Shape)
SHAPES: dict[Topic, type[Shape]] = {
    Topic.HATE: Alert,
    Topic.REVIEW: Alert,
    Topic.AUTHOR: Alert,
    Topic.DELETIONS: DeletionEvent,
    Topic.EDITS: Edit,
    Topic.DRIFT: DriftWindow,
    Topic.VERDICTS: Verdict,
}
# A verdict repeats an alert's names and details, and must fit into a record. Both limits are far beyond any post's.
_LONGEST_NAME = 16_384
_MOST_DETAIL_BYTES = 256 << 10


def read_event(topic: Topic, value: bytes) -> Event:
    """Raises `BadRecordError` unless it has the shape of that topic's events."""
    try:
        event: Event = orjson.loads(value)
    except orjson.JSONDecodeError:
        raise BadRecordError("it is not JSON") from None
    if not isinstance(event, dict):
        raise BadRecordError("it is not a JSON object")
    try:
        read_as(SHAPES[topic], event)
    except msgspec.ValidationError as error:
        raise BadRecordError(_describe(error)[:200]) from None
    _check_sizes(event)
    return event


def read_as(shape: type[S], event: Event) -> S:
    """Fields that the shape does not have are ignored."""
    return msgspec.convert(event, shape)


def read_events(shape: type[S], events: Iterable[Event]) -> list[S]:
    return [read_as(shape, event) for event in events]


def _describe(error: msgspec.ValidationError) -> str:
    """With the field first, where msgspec names it last."""
    fault, _, field = str(error).partition(" - at `$.")
    return f"{field.removesuffix('`')}: {fault}" if field else fault


def _check_sizes(event: Event) -> None:
    for name in ("id", "event_id", "source"):
        if isinstance(event.get(name), str) and len(event[name]) > _LONGEST_NAME:
            raise BadRecordError(f"{name} is longer than {_LONGEST_NAME:,} characters")
    try:
        details = orjson.dumps([event.get(name) for name in POST_DETAILS])
    except orjson.JSONEncodeError:
        raise BadRecordError("extra is nested too deeply") from None
    if len(details) > _MOST_DETAIL_BYTES:
        raise BadRecordError(f"{', '.join(POST_DETAILS)} are together larger than {_MOST_DETAIL_BYTES >> 10} KiB")
