"""Which topic each event goes to, and under which key."""

from collections.abc import Awaitable, Callable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

import orjson

from hatesift_stream.events.decisions import Decided
from hatesift_stream.events.outputs import alert_event, dead_letter_event
from hatesift_stream.events.posts import DeadLetter
from hatesift_stream.events.shapes import DeletionEvent, Event, Shape, written_fields

if TYPE_CHECKING:
    from aiokafka import ConsumerRecord


class Topic(StrEnum):
    """Names without the prefix."""

    POSTS = "posts"
    LABELED = "labeled"
    HATE = "alerts.hate"
    REVIEW = "alerts.review"
    AUTHOR = "alerts.author"
    DELETIONS = "deletions"
    EDITS = "edits"
    DRIFT = "drift"
    VERDICTS = "verdicts"
    DEAD_LETTER = "dead-letter"


OUTPUTS = tuple(topic for topic in Topic if topic is not Topic.POSTS)


class Message(NamedTuple):
    topic: Topic
    key: bytes
    value: bytes


Publish = Callable[[Sequence[Message]], Awaitable[None]]  # returns once the broker has them


def message(topic: Topic, key: str, event: Shape | Event) -> Message:
    written = orjson.dumps(event, default=written_fields)
    # orjson's result holds on to its whole buffer of some KiB. A batch of tight copies takes less memory and time.
    return Message(topic, key.encode(), bytes(memoryview(written)))


def route_alert(decided: Decided, priority: float) -> Message:
    topic = Topic.HATE if decided.decision.outcome == "alert" else Topic.REVIEW
    return message(topic, decided.post.id, alert_event(decided, priority))


def route_deletion(deletion: DeletionEvent) -> Message:
    return message(Topic.DELETIONS, str(deletion.id or deletion.author), deletion)


def route_dead_letter(letter: DeadLetter) -> Message:
    key = ":".join(map(str, letter.place.values()))
    return message(Topic.DEAD_LETTER, key, dead_letter_event(letter))


def dead_letter(record: "ConsumerRecord[bytes, bytes]", reason: str) -> DeadLetter:
    place = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
    return DeadLetter(reason=reason, place=place, raw=record.value or b"")


def reject(record: "ConsumerRecord[bytes, bytes]", reason: str) -> Message:
    return route_dead_letter(dead_letter(record, reason))
