"""The events that Hatesift publishes."""

import base64
import hashlib
from datetime import UTC, datetime
from typing import Any

import orjson

from hatesift_models.scorer import Score
from hatesift_stream.events.posts import DeadLetter, Deletion, Post
from hatesift_stream.events.times import iso

SCHEMA = 1
DEAD_LETTER_BYTES = 64 << 10

Event = dict[str, Any]


def now() -> str:
    return iso(datetime.now(UTC))


def labeled_event(post: Post, score: Score, model: str, scored_at: str) -> Event:
    """It carries no text, since it is kept long and read widely."""
    event = {
        "schema": SCHEMA,
        "id": post.id,
        "event_id": _event_id(post.source, post.id, post.text),
        "source": post.source,
        "author": post.author,
        "lang": post.lang,
        "created_at": post.created_at,
        "scored_at": scored_at,
        "label": score.label,
        "scores": score.scores,
        "ensemble": score.ensemble,
        "members": score.members,
        "stacked": score.stacked,
        "targets": score.targets or [],
        "model": model,
    }
    return event | {"reason": score.reason} if score.reason else event


def alert_event(labeled: Event, post: Post, reason: str) -> Event:
    return labeled | {"text": post.text, "url": post.url, "priority": labeled["scores"]["hate"], "reason": reason}


def deletion_event(deletion: Deletion) -> Event:
    return {
        "schema": SCHEMA,
        "id": deletion.id,
        "event_id": _event_id(deletion.source, deletion.id, None if deletion.id else deletion.author),
        "source": deletion.source,
        "author": deletion.author,
    }


def dead_letter_event(letter: DeadLetter) -> Event:
    return {
        "schema": SCHEMA,
        "reason": letter.reason,
        "place": letter.place,
        "bytes": base64.b64encode(letter.raw[:DEAD_LETTER_BYTES]).decode(),
        "cut": len(letter.raw) > DEAD_LETTER_BYTES,
    }


def _event_id(source: str, post_id: str | None, text: str | None) -> str:
    return hashlib.blake2b(orjson.dumps([source, post_id, text]), digest_size=16).hexdigest()
