"""Forgetting what is past its time."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import Column, Connection, Engine, delete, exists, select, tuple_, update
from sqlalchemy.exc import DBAPIError

from hatesift_stream.settings import Settings
from hatesift_stream.store.database import describe_outage, empty_log, writing
from hatesift_stream.store.events import DAY, expiry
from hatesift_stream.store.items import withdraw
from hatesift_stream.store.schema import (
    deliveries,
    drift_windows,
    erasures,
    handles,
    items,
    posts,
    sessions,
    skips,
    verdicts,
)

ROUND_SECONDS = 60.0
DRIFT_DAYS = 90
_STEP = 1000  # rows in a transaction, so that verdicts get their turn

log = logging.getLogger(__name__)


async def keep_tidy(engine: Engine, settings: Settings) -> None:
    """For ever. Several may run at once."""
    while True:
        try:
            await tidy(engine, settings)
        except DBAPIError as error:
            log.warning("Expiry waits for the database: %s", describe_outage(error))
        await asyncio.sleep(ROUND_SECONDS)


async def tidy(engine: Engine, settings: Settings) -> None:
    now, cutoff = time.time(), expiry(settings)
    jobs: list[Callable[[Connection], int]] = [
        partial(_expire_posts, cutoff),
        partial(_expire_second_reviews, cutoff),
        partial(_expire_deliveries, cutoff),
        partial(_expire_handles, cutoff),
        partial(_drop, erasures.c.until, now),
        partial(_drop, sessions.c.until, now),
        partial(_drop, skips.c.until, now),
        partial(_drop, drift_windows.c.at, now - DRIFT_DAYS * DAY),
    ]

    def step(job: Callable[[Connection], int]) -> int:
        with writing(engine) as connection:
            return job(connection)

    for job in jobs:
        while await asyncio.to_thread(step, job) == _STEP:
            await asyncio.sleep(0.1)  # as long as SQLite's waiting writers sleep
    await asyncio.to_thread(empty_log, engine)


def _expire_posts(cutoff: float, connection: Connection) -> int:
    old = connection.scalars(select(posts.c.event).where(~posts.c.judged, posts.c.at < cutoff).limit(_STEP)).all()
    withdraw(connection, posts.c.event.in_(old))
    connection.execute(update(verdicts).where(verdicts.c.event.in_(old)).values(reason=None))
    connection.execute(update(handles).where(handles.c.event.in_(old), handles.c.at.is_(None)).values(at=0))  # undone
    return connection.execute(delete(posts).where(posts.c.event.in_(old))).rowcount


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
    is_stored = exists().where(posts.c.event == handles.c.event)
    own, other = handles.alias(), handles.alias()
    is_judged = select(posts.c.judged).where(posts.c.event == other.c.event).scalar_subquery()
    leading = (
        select(own.c.event).join(other, other.c.key == own.c.key).where(own.c.event.in_(old), own.c.own, is_judged)
    )
    connection.execute(delete(handles).where(handles.c.event.in_(old), ~is_stored, handles.c.event.not_in(leading)))
    connection.execute(update(handles).where(handles.c.event.in_(old)).values(at=None))
    return len(old)


def _expire_deliveries(cutoff: float, connection: Connection) -> int:
    old = connection.execute(
        select(deliveries.c.id, deliveries.c.sent).where(deliveries.c.at < cutoff).limit(_STEP)
    ).all()
    if lost := sum(not row.sent for row in old):
        log.warning("%d events expired before their webhook took them.", lost)
    return connection.execute(delete(deliveries).where(deliveries.c.id.in_([row.id for row in old]))).rowcount


def _drop(column: Column[Any], cutoff: float, connection: Connection) -> int:
    identity = list(column.table.primary_key)
    old = select(*identity).where(column < cutoff).limit(_STEP).correlate(None)
    return connection.execute(delete(column.table).where(tuple_(*identity).in_(old))).rowcount
