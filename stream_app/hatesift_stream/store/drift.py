"""The drift events, for the desk's chart and the refresher."""

from datetime import UTC, datetime

from sqlalchemy import Engine, func, select

from hatesift_stream.store.database import insert_new, writing
from hatesift_stream.store.events import DriftWindow
from hatesift_stream.store.schema import drift_windows


def record_windows(engine: Engine, windows: list[DriftWindow]) -> None:
    rows = [
        {"key": window.key, "at": window.seconds, "alarm": window.alarm, "event": window.model_dump(mode="json")}
        for window in windows
    ]
    with writing(engine) as connection:
        insert_new(connection, drift_windows, rows)


def latest_alarm(engine: Engine) -> datetime | None:
    with engine.connect() as connection:
        at = connection.scalar(select(func.max(drift_windows.c.at)).where(drift_windows.c.alarm))
    return None if at is None else datetime.fromtimestamp(at, UTC)


def latest_windows(engine: Engine, count: int, alarms_only: bool = False) -> list[DriftWindow]:
    """Newest first."""
    query = select(drift_windows.c.event).order_by(drift_windows.c.at.desc()).limit(count)
    with engine.connect() as connection:
        events = connection.scalars(query.where(drift_windows.c.alarm) if alarms_only else query)
        return [DriftWindow.model_validate(event) for event in events]
