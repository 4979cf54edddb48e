"""Judged posts for a curve: from a labelled file, or from the desk.

The desk's verdicts are no fair sample of the feed. Moderators see every flagged post but only one in a thousand of the
others, and they judge the worst first. So each post is weighted by the chance that it was stored, and verdicts speak
only for posts that were queued for a like reason with a like score.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, Engine, select

from hatesift_models.errors import HatesiftError
from hatesift_models.progress import progress
from hatesift_models.scorer import Score, Scorer
from hatesift_stream.calibration.curve import UNSCORED, Curve, Observation
from hatesift_stream.db import clock
from hatesift_stream.db.schema import posts, verdicts
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import Alert
from hatesift_stream.events.times import DAY
from hatesift_stream.settings import Settings

# A post that only a user or a drift alarm pointed at is one of the unflagged, for which the random sample stands.
_BY_THE_POLICY = ("threat", "confident", "uncertain", "disagreement", "rule", "sample")
_SHORTEST_SPAN = 3600  # seconds. A shorter time says nothing of a day's volume


class Labelled(NamedTuple):
    text: str
    is_hate: bool | None


def curve_of_file(rows: Iterable[Labelled], scorer: Scorer, sample: float, days: float | None) -> Curve:
    observations = []
    with progress(None, "Scoring", unit="post") as bar:
        for batch in scorer.stream(rows, lambda row: row.text):
            observations += [Observation(_hate(score), row.is_hate, score.has("threat")) for row, score in batch]
            bar.update(len(batch))
    return Curve(observations, sample, days)


def curve_of_desk(database: Engine, scorer: Scorer, settings: Settings) -> Curve:
    """Posts that another model scored are scored again."""
    observations = []
    times = []
    stale = []
    with database.connect() as connection:
        for alert, label in _stored(connection, settings.keep_text_days):
            if alert.reason == "sample" and not settings.review_sample:
                continue
            observation = _as_stored(alert, label, settings.review_sample)
            times.append(alert.seconds)
            if alert.model == scorer.manifest.version:
                observations.append(observation)
            else:
                stale.append((alert.text or "", observation))
    if all(each.is_hate is None for each in (*observations, *(observation for _, observation in stale))):
        raise HatesiftError(
            f"The desk has no verdicts on posts of the last {settings.keep_text_days:g} days. Name a labelled file."
        )
    for batch in scorer.stream(stale, lambda pair: pair[0]):
        for (_, observation), score in batch:
            observations.append(observation._replace(hate=_hate(score), always_reaches=score.has("threat")))

    span = max(times) - min(times)
    days = span / DAY if span >= _SHORTEST_SPAN else None
    has_sample = any(each.stratum == "sample" for each in observations)
    return Curve(observations, settings.review_sample, days, has_unflagged=has_sample)


def _stored(connection: Connection, days: float) -> Iterator[tuple[Alert, str | None]]:
    """Judged posts outlive the others, so only the time in which both are kept is a fair picture.

    Of the copies of a text, one has the verdict, so that a flood does not pass for many opinions. A verdict that a
    bulk step gave to an unread text is no opinion either.
    """
    stands = (verdicts.c.event == posts.c.event) & verdicts.c.standing & verdicts.c.counted & ~verdicts.c.unread
    query = select(posts.c.alert, verdicts.c.label).outerjoin(verdicts, stands)
    query = query.where(posts.c.at >= clock.ago(connection, days))
    for stored, label in connection.execution_options(yield_per=1000).execute(query):
        alert = read_as(Alert, stored)
        if alert.reason in _BY_THE_POLICY and alert.scores:
            yield alert, label


def _as_stored(alert: Alert, label: str | None, sample: float) -> Observation:
    hate = (alert.scores or {}).get("hate", UNSCORED)
    is_hate = None if label is None else label == "hate"
    if alert.reason == "sample":
        return Observation(hate, is_hate, weight=1 / sample, stratum="sample")
    kind = alert.reason if alert.reason in ("threat", "rule") else "hate"
    tenth = min(int(hate * 10), 9)
    return Observation(hate, is_hate, always_reaches=kind != "hate", stratum=f"{kind} {tenth}")


def _hate(score: Score) -> float:
    return score.scores["hate"] if score.scores else UNSCORED
