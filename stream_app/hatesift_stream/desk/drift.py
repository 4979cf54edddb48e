"""Drift as a chart, and its alarms in plain words."""

from datetime import UTC, datetime
from typing import NamedTuple

from hatesift_stream.desk.charts import Chart, Series
from hatesift_stream.desk.wording import ATTRIBUTES
from hatesift_stream.events.shapes import DriftWindow, Moved

_COLOURS = ("accent", "offensive", "normal", "violet", "pink", "teal", "unscored", "hate")
# Each signal's name on the chart, and what it means when it passes its limit.
_SIGNALS = {
    "vectors": ("subjects", "Posts are about other things than before"),
    "words": ("new words", "Words that were rare have become common"),
    "aspects": ("kinds of post", "The mix of kinds of post has shifted"),
    "scores": ("hate scores", "The model's hate scores have shifted"),
    "disagreement": ("disagreement", "The disagreement among the model's parts has changed"),
    "unscored": ("unscored", "The share of posts that the model cannot read has changed"),
    "attributes": ("attributes", "The model's other scores are spread differently"),
    "moderators": ("verdicts", "Moderators disagree with the model more often"),
}
# These surge with any new phrase, and tell a reader nothing.
_SMALL_WORDS = "a an and are be but for have i in is it not of on or that the they this to was we with you".split()


class Alarm(NamedTuple):
    at: float
    findings: list[str]
    words: list[str]
    ids: list[str]


def explain(window: DriftWindow) -> Alarm:
    moved = window.moved or Moved()
    signals = moved.signals or [name for name, value in window.signals.items() if (value or 0) >= 1]
    findings = []
    for signal in signals:
        _, meaning = _SIGNALS.get(signal, (signal, f"The signal {signal} has moved"))
        if signal == "aspects" and moved.aspect:
            meaning += f" towards “{moved.aspect}”"
        meaning += _direction(signal, moved)
        if signal == "attributes" and moved.attributes:
            named = (ATTRIBUTES.get(name, name).lower() + _direction(name, moved) for name in moved.attributes)
            meaning += f" ({'; '.join(named)})"
        size = window.signals.get(signal)
        findings.append(f"{meaning}: {size:.1f} times the limit." if size else f"{meaning}.")
    return Alarm(window.seconds, findings, [word for word in moved.words if word not in _SMALL_WORDS], moved.ids)


def drift_chart(windows: list[DriftWindow]) -> Chart:
    series = []
    for n, signal in enumerate(dict.fromkeys(name for window in windows for name in window.signals)):
        name, _ = _SIGNALS.get(signal, (signal, ""))
        series.append(Series(name, _COLOURS[n % len(_COLOURS)], [window.signals.get(signal) for window in windows]))
    slots = [f"{datetime.fromtimestamp(window.seconds, UTC):%d %b %H:%M}" for window in windows]
    return Chart("Drift signals", slots, series, lambda value: f"{round(value, 2):g}", least_top=2, limit=1)


def _direction(name: str, moved: Moved) -> str:
    if name in moved.rose:
        return ", higher than before"
    return ", lower than before" if name in moved.fell else ""
