"""What the verdicts say about the model and about the moderators."""

from collections import Counter, defaultdict
from typing import NamedTuple

from sqlalchemy import Engine, Integer, cast, exists, func, select

from hatesift_models.intervals import wilson_interval
from hatesift_stream.db.schema import verdicts
from hatesift_stream.events.times import DAY

_AGREES = (verdicts.c.label == "hate") == verdicts.c.model_says_hate


class Share(NamedTuple):
    part: int = 0
    whole: int = 0

    @property
    def value(self) -> float | None:
        return self.part / self.whole if self.whole else None

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.part, self.whole)


class Record(NamedTuple):
    texts: int
    with_model: Share
    with_peers: Share
    overturned: int


def agreement_by_day(engine: Engine, since: float) -> dict[int, Share]:
    """With the model, on hate or not, for each whole day from `since`."""
    day = cast(verdicts.c.at - since, Integer) // DAY
    scored = select(day.label("day"), _AGREES.label("agrees")).where(verdicts.c.standing, verdicts.c.counted)
    rows = scored.where(verdicts.c.at >= since, verdicts.c.model_says_hate.is_not(None)).subquery()
    query = select(rows.c.day, func.count().filter(rows.c.agrees), func.count()).group_by(rows.c.day)
    with engine.connect() as connection:
        return {number: Share(part, whole) for number, part, whole in connection.execute(query)}


def missed(engine: Engine, since: float) -> Share:
    """Of the unflagged posts that were drawn at random and judged, those that are hate."""
    query = select(func.count().filter(verdicts.c.label == "hate"), func.count())
    query = query.where(verdicts.c.standing, ~verdicts.c.unread, verdicts.c.kind == "sample", verdicts.c.at >= since)
    with engine.connect() as connection:
        return Share(*connection.execute(query).one())


def records(engine: Engine, since: float) -> defaultdict[int, Record]:
    """By moderator. A second review counts for both people in it."""
    other = verdicts.alias()
    recent = (verdicts.c.at >= since) & verdicts.c.counted & ~verdicts.c.undone
    # What counts is the label that stands in the end, so a verdict that was overturned and restored leaves no mark.
    overturned = verdicts.c.checks.is_(None) & exists().where(
        other.c.event == verdicts.c.event,
        other.c.standing,
        other.c.label != verdicts.c.label,
        other.c.moderator != verdicts.c.moderator,
    )
    counts = [func.count().filter(_AGREES), func.count(verdicts.c.model_says_hate), func.count().filter(overturned)]
    own = select(verdicts.c.moderator, func.count(), *counts).where(recent, verdicts.c.kind != "repeated")
    pairs = select(verdicts.c.moderator, other.c.moderator, verdicts.c.label == other.c.label)
    pairs = pairs.join(other, other.c.id == verdicts.c.checks).where(recent, ~other.c.undone)
    reviews: Counter[tuple[int, bool]] = Counter()
    found = defaultdict[int, Record](lambda: Record(0, Share(), Share(), 0))
    with engine.connect() as connection:
        for who, texts, agreed, scored, lost in connection.execute(own.group_by(verdicts.c.moderator)):
            found[who] = Record(texts, Share(agreed, scored), Share(), lost)
        for second, first, same in connection.execute(pairs):
            reviews.update([(first, bool(same)), (second, bool(same))])
    for who, _ in reviews:
        found[who] = found[who]._replace(with_peers=Share(reviews[who, True], reviews[who, True] + reviews[who, False]))
    return found
