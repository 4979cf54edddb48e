"""Time as the store counts it. Anyone can set a wall clock, so a jump must neither expire nor hold up anything.

Rows age by the running time, which the store keeps for itself: it never goes back and never leaps. The time for which
Hatesift was stopped counts too, but only once the wall clock has stood by it for an hour.
"""

import logging
import time
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, extract, func, insert, select, update

from hatesift_stream.db.schema import clock, stops
from hatesift_stream.events.times import DAY

LONGEST_STEP = 120  # twice the time between two ticks
DOUBT_SECONDS = 3600
_JITTER_SECONDS = 5
# Unlike `time.monotonic`, it goes on while the host sleeps. On macOS the monotonic clock of POSIX does so.
_SINCE_BOOT = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)

log = logging.getLogger(__name__)


def wall_time(connection: Connection) -> float:
    """Hosts' clocks differ, so the server's decides."""
    if connection.dialect.name == "sqlite":
        return time.time()
    return float(connection.execute(select(extract("epoch", func.clock_timestamp()))).scalar_one())


def uptime() -> float:
    """Nobody can set this clock, but only its own host knows it."""
    return time.clock_gettime(_SINCE_BOOT)


def running_time(connection: Connection) -> float:
    last_tick = connection.execute(select(clock)).one()
    return float(last_tick.running + _counted(wall_time(connection) - last_tick.wall))


def is_pending(deadline: ColumnElement[Any], now: float, length: float | ColumnElement[Any]) -> ColumnElement[bool]:
    """Whether a wait of `length` seconds still lasts. It is over if the clock has gone back to before its start."""
    return (deadline > now) & (deadline - length <= now + _JITTER_SECONDS)


def tick(connection: Connection, witnessed: float | None) -> None:
    """Advances the running time. `witnessed` is the uptime since the caller's last tick, and None for its first."""
    last_tick = connection.execute(select(clock)).one()
    wall = wall_time(connection)
    step = wall - last_tick.wall
    running = last_tick.running + _counted(step)
    connection.execute(update(clock).values(running=running, wall=wall))

    if step < -_JITTER_SECONDS:
        log.warning("The clock has gone back by %.0f s. Expiry goes by the time that has really passed.", -step)
        if step < -LONGEST_STEP:  # so what looked like a stop may have been a clock that was ahead
            connection.execute(delete(stops).where(stops.c.at > running - DOUBT_SECONDS))
    elif witnessed is not None and step > witnessed + LONGEST_STEP:
        log.warning("The clock has jumped ahead by %.0f s. Expiry goes by the time that has really passed.", step)
    elif step > LONGEST_STEP:
        connection.execute(insert(stops).values(at=running, seconds=step - LONGEST_STEP))
        if step > DOUBT_SECONDS:
            log.info("The clock says that %.1f hours passed in a stop. They count from an hour hence.", step / 3600)


def ago(connection: Connection, days: float) -> float:
    """The running time of that many days ago."""
    moment = running_time(connection)
    remaining = days * DAY
    believed = select(stops).where(stops.c.at < moment - DOUBT_SECONDS).order_by(stops.c.at.desc())
    for stop in connection.execute(believed).all():
        if moment - stop.at >= remaining:
            break
        remaining = max(remaining - (moment - stop.at) - stop.seconds, 0)
        moment = stop.at
    return moment - remaining


def _counted(step: float) -> float:
    return min(max(step, 0), LONGEST_STEP)
