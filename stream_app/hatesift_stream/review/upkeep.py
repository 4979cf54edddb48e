"""Forgetting what is past its time."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import Column, Connection, Engine, delete, exists, select, tuple_, update

from hatesift_stream.db import clock
from hatesift_stream.db.database import OUTAGES, describe_outage, empty_log, writing
from hatesift_stream.db.drops import Drop, count_drops
from hatesift_stream.db.schema import (
    admissions,
    counted,
    deliveries,
    drift_windows,
    erasures,
    handles,
    items,
    parents,
    posts,
    refusals,
    reports,
    sessions,
    skips,
    stops,
    traffic,
    workers,
)
from hatesift_stream.events.times import DAY
from hatesift_stream.review.action_expiry import expire_actions, give_up_actions
from hatesift_stream.review.erasure import remove_posts
from hatesift_stream.review.items import withdraw
from hatesift_stream.settings import Settings

ROUND_SECONDS = 60.0
DRIFT_DAYS = 90
_STEP = 1000  # rows in a transaction, so that verdicts get their turn

log = logging.getLogger(__name__)


async def keep_tidy(engine: Engine, settings: Settings) -> None:
    """For ever. Several may run at once."""
    last_tick = None
    while True:
        try:
            last_tick = await asyncio.to_thread(tick, engine, last_tick)
            await tidy(engine, settings)
        except OUTAGES as error:
            log.warning("Expiry waits for the database: %s", describe_outage(error))
        await asyncio.sleep(ROUND_SECONDS)


def tick(engine: Engine, last_tick: float | None) -> float:
    """Gives the uptime, for the next call."""
    with writing(engine) as connection:
        uptime = clock.uptime()
        clock.tick(connection, None if last_tick is None else uptime - last_tick)
    return uptime


async def tidy(engine: Engine, settings: Settings) -> None:
    def step(job: Callable[[Connection], int]) -> int:
        with writing(engine) as connection:
            return job(connection)

    for job in await asyncio.to_thread(_jobs, engine, settings):
        while await asyncio.to_thread(step, job) == _STEP:
            await asyncio.sleep(0.1)  # as long as SQLite's waiting writers sleep
    await asyncio.to_thread(empty_log, engine)


def _jobs(engine: Engine, settings: Settings) -> list[Callable[[Connection], int]]:
    with engine.connect() as connection:
        running = clock.running_time(connection)
        wall = clock.wall_time(connection)
        text_cutoff = clock.ago(connection, settings.keep_text_days)
        drift_cutoff = clock.ago(connection, DRIFT_DAYS)
        yesterday = clock.ago(connection, 1)
    # What goes by the wall clock is removed only once the running time agrees.
    now = min(wall, running)
    return [
        partial(_expire_posts, text_cutoff),
        partial(_expire_second_reviews, text_cutoff),
        partial(_expire_deliveries, text_cutoff),
        partial(_drop, parents.c.at, text_cutoff),
        partial(_expire_handles, text_cutoff),
        partial(_drop, refusals.c.at, text_cutoff),
        partial(_drop, erasures.c.until, running),
        partial(_drop, admissions.c.at, yesterday),
        partial(_drop, sessions.c.until, now),
        partial(_drop, skips.c.until, now),
        partial(_drop, counted.c.at, now - DAY),
        partial(_drop, workers.c.at, now - DAY),
        partial(_drop, traffic.c.start, now - 2 * DAY),
        partial(_drop, drift_windows.c.received, drift_cutoff),
        partial(_drop, stops.c.at, min(text_cutoff, drift_cutoff)),
    ]


def _expire_posts(cutoff: float, connection: Connection) -> int:
    old = connection.scalars(select(posts.c.event).where(~posts.c.judged, posts.c.at < cutoff).limit(_STEP)).all()
    remove_posts(connection, old)
    # The handles of a post whose verdict was undone had been set aside as lasting.
    connection.execute(update(handles).where(handles.c.event.in_(old), handles.c.at.is_(None)).values(at=0))
    _count_expired(connection, "queue", len(old))
    return len(old)


def _expire_second_reviews(cutoff: float, connection: Connection) -> int:
    seconds = select(items.c.id).where(items.c.checks > 0)
    old = connection.scalars(
        select(posts.c.id).where(posts.c.item.in_(seconds), posts.c.at < cutoff).limit(_STEP)
    ).all()
    withdraw(connection, posts.c.id.in_(old))
    return len(old)


def _expire_handles(cutoff: float, connection: Connection) -> int:
    """Those that lead to judged text stay, and are not looked at again: its own, its edits' and its original's."""
    old = connection.scalars(select(handles.c.event).where(handles.c.at < cutoff).limit(_STEP)).all()
    is_stored = exists().where(posts.c.event == handles.c.event) | exists().where(reports.c.key == handles.c.event)
    own = handles.alias()
    other = handles.alias()
    is_judged = select(posts.c.judged).where(posts.c.event == other.c.event).scalar_subquery()
    leading = (
        select(own.c.event).join(other, other.c.key == own.c.key).where(own.c.event.in_(old), own.c.own, is_judged)
    )
    connection.execute(delete(handles).where(handles.c.event.in_(old), ~is_stored, handles.c.event.not_in(leading)))
    expire_actions(connection, old)
    connection.execute(update(handles).where(handles.c.event.in_(old)).values(at=None))
    return len(old)


def _expire_deliveries(cutoff: float, connection: Connection) -> int:
    old = connection.execute(
        select(deliveries.c.id, deliveries.c.sent).where(deliveries.c.at < cutoff).limit(_STEP)
    ).all()
    _count_expired(connection, "webhooks", sum(not row.sent for row in old))
    give_up_actions(connection, [row.id for row in old if not row.sent])
    return connection.execute(delete(deliveries).where(deliveries.c.id.in_([row.id for row in old]))).rowcount


def _count_expired(connection: Connection, role: str, count: int) -> None:
    count_drops(connection, role, Drop.EXPIRED, count)
    if count:
        log.warning("%d events of the %s role have waited for keep_text_days, and expire.", count, role)


def _drop(column: Column[Any], cutoff: float, connection: Connection) -> int:
    identity = list(column.table.primary_key)
    old = select(*identity).where(column < cutoff).limit(_STEP).correlate(None)
    return connection.execute(delete(column.table).where(tuple_(*identity).in_(old))).rowcount
