"""What the verdicts say about the model and about the moderators."""

import math
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from sqlalchemy import Engine, Integer, Select, cast, exists, func, select

from hatesift_stream.db.schema import moderators, posts, verdicts
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import Alert
from hatesift_stream.events.times import DAY

HISTORY_PAGE = 30
_AGREES = (verdicts.c.label == "hate") == verdicts.c.model_says_hate


class Share(NamedTuple):
    part: int = 0
    whole: int = 0

    @property
    def value(self) -> float | None:
        return self.part / self.whole if self.whole else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%. Unlike the textbook one it holds for the rare events that a sample finds."""
        z2, n = 1.96**2, self.whole
        spread = math.sqrt(z2 * (self.part * (n - self.part) / n + z2 / 4)) if n else z2 / 2
        return max(0, (self.part + z2 / 2 - spread) / (n + z2)), min(1, (self.part + z2 / 2 + spread) / (n + z2))


class Record(NamedTuple):
    texts: int
    with_model: Share
    with_peers: Share
    overturned: int


class Ruling(NamedTuple):
    id: int
    at: float
    moderator: str
    label: str
    reason: str | None
    state: str  # stands, undone, replaced, second or seen
    overturns: bool
    copies: int
    post: dict[str, str]
    alert: Alert | None  # None once it is erased
    second: tuple[str, str] | None  # who looked again, and their label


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
    query = query.where(verdicts.c.standing, verdicts.c.kind == "sample", verdicts.c.at >= since)
    with engine.connect() as connection:
        return Share(*connection.execute(query).one())


def records(engine: Engine, since: float) -> defaultdict[int, Record]:
    """By moderator. A second review counts for both people in it."""
    other = verdicts.alias()
    recent = (verdicts.c.at >= since) & verdicts.c.counted & ~verdicts.c.undone
    overturned = exists().where(other.c.overturns == verdicts.c.id, other.c.label != verdicts.c.label)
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


def history(engine: Engine, moderator: int | None, disputed: bool = False, before: int | None = None) -> list[Ruling]:
    """Newest first, one for each text. A dispute is a standing verdict whose second review differs."""
    second, checker, copy = verdicts.alias(), moderators.alias(), verdicts.alias()
    copies = select(func.count()).where(copy.c.action == verdicts.c.action, copy.c.copies == verdicts.c.copies)
    query: Select[Any] = (
        select(verdicts, moderators.c.name, posts.c.alert, copies.scalar_subquery().label("size"))
        .add_columns(checker.c.name.label("checker"), second.c.label.label("second"))
        .join(moderators, moderators.c.id == verdicts.c.moderator)
        .outerjoin(posts, posts.c.event == verdicts.c.event)
        .outerjoin(second, (second.c.checks == verdicts.c.id) & ~second.c.undone)
        .outerjoin(checker, checker.c.id == second.c.moderator)
        .where(verdicts.c.counted)
    )
    if moderator is not None:
        query = query.where(verdicts.c.moderator == moderator)
    if disputed:
        query = query.where(verdicts.c.standing, second.c.label != verdicts.c.label)
    if before is not None:
        query = query.where(verdicts.c.id < before)
    with engine.connect() as connection:
        return list(map(_ruling, connection.execute(query.order_by(verdicts.c.id.desc()).limit(HISTORY_PAGE))))


def _ruling(row: Any) -> Ruling:
    states = {"undone": row.undone, "stands": row.standing, "second": row.checks, "seen": row.kind == "repeated"}
    return Ruling(
        row.id,
        row.at,
        row.name,
        row.label,
        row.reason,
        next((state for state, holds in states.items() if holds), "replaced"),
        row.overturns is not None,
        row.size,
        row.post,
        row.alert and read_as(Alert, row.alert),
        row.checker and (row.checker, row.second),
    )
