"""Empties the outbox. Every sink has the same rule: a request is tried again until it is delivered or refused."""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import Any

from aiohttp import ClientSession, ClientTimeout
from sqlalchemy import Engine

from hatesift_stream.actions import outbox
from hatesift_stream.actions.requests import Reply, Result
from hatesift_stream.actions.sink import Shipment, Sink, T
from hatesift_stream.db.database import OUTAGES, describe_outage

POLL_SECONDS = 0.5
FIRST_BACK_OFF = 1.0
LONGEST_BACK_OFF = 300.0
_REQUEST_TIMEOUT = ClientTimeout(total=15)
# These two add up to less than a claim lasts, so no other sender starts while this one is still sending.
_ROUND_SECONDS = 1
_SHIPMENT_SECONDS = 25

log = logging.getLogger(__name__)


async def send(engine: Engine, sinks: Sequence[Sink[Any]]) -> None:
    """Runs for ever. Several may run at once, and a slow sink does not hold up the others."""
    async with open_session() as session, asyncio.TaskGroup() as group:
        for sink in sinks:
            group.create_task(_keep_sending(engine, session, sink))
        await asyncio.Event().wait()


def open_session() -> ClientSession:
    return ClientSession(timeout=_REQUEST_TIMEOUT, trust_env=True)


async def send_once(engine: Engine, session: ClientSession, sink: Sink[T]) -> float | None:
    """Makes the requests of one claim. Returns the seconds until the next is due, or None if none was due."""
    claim = await asyncio.to_thread(outbox.claim, engine, sink)
    if claim is None:
        return None

    attempts = []
    deadline = time.monotonic() + _ROUND_SECONDS
    for shipment in claim.shipments:
        reply = await _deliver(session, sink, shipment)
        attempts.append((shipment, reply))
        if not reply.is_delivered or time.monotonic() > deadline:
            break

    pause = shipment.pause
    failures = 0
    if reply.result == Result.FAILED:
        pause = max(reply.wait, _back_off(claim.failures))
        failures = claim.failures + 1
        log.warning("%s failed (%s). Trying again in %.0f s.", sink.title, reply.cause, pause)
    elif reply.result == Result.REFUSED:
        pause = max(reply.wait, FIRST_BACK_OFF)
    await asyncio.to_thread(outbox.settle, engine, sink, attempts, pause, failures)
    return pause


async def _keep_sending(engine: Engine, session: ClientSession, sink: Sink[T]) -> None:
    while True:
        try:
            pause = await send_once(engine, session, sink)
            await asyncio.sleep(POLL_SECONDS if pause is None else min(pause, POLL_SECONDS))
        except OUTAGES as error:
            log.warning("%s waits for the database: %s", sink.title, describe_outage(error))
            await asyncio.sleep(10 * POLL_SECONDS)


async def _deliver(session: ClientSession, sink: Sink[T], shipment: Shipment[T]) -> Reply:
    """A sink may need several requests for one shipment, such as a sign-in."""
    try:
        async with asyncio.timeout(_SHIPMENT_SECONDS):
            return await sink.deliver(session, shipment)
    except TimeoutError:
        return Reply(Result.FAILED, "TimeoutError", is_in_doubt=True)


def _back_off(failures: int) -> float:
    return min(FIRST_BACK_OFF * 2.0 ** min(failures, 20), LONGEST_BACK_OFF)
