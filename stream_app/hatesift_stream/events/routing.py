"""What each item causes, and on which topic."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import orjson

from hatesift_models.scorer import Score
from hatesift_stream.events.alerts import AlertPolicy
from hatesift_stream.events.outputs import alert_event, dead_letter_event, deletion_event, labeled_event, now
from hatesift_stream.events.posts import DeadLetter, Deletion, Item
from hatesift_stream.feeds.reader import encode


class Topic(StrEnum):
    """Names without the prefix."""

    POSTS = "posts"
    LABELED = "labeled"
    HATE = "alerts.hate"
    REVIEW = "alerts.review"
    AUTHOR = "alerts.author"
    DELETIONS = "deletions"
    DRIFT = "drift"
    VERDICTS = "verdicts"
    DEAD_LETTER = "dead-letter"


OUTPUTS = tuple(topic for topic in Topic if topic is not Topic.POSTS)


class Message(NamedTuple):
    topic: Topic
    key: bytes
    value: bytes


def route_input(item: Item) -> Message:
    """A file's item on its way in. Keyed by id, so that an edit or a deletion follows its post."""
    if isinstance(item, DeadLetter):
        return _dead_letter(item)
    return Message(Topic.POSTS, str(item.id or item.author).encode(), encode(item))


def route_outputs(items: Iterable[Item], scores: Sequence[Score], model: str, policy: AlertPolicy) -> Iterator[Message]:
    """`scores` are those of the posts among the items, in order."""
    remaining, scored_at = iter(scores), now()
    for item in items:
        if isinstance(item, DeadLetter):
            yield _dead_letter(item)
        elif isinstance(item, Deletion):
            yield Message(Topic.DELETIONS, str(item.id or item.author).encode(), orjson.dumps(deletion_event(item)))
        else:
            score, key = next(remaining), item.id.encode()
            labeled = labeled_event(item, score, model, scored_at)
            yield Message(Topic.LABELED, key, orjson.dumps(labeled))
            if reason := policy.reason(score):
                topic = Topic.HATE if reason == "confident" else Topic.REVIEW
                yield Message(topic, key, orjson.dumps(alert_event(labeled, item, reason)))


def _dead_letter(letter: DeadLetter) -> Message:
    key = ":".join(map(str, letter.place.values()))
    return Message(Topic.DEAD_LETTER, key.encode(), orjson.dumps(dead_letter_event(letter)))
