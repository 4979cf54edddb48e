"""What the verdicts say about the model and about the moderators."""

from collections import Counter, defaultdict
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Engine, Integer, cast, exists, func, select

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


class ModeratorRecord(NamedTuple):
    texts: int = 0
    with_model: Share = Share()
    with_peers: Share = Share()
    overturned: int = 0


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


def records(engine: Engine, since: float) -> defaultdict[int, ModeratorRecord]:
    """By moderator. Someone with no verdicts has an empty record."""
    is_recent = (verdicts.c.at >= since) & verdicts.c.counted & ~verdicts.c.undone
    # What counts is the label that stands in the end, so a verdict that was overturned and restored leaves no mark.
    standing = verdicts.alias()
    is_overturned = verdicts.c.checks.is_(None) & exists().where(
        standing.c.event == verdicts.c.event,
        standing.c.standing,
        standing.c.label != verdicts.c.label,
        standing.c.moderator != verdicts.c.moderator,
    )
    counts = select(
        verdicts.c.moderator,
        func.count().label("texts"),
        func.count().filter(_AGREES).label("agreed"),
        func.count(verdicts.c.model_says_hate).label("scored"),
        func.count().filter(is_overturned).label("overturned"),
    )
    counts = counts.where(is_recent, verdicts.c.kind != "repeated").group_by(verdicts.c.moderator)

    found: defaultdict[int, ModeratorRecord] = defaultdict(ModeratorRecord)
    with engine.connect() as connection:
        for row in connection.execute(counts):
            with_model = Share(row.agreed, row.scored)
            found[row.moderator] = ModeratorRecord(texts=row.texts, with_model=with_model, overturned=row.overturned)
        for moderator, share in _agreement_with_peers(connection, is_recent).items():
            found[moderator] = found[moderator]._replace(with_peers=share)
    return found


def _agreement_with_peers(connection: Connection, which: ColumnElement[bool]) -> dict[int, Share]:
    """A second review counts for both people in it."""
    first = verdicts.alias()
    pairs = select(first.c.moderator, verdicts.c.moderator, first.c.label == verdicts.c.label)
    pairs = pairs.join_from(verdicts, first, first.c.id == verdicts.c.checks).where(which, ~first.c.undone)
    reviews: Counter[int] = Counter()
    agreements: Counter[int] = Counter()
    for *people, is_same in connection.execute(pairs):
        reviews.update(people)
        if is_same:
            agreements.update(people)
    return {moderator: Share(agreements[moderator], count) for moderator, count in reviews.items()}
