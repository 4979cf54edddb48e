"""The review budget as a cap: of the items that arrive within a day, only the most urgent are let into the queue."""

from collections.abc import Iterable

from sqlalchemy import Connection, Engine, delete, func, insert, select, update

from hatesift_stream.db.clock import ago, running_time, wall_time
from hatesift_stream.db.database import chunks
from hatesift_stream.db.schema import admissions, detections, items, posts
from hatesift_stream.events.times import DAY
from hatesift_stream.review.items import withdraw


def charge(connection: Connection, new_items: Iterable[int]) -> None:
    now = running_time(connection)
    rows = [{"at": now, "item": item} for item in new_items]
    if rows:
        connection.execute(insert(admissions), rows)


def protect(connection: Connection, item: int) -> None:
    """An item that was opened or reported stays, whatever arrives later."""
    connection.execute(update(admissions).where(admissions.c.item == item).values(item=None))


def enforce(connection: Connection, budget: int) -> None:
    """The least urgent items leave the queue. Their posts stay stored, and a report brings one back."""
    is_recent = admissions.c.at > ago(connection, days=1)
    excess = connection.execute(select(func.count()).where(is_recent)).scalar_one() - budget
    if excess <= 0:
        return
    waiting = select(items.c.id).join(admissions, admissions.c.item == items.c.id).where(is_recent)
    least_urgent = waiting.order_by(items.c.priority, items.c.id.desc()).limit(excess)
    for chunk in chunks(connection.scalars(least_urgent).all()):
        events = select(posts.c.event).where(posts.c.item.in_(chunk))
        connection.execute(update(detections).where(detections.c.event.in_(events)).values(left_out=True))
        connection.execute(delete(admissions).where(admissions.c.item.in_(chunk)))
        withdraw(connection, posts.c.item.in_(chunk))


def left_out(engine: Engine) -> int:
    """How many of the last day's alerts the cap has kept out of the queue."""
    with engine.connect() as connection:
        is_recent = detections.c.at > wall_time(connection) - DAY
        return connection.execute(select(func.count()).where(detections.c.left_out, is_recent)).scalar_one()
