"""Which topic each event goes to, and under which key."""

from collections.abc import Awaitable, Callable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

import orjson

from hatesift_stream.events.outputs import Event, dead_letter_event, deletion_event
from hatesift_stream.events.posts import DeadLetter, Deletion, Item
from hatesift_stream.sources.reader import encode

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


def message(topic: Topic, key: str, event: Event) -> Message:
    return Message(topic, key.encode(), orjson.dumps(event))


def route_input(item: Item) -> Message:
    """An item on its way in. Keyed by id, so that an edit or a deletion follows its post."""
    if isinstance(item, DeadLetter):
        return route_dead_letter(item)
    return Message(Topic.POSTS, str(item.id or item.author).encode(), encode(item))


def route_alert(alert: Event, is_confident_hate: bool) -> Message:
    return message(Topic.HATE if is_confident_hate else Topic.REVIEW, alert["id"], alert)


def route_deletion(deletion: Deletion, at: float) -> Message:
    return message(Topic.DELETIONS, str(deletion.id or deletion.author), deletion_event(deletion, at))


def route_dead_letter(letter: DeadLetter) -> Message:
    return message(Topic.DEAD_LETTER, ":".join(map(str, letter.place.values())), dead_letter_event(letter))


def dead_letter(record: "ConsumerRecord[bytes, bytes]", reason: str) -> DeadLetter:
    place = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
    return DeadLetter(reason, place, record.value or b"")


def reject(record: "ConsumerRecord[bytes, bytes]", reason: str) -> Message:
    return route_dead_letter(dead_letter(record, reason))
