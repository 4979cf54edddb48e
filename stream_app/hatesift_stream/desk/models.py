"""Drift over time, the registry's versions, and what the gate said of each candidate."""

from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter, Response
from redis import RedisError

from hatesift_models.errors import HatesiftError
from hatesift_models.registry import Registry
from hatesift_stream.desk.charts import Chart, Series
from hatesift_stream.desk.visit import Desk, SignedIn
from hatesift_stream.drift.history import latest_windows
from hatesift_stream.drift.observer import PART_POSTS, WINDOW_PARTS, posts_waiting
from hatesift_stream.events.shapes import DriftWindow
from hatesift_stream.settings import Settings

WINDOWS = 288  # a day of them, at one every five minutes
_SHOWN = 10
_COLOURS = ("accent", "offensive", "normal", "violet", "pink", "teal", "unscored", "hate")

router = APIRouter()


@router.get("/models")
def models(visit: SignedIn) -> Response:
    windows = latest_windows(visit.engine, WINDOWS)[::-1]
    return visit.page(
        "models",
        chart=_drift_chart(windows) if any(window.signals for window in windows) else None,
        alarm_slots=[slot for slot, window in enumerate(windows) if window.alarm],
        alarms=latest_windows(visit.engine, _SHOWN, alarms_only=True),
        waiting=_posts_waiting(visit.desk),
        window_posts=PART_POSTS * WINDOW_PARTS,
        part_posts=PART_POSTS,
        drift_minutes=visit.desk.settings.drift_minutes,
        pinned=visit.desk.settings.model,
        **_registry(visit.desk.settings),
    )


def _posts_waiting(desk: Desk) -> int | None:
    try:
        return posts_waiting(desk.redis, desk.settings.topic_prefix)
    except RedisError:
        return None


def _drift_chart(windows: list[DriftWindow]) -> Chart:
    names = list(dict.fromkeys(name for window in windows for name in window.signals))
    series = [
        Series(name.replace("_", " "), _COLOURS[n % len(_COLOURS)], [window.signals.get(name) for window in windows])
        for n, name in enumerate(names)
    ]
    slots = [f"{datetime.fromtimestamp(window.seconds, UTC):%d %b %H:%M}" for window in windows]
    return Chart("Drift signals", slots, series, lambda value: f"{round(value, 2):g}", least_top=2, limit=1)


def _registry(settings: Settings) -> dict[str, Any]:
    try:
        registry = Registry(settings.registry_url, settings.cache_dir)
        versions, reports = registry.versions(), registry.reports()[::-1][:_SHOWN]
        promoted = registry.promoted() or versions[0].version
    except (HatesiftError, OSError) as error:
        return {"registry_problem": str(error)}
    return {"registry_problem": None, "versions": versions[::-1], "promoted": promoted, "reports": reports}
