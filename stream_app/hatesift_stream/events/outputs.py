"""The events that Hatesift publishes."""

import base64
import hashlib
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from hatesift_models.scorer import Score
from hatesift_stream.events.posts import DeadLetter, Deletion, Post
from hatesift_stream.events.times import iso

SCHEMA = 1
DEAD_LETTER_BYTES = 64 << 10

Event = dict[str, Any]


class Scored(NamedTuple):
    post: Post
    score: Score
    labeled: Event
    at: float  # the record's time
    reason: str | None  # for an alert, if it gets one


def now() -> str:
    return iso(datetime.now(UTC))


def stamp(seconds: float) -> str:
    return iso(datetime.fromtimestamp(seconds, UTC))


def digest(*parts: object) -> str:
    return hashlib.blake2b(orjson.dumps(parts), digest_size=16).hexdigest()


def labeled_event(post: Post, score: Score, scored_at: str) -> Event:
    """It carries no text, since it is kept long and read widely."""
    event = {
        "schema": SCHEMA,
        "id": post.id,
        "event_id": digest(post.source, post.id, post.text),
        "source": post.source,
        "author": post.author,
        "lang": post.lang,
        "created_at": post.created_at,
        "scored_at": scored_at,
        "label": score.label,
        "scores": score.scores,
        "attributes": score.attributes,
        "ensemble": score.ensemble,
        "members": score.members,
        "stacked": score.stacked,
        "targets": score.targets or [],
        "model": score.manifest.version,
    }
    if score.reason:
        event["reason"] = score.reason
    if post.incomplete:
        event["incomplete"] = True
    if post.extra:
        event["extra"] = post.extra
    return event


def alert_event(scored: Scored) -> Event:
    """All but the priority, which depends on the author's other alerts."""
    post = scored.post
    return scored.labeled | {
        "text": post.text,
        "url": post.url,
        "followers": post.followers,
        "reply_to": post.reply_to,
        "original": post.original,
        "replaces": post.replaces,
        "at": stamp(scored.at),
        "reason": scored.reason,
    }


def edit_event(scored: Scored) -> Event:
    """Deleting one version of a post deletes them all, also when this one raised no alert."""
    about = {field: scored.labeled[field] for field in ("schema", "id", "event_id", "source")}
    return about | {"replaces": scored.post.replaces, "at": stamp(scored.at)}


def deletion_event(deletion: Deletion, at: float) -> Event:
    return {
        "schema": SCHEMA,
        "id": deletion.id,
        "event_id": digest(deletion.source, deletion.id, None if deletion.id else deletion.author),
        "source": deletion.source,
        "author": deletion.author,
        "at": stamp(at),
    }


def dead_letter_event(letter: DeadLetter) -> Event:
    return {
        "schema": SCHEMA,
        "reason": letter.reason,
        "place": letter.place,
        "bytes": base64.b64encode(letter.raw[:DEAD_LETTER_BYTES]).decode(),
        "cut": len(letter.raw) > DEAD_LETTER_BYTES,
    }
