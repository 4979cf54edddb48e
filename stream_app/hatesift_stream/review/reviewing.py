"""The queue as one moderator sees it. An item is with one of them at a time."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine, Row, Select, delete, func, select, union_all, update

from hatesift_stream.db.clock import is_pending, wall_time
from hatesift_stream.db.database import insert_new, writing
from hatesift_stream.db.schema import items, languages, listings, moderators, posts, reports, skips
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import Alert
from hatesift_stream.review import audit, budget, quoting
from hatesift_stream.review.errors import ConflictError
from hatesift_stream.review.items import View, list_as_handed_over
from hatesift_stream.review.moderators import Moderator

PAGE = 25
COUNT_LIMIT = 1000  # an exact count would read the whole queue
HOLD_SECONDS = 600
SKIP_SECONDS = 3600
_MOST_HOLDS = 3  # one for each tab, within reason
_RENEWED_AFTER_SECONDS = 60


class QueueEntry(NamedTuple):
    """An item as the queue lists it, with its most urgent post."""

    id: int
    size: int
    priority: float
    alert: Alert
    is_pile_on: bool
    reports: int
    is_handed_over: bool


class Waiting(NamedTuple):
    entries: list[QueueEntry]
    total: int  # up to one past `COUNT_LIMIT`
    skipped: int  # under any filters


def waiting(engine: Engine, moderator: Moderator, view: View, page: int = 0) -> Waiting:
    """Most urgent first."""
    with engine.connect() as connection:
        ids = connection.scalars(_available(connection, moderator, view).limit(COUNT_LIMIT + 1)).all()
        entries = [
            QueueEntry(
                row.id, row.size, row.priority, read_as(Alert, row.alert), row.is_pile_on, row.reports, row.is_handed
            )
            for row in connection.execute(_entries(list(ids[page * PAGE : (page + 1) * PAGE])))
        ]
        skipped = _skipped(moderator.id, wall_time(connection)).subquery()
        return Waiting(entries, len(ids), connection.execute(select(func.count()).select_from(skipped)).scalar_one())


def seen_languages(engine: Engine) -> list[str]:
    with engine.connect() as connection:
        return list(connection.scalars(select(languages.c.code).order_by(languages.c.code)))


def claim_next(engine: Engine, moderator: Moderator, view: View) -> int | None:
    with writing(engine) as connection:
        item: int | None = connection.scalar(_available(connection, moderator, view).limit(1))
        if item is not None:
            hold(connection, moderator.id, item)
        return item


def claim(engine: Engine, moderator: Moderator, item: int) -> None:
    """Takes the item, or keeps it for longer. Since an open page asks often, a fresh hold is left as it is."""
    with engine.connect() as connection:
        row = require_open(connection, moderator, item)
        is_mine = row.is_held and row.holder == moderator.id
        if is_mine and row.held_until - wall_time(connection) > HOLD_SECONDS - _RENEWED_AFTER_SECONDS:
            return
    with writing(engine) as connection:
        require_open(connection, moderator, item)
        hold(connection, moderator.id, item)


def check(engine: Engine, moderator: Moderator, item: int) -> None:
    """Raises `ConflictError` if the moderator could not take the item."""
    with engine.connect() as connection:
        require_open(connection, moderator, item)


def release(engine: Engine, moderator: Moderator, item: int) -> None:
    with writing(engine) as connection:
        _let_go(connection, moderator.id, item)


def skip(engine: Engine, moderator: Moderator, item: int) -> None:
    """Leaves it to the others for an hour."""
    with writing(engine) as connection:
        require_open(connection, moderator, item)
        connection.execute(delete(skips).where(skips.c.item == item, skips.c.moderator == moderator.id))
        until = wall_time(connection) + SKIP_SECONDS
        insert_new(connection, skips, [{"item": item, "moderator": moderator.id, "until": until}])
        _let_go(connection, moderator.id, item)


def unskip(engine: Engine, moderator: Moderator, item: int | None = None) -> None:
    """Takes back one skip, or all of them."""
    theirs = delete(skips).where(skips.c.moderator == moderator.id)
    with writing(engine) as connection:
        connection.execute(theirs if item is None else theirs.where(skips.c.item == item))


def hand_over(engine: Engine, moderator: Moderator, item: int, note: str, shown_events: Collection[str]) -> None:
    """From now on only leads are offered the item."""
    with writing(engine) as connection:
        row = require_open(connection, moderator, item)
        kept = None if quoting.showed_erased_text(connection, shown_events) else note
        connection.execute(update(items).where(items.c.id == item).values(handed_by=moderator.id, note=kept))
        quoting.tie(connection, quoting.note_key(item), shown_events)
        list_as_handed_over(connection, item)
        _let_go(connection, moderator.id, item)
        first = select(posts.c.post_key).where(posts.c.item == item).order_by(posts.c.rank, posts.c.id).limit(1)
        audit.record(connection, audit.Actor(moderator.id), "hand-over", posts=row.size, post=connection.scalar(first))


def require_open(connection: Connection, moderator: Moderator, item: int) -> Row[Any]:
    is_held = is_pending(items.c.held_until, wall_time(connection), HOLD_SECONDS).label("is_held")
    query = select(items, is_held, moderators.c.name).outerjoin(moderators, moderators.c.id == items.c.holder)
    row = connection.execute(query.where(items.c.id == item)).first()
    if row is None or row.not_for == moderator.id:
        raise ConflictError("That item has left the queue: it was judged, deleted or has expired.")
    if row.handed_by and not moderator.lead:
        raise ConflictError("That item has been handed to the leads.")
    if row.holder not in (None, moderator.id) and row.is_held:
        raise ConflictError(f"That item is with {row.name}.")
    return row


def hold(connection: Connection, moderator: int, item: int) -> None:
    """The moderator's oldest holds end, so that nobody hoards items by opening them."""
    is_other = (items.c.holder == moderator) & (items.c.id != item)
    oldest = select(items.c.id).where(is_other).order_by(items.c.held_until.desc()).offset(_MOST_HOLDS - 1)
    connection.execute(update(items).where(items.c.id.in_(oldest.correlate(None))).values(holder=None))
    until = wall_time(connection) + HOLD_SECONDS
    connection.execute(update(items).where(items.c.id == item).values(holder=moderator, held_until=until))
    budget.protect(connection, item)


def _let_go(connection: Connection, moderator: int, item: int) -> None:
    connection.execute(update(items).where(items.c.id == item, items.c.holder == moderator).values(holder=None))


def _entries(ids: list[int]) -> Select[Any]:
    inside = posts.alias()

    def of_the_item(column: Any, *order: Any) -> Any:
        first = select(column).where(inside.c.item == items.c.id).order_by(*order).limit(1)
        return first.correlate(items).scalar_subquery()

    most_urgent = of_the_item(inside.c.id, inside.c.rank, inside.c.id)
    first_text = of_the_item(inside.c.text_key, inside.c.text_key)
    last_text = of_the_item(inside.c.text_key, inside.c.text_key.desc())
    report_count = select(func.count()).where(reports.c.event == posts.c.event).scalar_subquery()
    return (
        select(items.c.id, items.c.size, items.c.priority, posts.c.alert)
        .add_columns((first_text != last_text).label("is_pile_on"), report_count.label("reports"))
        .add_columns(items.c.handed_by.is_not(None).label("is_handed"))
        .join_from(items, posts, posts.c.id == most_urgent)
        .where(items.c.id.in_(ids))
        .order_by(items.c.priority.desc(), items.c.id)
    )


def _skipped(moderator: int, now: float) -> Select[Any]:
    return select(skips.c.item).where(skips.c.moderator == moderator, is_pending(skips.c.until, now, SKIP_SECONDS))


def _available(connection: Connection, moderator: Moderator, view: View) -> Select[Any]:
    """One walk down the listings' index, past a few exceptions. Unlike `IS NOT NULL`, `> 0` uses an index."""
    now = wall_time(connection)
    is_held = is_pending(items.c.held_until, now, HOLD_SECONDS)
    exceptions = [
        select(items.c.id).where(items.c.holder > 0, items.c.holder != moderator.id, is_held),
        select(items.c.id).where(items.c.checks > 0, items.c.not_for == moderator.id),
        _skipped(moderator.id, now),
    ]
    if not moderator.lead:
        exceptions.append(select(items.c.id).where(items.c.handed_by > 0))
    listed = select(listings.c.item).where(listings.c.view == view.key, listings.c.item.not_in(union_all(*exceptions)))
    return listed.order_by(listings.c.rank, listings.c.item)
