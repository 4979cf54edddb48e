"""Verdict events, from the transaction that made them to their topic."""

import asyncio
import logging
from collections.abc import Sequence

from sqlalchemy import Connection, Engine, delete, select, update

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.clock import is_pending, wall_time
from hatesift_stream.db.database import OUTAGES, describe_outage, writing
from hatesift_stream.db.schema import outbox, posts, verdicts
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.routing import Message, Publish, Topic, message
from hatesift_stream.events.shapes import POST_DETAILS, Event

POLL_SECONDS = 0.25
RETRY_SECONDS = 3.0
_CLAIM_SECONDS = 30
_BATCH = 1000
BATCH_BYTES = 512 << 10  # well within what the embedded broker keeps

log = logging.getLogger(__name__)


async def relay(engine: Engine, publish: Publish) -> None:
    """For ever, and at least once. Only one batch is out at a time, so an undo never overtakes its verdict."""
    while True:
        try:
            if not await relay_once(engine, publish):
                await asyncio.sleep(POLL_SECONDS)
            continue
        except OUTAGES as error:
            cause = describe_outage(error)
        except (HatesiftError, TimeoutError) as error:
            cause = str(error) or "the broker is silent"
        log.warning("Verdicts wait in the outbox: %s", cause)
        await asyncio.sleep(RETRY_SECONDS)


async def relay_once(engine: Engine, publish: Publish) -> int:
    """How many events went out."""
    claimed = await asyncio.to_thread(_claim, engine)
    if not claimed:
        return 0
    published = False
    try:
        async with asyncio.timeout(_CLAIM_SECONDS - 5):
            await publish(list(claimed.values()))
        published = True
    finally:
        await asyncio.to_thread(_settle, engine, list(claimed), published)
    return len(claimed)


def with_reasons(connection: Connection, events: Sequence[Event]) -> list[Event]:
    """A reason may quote its post. So it waits in the verdict alone, where an erasure finds it, until it is sent."""
    judged = verdicts.c.event.in_({stable_hash(event.get("post_event_id")) for event in events})
    reasons = {
        stable_hash(what, row.action, row.event): ": ".join(filter(None, (row.preset, row.reason))) or None
        for row in connection.execute(select(verdicts).where(judged))
        for what in ("verdict", "overturn")
    }
    return [event | {"reason": reasons.get(event["event_id"], event.get("reason"))} for event in events]


def with_post_details(connection: Connection, events: Sequence[Event]) -> list[Event]:
    """These too are looked up only now, so that they are null once the post is erased."""
    keys = [stable_hash(event.get("post_event_id")) for event in events]
    rows = connection.execute(select(posts.c.event, posts.c.alert).where(posts.c.event.in_(keys)))
    details = {row.event: {name: row.alert.get(name) for name in POST_DETAILS} for row in rows}
    return [event | details.get(key, dict.fromkeys(POST_DETAILS)) for event, key in zip(events, keys, strict=True)]


def _claim(engine: Engine) -> dict[int, Message]:
    with engine.connect() as connection:  # an idle relay takes no lock
        if not _is_free(connection):
            return {}
    with writing(engine) as connection:
        if not _is_free(connection):
            return {}
        batch = _next_batch(connection)
        until = wall_time(connection) + _CLAIM_SECONDS
        connection.execute(update(outbox).where(outbox.c.id <= max(batch)).values(claimed_until=until))
        return batch


def _is_free(connection: Connection) -> bool:
    """Whether events wait, and no batch is out."""
    is_claimed = is_pending(outbox.c.claimed_until, wall_time(connection), _CLAIM_SECONDS)
    return bool(connection.scalar(select(~is_claimed).order_by(outbox.c.id).limit(1)))


def _next_batch(connection: Connection) -> dict[int, Message]:
    rows = connection.execute(select(outbox).order_by(outbox.c.id).limit(_BATCH)).all()
    events = with_reasons(connection, [row.event for row in rows])
    events = with_post_details(connection, events)
    batch = {}
    size = 0
    for row, event in zip(rows, events, strict=True):
        batch[row.id] = message(Topic.VERDICTS, str(event["id"]), event)
        size += len(batch[row.id].key) + len(batch[row.id].value)
        if size >= BATCH_BYTES:
            break
    return batch


def _settle(engine: Engine, ids: list[int], published: bool) -> None:
    with writing(engine) as connection:
        change = delete(outbox) if published else update(outbox).values(claimed_until=0)
        connection.execute(change.where(outbox.c.id.in_(ids)))
