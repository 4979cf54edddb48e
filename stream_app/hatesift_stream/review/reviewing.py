"""The queue as one moderator sees it. An item is with one of them at a time."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine, Select, delete, func, select, union_all, update

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.clock import is_pending, wall_time
from hatesift_stream.db.database import insert_new, writing
from hatesift_stream.db.schema import handles, items, languages, listings, moderators, posts, skips
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import Alert
from hatesift_stream.review.erasure import Name
from hatesift_stream.review.items import View

PAGE = 25
COUNT_LIMIT = 1000  # an exact count would read the whole queue
TEXTS_AT_ONCE = 10
HOLD_SECONDS = 600
SKIP_SECONDS = 3600


class ConflictError(HatesiftError):
    """Someone else, an erasure or expiry came first."""


class Entry(NamedTuple):
    id: int
    size: int
    priority: float
    alert: Alert
    is_pile_on: bool


class Copies(NamedTuple):
    key: str
    size: int
    alert: Alert  # the first of them


class Item(NamedTuple):
    id: int
    size: int
    priority: float
    texts: list[Copies]


def waiting(engine: Engine, moderator: int, view: View) -> tuple[list[Entry], int]:
    """The most urgent items, and how many there are, up to one past the limit."""
    inside = posts.alias()
    first = select(inside.c.id).where(inside.c.item == items.c.id).order_by(inside.c.text_key, inside.c.id).limit(1)
    last_text = select(func.max(inside.c.text_key)).where(inside.c.item == items.c.id).scalar_subquery()
    with engine.connect() as connection:
        ids = connection.scalars(_available(connection, moderator, view).limit(COUNT_LIMIT + 1)).all()
        query = (
            select(items.c.id, items.c.size, items.c.priority, posts.c.alert, posts.c.text_key != last_text)
            .join_from(items, posts, posts.c.id == first.correlate(items).scalar_subquery())
            .where(items.c.id.in_(ids[:PAGE]))
            .order_by(items.c.priority.desc(), items.c.id)
        )
        rows = connection.execute(query).all()
    return [Entry(*row)._replace(alert=read_as(Alert, row.alert)) for row in rows], len(ids)


def seen_languages(engine: Engine) -> list[str]:
    with engine.connect() as connection:
        return list(connection.scalars(select(languages.c.code).order_by(languages.c.code)))


def claim_next(engine: Engine, moderator: int, view: View) -> int | None:
    with writing(engine) as connection:
        item: int | None = connection.scalar(_available(connection, moderator, view).limit(1))
        hold(connection, moderator, item)
        return item


def claim(engine: Engine, moderator: int, item: int) -> None:
    """Also takes back a skip."""
    with writing(engine) as connection:
        require_open(connection, moderator, item)
        connection.execute(delete(skips).where(skips.c.item == item, skips.c.moderator == moderator))
        hold(connection, moderator, item)


def release(engine: Engine, moderator: int) -> None:
    with writing(engine) as connection:
        hold(connection, moderator, None)


def skip(engine: Engine, moderator: int, item: int) -> None:
    """Leaves it to the others for an hour."""
    with writing(engine) as connection:
        require_open(connection, moderator, item)
        connection.execute(delete(skips).where(skips.c.item == item, skips.c.moderator == moderator))
        until = wall_time(connection) + SKIP_SECONDS
        insert_new(connection, skips, [{"item": item, "moderator": moderator, "until": until}])
        hold(connection, moderator, None)


def open_item(engine: Engine, moderator: int, item: int) -> Item:
    """With only the first few texts of a large pile-on. A verdict never covers a text that was not shown."""
    texts = select(posts.c.text_key, func.count().label("size"), func.min(posts.c.id).label("first"))
    page = texts.where(posts.c.item == item).group_by(posts.c.text_key).order_by(posts.c.text_key)
    shown = page.limit(TEXTS_AT_ONCE).subquery()
    query = select(shown.c.text_key, shown.c.size, posts.c.alert).join(posts, posts.c.id == shown.c.first)
    with engine.connect() as connection:
        row = require_open(connection, moderator, item)
        copies = [Copies(*each[:2], read_as(Alert, each.alert)) for each in connection.execute(query)]
    if not copies:
        raise ConflictError("That item has just left the queue.")
    return Item(item, row.size, row.priority, sorted(copies, key=lambda each: -each.alert.priority))


def posts_named(engine: Engine, alert: Alert) -> list[Alert]:
    """The latest of the posts behind an author alert, as far as they are still stored."""
    names = [Name.of("post", alert.source, post) for post in (alert.ids or [])[-TEXTS_AT_ONCE:]]
    query = select(posts.c.alert).join(handles, handles.c.event == posts.c.event).order_by(posts.c.id.desc())
    query = query.where(handles.c.key.in_([name.key for name in names]), handles.c.own).limit(TEXTS_AT_ONCE)
    with engine.connect() as connection:
        found = [read_as(Alert, stored) for stored in connection.scalars(query)]
    return [post for post in found if post.source == alert.source]


def require_open(connection: Connection, moderator: int, item: int) -> Any:
    is_held = is_pending(items.c.held_until, wall_time(connection), HOLD_SECONDS).label("is_held")
    query = select(items, is_held, moderators.c.name).outerjoin(moderators, moderators.c.id == items.c.holder)
    row = connection.execute(query.where(items.c.id == item)).first()
    if row is None or row.not_for == moderator:
        raise ConflictError("That item has left the queue: it was judged, withdrawn or has expired.")
    if row.holder not in (None, moderator) and row.is_held:
        raise ConflictError(f"That item is with {row.name}.")
    return row


def hold(connection: Connection, moderator: int, item: int | None) -> None:
    """Lets go of any other."""
    connection.execute(update(items).where(items.c.holder == moderator).values(holder=None))
    if item is not None:
        until = wall_time(connection) + HOLD_SECONDS
        connection.execute(update(items).where(items.c.id == item).values(holder=moderator, held_until=until))


def _available(connection: Connection, moderator: int, view: View) -> Select[Any]:
    """One walk down the listings' index, past a few exceptions. Unlike `IS NOT NULL`, `> 0` uses an index."""
    now = wall_time(connection)
    is_held = is_pending(items.c.held_until, now, HOLD_SECONDS)
    exceptions = union_all(
        select(items.c.id).where(items.c.holder > 0, items.c.holder != moderator, is_held),
        select(items.c.id).where(items.c.checks > 0, items.c.not_for == moderator),
        select(skips.c.item).where(skips.c.moderator == moderator, is_pending(skips.c.until, now, SKIP_SECONDS)),
    )
    listed = select(listings.c.item).where(listings.c.view == view.key, listings.c.item.not_in(exceptions))
    return listed.order_by(listings.c.rank, listings.c.item)
