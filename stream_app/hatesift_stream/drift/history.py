"""The drift events, for the desk's chart and the refresher."""

from datetime import UTC, datetime

from sqlalchemy import Engine, select

from hatesift_stream.db.clock import running_time
from hatesift_stream.db.database import insert_new, writing
from hatesift_stream.db.schema import drift_windows
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import DriftWindow, as_event
from hatesift_stream.events.times import DAY

# By their arrival, since a producer may stamp records with any time.
_NEWEST_FIRST = (drift_windows.c.received.desc(), drift_windows.c.at.desc())


def record_windows(engine: Engine, windows: list[DriftWindow]) -> None:
    rows = [
        {"key": window.key, "at": window.seconds, "alarm": window.alarm, "event": as_event(window)}
        for window in windows
    ]
    with writing(engine) as connection:
        received = running_time(connection)
        insert_new(connection, drift_windows, [row | {"received": received} for row in rows])


def latest_alarm(engine: Engine) -> datetime | None:
    query = select(drift_windows.c.at).where(drift_windows.c.alarm).order_by(*_NEWEST_FIRST).limit(1)
    with engine.connect() as connection:
        at = connection.scalar(query)
    return None if at is None else datetime.fromtimestamp(at, UTC)


def has_recent_alarm(engine: Engine) -> bool:
    """Whether one has arrived in the last day."""
    with engine.connect() as connection:
        is_recent = drift_windows.c.received > running_time(connection) - DAY
        return (
            connection.scalar(select(drift_windows.c.key).where(is_recent, drift_windows.c.alarm).limit(1)) is not None
        )


def latest_windows(engine: Engine, count: int, alarms_only: bool = False) -> list[DriftWindow]:
    """Newest first."""
    query = select(drift_windows.c.event).order_by(*_NEWEST_FIRST).limit(count)
    with engine.connect() as connection:
        events = connection.scalars(query.where(drift_windows.c.alarm) if alarms_only else query)
        return [read_as(DriftWindow, event) for event in events]
