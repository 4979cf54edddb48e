"""Verdict events, from the transaction that made them to their topic."""

import asyncio
import logging
import time
from collections.abc import Sequence

from sqlalchemy import Connection, Engine, delete, select, update
from sqlalchemy.exc import DBAPIError

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.outputs import Event, digest
from hatesift_stream.events.routing import Publish, Topic, message
from hatesift_stream.store.database import describe_outage, writing
from hatesift_stream.store.schema import outbox, verdicts

POLL_SECONDS = 0.25
RETRY_SECONDS = 3.0
_CLAIM_SECONDS = 30
_BATCH = 1000

log = logging.getLogger(__name__)


async def relay(engine: Engine, publish: Publish) -> None:
    """For ever, and at least once. Only one batch is out at a time, so an undo never overtakes its verdict."""
    while True:
        try:
            if not await relay_once(engine, publish):
                await asyncio.sleep(POLL_SECONDS)
        except (DBAPIError, HatesiftError, TimeoutError) as error:
            cause = describe_outage(error) if isinstance(error, DBAPIError) else str(error) or "the broker is silent"
            log.warning("Verdicts wait in the outbox: %s", cause)
            await asyncio.sleep(RETRY_SECONDS)


async def relay_once(engine: Engine, publish: Publish) -> int:
    """How many events went out."""
    if not (claimed := await asyncio.to_thread(_claim, engine)):
        return 0
    published = False
    try:
        async with asyncio.timeout(_CLAIM_SECONDS - 5):
            await publish([message(Topic.VERDICTS, str(each["id"]), each) for each in claimed.values()])
        published = True
    finally:
        await asyncio.to_thread(_settle, engine, list(claimed), published)
    return len(claimed)


def with_reasons(connection: Connection, events: Sequence[Event]) -> list[Event]:
    """A reason may quote its post. So it waits in the verdict alone, where an erasure finds it, until it is sent."""
    judged = verdicts.c.event.in_({digest(event.get("post_event_id")) for event in events})
    reasons = {
        digest(what, row.action, row.event): row.reason
        for row in connection.execute(select(verdicts).where(judged, verdicts.c.reason.is_not(None)))
        for what in ("verdict", "overturn")
    }
    return [event | {"reason": reasons.get(event["event_id"], event.get("reason"))} for event in events]


def _claim(engine: Engine) -> dict[int, Event]:
    oldest = select(outbox).order_by(outbox.c.id)
    with engine.connect() as connection:  # an idle relay takes no lock
        if not (head := connection.execute(oldest.limit(1)).first()) or head.claimed_until > time.time():
            return {}
    with writing(engine) as connection:
        rows = connection.execute(oldest.limit(_BATCH)).all()
        if not rows or rows[0].claimed_until > time.time():
            return {}
        until = time.time() + _CLAIM_SECONDS
        connection.execute(update(outbox).where(outbox.c.id <= rows[-1].id).values(claimed_until=until))
        return dict(zip([row.id for row in rows], with_reasons(connection, [row.event for row in rows]), strict=True))


def _settle(engine: Engine, ids: list[int], published: bool) -> None:
    with writing(engine) as connection:
        change = delete(outbox) if published else update(outbox).values(claimed_until=0)
        connection.execute(change.where(outbox.c.id.in_(ids)))
