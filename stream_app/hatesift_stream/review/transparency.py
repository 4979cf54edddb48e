"""The figures of a transparency report. They come from rows that hold no text and are never deleted."""

from collections import Counter
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Engine, func, select

from hatesift_stream.db.schema import detections, verdicts

NO_PRESET = "No preset reason"
# Every other reason for an alert is a finding of the model.
_DETECTORS = {
    "report": "users' reports",
    "rule": "rules",
    "sample": "random samples",
    "drift": "drift alarms",
    "repeated": "repeat authors",
}


class Figure(NamedTuple):
    section: str
    name: str
    value: float | None


def figures_between(engine: Engine, start: float, end: float) -> list[Figure]:
    """A decision is the first verdict on a post, unless it was undone. Second reviews decide nothing."""
    is_in_period = (verdicts.c.at >= start) & (verdicts.c.at < end) & ~verdicts.c.undone
    is_decision = is_in_period & verdicts.c.overturns.is_(None) & verdicts.c.checks.is_(None)
    is_decision &= verdicts.c.kind != "repeated"
    with engine.connect() as connection:
        return [
            *_detections(connection, start, end),
            *_decisions(connection, is_decision),
            Figure("time", "median seconds to a decision", _median_wait(connection, is_decision)),
            *_rulings(connection, is_in_period),
        ]


def _detections(connection: Connection, start: float, end: float) -> list[Figure]:
    groups = (detections.c.kind, detections.c.rule, detections.c.left_out)
    query = select(*groups, func.count()).where(detections.c.at >= start, detections.c.at < end).group_by(*groups)
    by_detector = Counter(dict.fromkeys(["the model", *_DETECTORS.values()], 0))
    by_rule: Counter[str] = Counter()
    left_out = 0
    for kind, rule, is_left_out, count in connection.execute(query):
        by_detector[_DETECTORS.get(kind, "the model")] += count
        if rule:
            by_rule[rule] += count
        if is_left_out:
            left_out += count
    totals = {"alerts": by_detector.total(), "left out by the review budget": left_out}
    return [*_section("volume", totals), *_section("detected by", by_detector), *_section("rules", by_rule)]


def _decisions(connection: Connection, is_decision: ColumnElement[bool]) -> list[Figure]:
    groups = (verdicts.c.label, verdicts.c.preset, verdicts.c.abuse, verdicts.c.unread)
    by_label = Counter(hate=0, offensive=0, normal=0)
    by_reason: Counter[str] = Counter()
    by_abuse: Counter[str] = Counter()
    unread = 0
    query = select(*groups, func.count()).where(is_decision).group_by(*groups).order_by(verdicts.c.label)
    for label, preset, abuse, is_unread, count in connection.execute(query):
        by_label[label] += count
        by_reason[f"{label}: {preset or NO_PRESET}"] += count
        by_abuse.update(dict.fromkeys(abuse, count))
        if is_unread:
            unread += count
    return [
        *_section("decisions", {"all": by_label.total(), **by_label, "by a bulk step, unread": unread}),
        *_section("reasons", by_reason),
        *_section("abuse", by_abuse),
    ]


def _median_wait(connection: Connection, is_decision: ColumnElement[bool]) -> float | None:
    count = connection.execute(select(func.count(verdicts.c.waited)).where(is_decision)).scalar_one()
    if not count:
        return None
    waits = select(verdicts.c.waited).where(is_decision, verdicts.c.waited.is_not(None)).order_by(verdicts.c.waited)
    middle = connection.scalars(waits.offset((count - 1) // 2).limit(1 if count % 2 else 2)).all()
    return round(float(sum(middle)) / len(middle), 1)


def _rulings(connection: Connection, is_in_period: ColumnElement[bool]) -> list[Figure]:
    earlier = verdicts.alias()
    is_reversal = earlier.c.label != verdicts.c.label
    counts = {
        "appeals decided": func.count().filter(verdicts.c.appeal),
        "reversed on appeal": func.count().filter(verdicts.c.appeal, is_reversal),
        "reversed without an appeal": func.count().filter(~verdicts.c.appeal, is_reversal),
        "upheld": func.count().filter(~is_reversal),
    }
    query = select(*counts.values()).join_from(verdicts, earlier, earlier.c.id == verdicts.c.overturns)
    values = connection.execute(query.where(is_in_period)).one()
    return _section("appeals", dict(zip(counts, values, strict=True)))


def _section(title: str, values: dict[str, Any]) -> list[Figure]:
    return [Figure(title, name, value) for name, value in values.items()]
