"""A typed reason may quote any post that its page showed, so the erasure of any of them must find it."""

from collections.abc import Iterable, Iterator

from sqlalchemy import Connection, select

from hatesift_stream.db.database import insert_new
from hatesift_stream.db.schema import handles, posts
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import Alert
from hatesift_stream.review.context import parent_of
from hatesift_stream.review.erasure import Name, Trail


def tie_reason(connection: Connection, action: str, shown_events: Iterable[str]) -> None:
    """The handles never expire, since the reason outlives the rows that were left for later, and the parents."""
    stored = connection.scalars(select(posts.c.alert).where(posts.c.event.in_(shown_events))).all()
    names = {name for alert in stored for name in _names_shown(connection, read_as(Alert, alert))}
    insert_new(connection, handles, [name._asdict() | {"event": action, "own": False} for name in names])


def _names_shown(connection: Connection, alert: Alert) -> Iterator[Name]:
    yield from Trail.of(alert).names
    parent = parent_of(connection, alert)
    if parent:
        yield Name.of("post", alert.source, str(alert.reply_to))
        if parent.author:
            yield Name.of("author", alert.source, parent.author)
