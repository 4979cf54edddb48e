"""A typed reason or note may quote anything that its page showed, so the erasure of any of that must find it."""

from collections.abc import Collection, Iterator

from sqlalchemy import Connection, select

from hatesift_stream.db.clock import wall_time
from hatesift_stream.db.database import insert_new
from hatesift_stream.db.schema import erasures, handles, posts
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import Alert
from hatesift_stream.review.context import parent_of
from hatesift_stream.review.erasure import NOTE_PREFIX, Name, Trail
from hatesift_stream.review.reports import reports_on

_OPEN_SECONDS = 3600  # for so long after an erasure, a page that was open may still show what was erased


def note_key(item: int) -> str:
    return f"{NOTE_PREFIX}{item}"


def showed_erased_text(connection: Connection, shown_events: Collection[str]) -> bool:
    """Whether one of these posts has been erased, or lately its parent. No later erasure would find a quote of that."""
    alerts = _alerts(connection, shown_events)
    if len(alerts) < len(shown_events):
        return True
    parents = [Name.of("post", alert.source, alert.reply_to) for alert in alerts if alert.reply_to]
    was_stored = erasures.c.until.is_(None)
    is_recent = erasures.c.taken > wall_time(connection) - _OPEN_SECONDS
    query = select(erasures).where(erasures.c.key.in_([name.key for name in parents]), was_stored, is_recent)
    erased = connection.execute(query).all()
    return any(name.key == row.key and name.matches(row.source) for row in erased for name in parents)


def tie(connection: Connection, key: str, shown_events: Collection[str], item: int | None = None) -> None:
    """`key` is the action of a reason's verdicts, or a `note_key`. `item` is the one whose note was shown too.

    The handles never expire, since a reason outlives the rows that were left for later, and the parents.
    """
    names = {name for alert in _alerts(connection, shown_events) for name in _names_shown(connection, alert)}
    if item is not None:
        of_the_note = select(handles.c.key, handles.c.source).where(handles.c.event == note_key(item))
        names.update(Name(*row) for row in connection.execute(of_the_note))
    insert_new(connection, handles, [name._asdict() | {"event": key, "own": False} for name in names])


def _alerts(connection: Connection, events: Collection[str]) -> list[Alert]:
    stored = connection.scalars(select(posts.c.alert).where(posts.c.event.in_(events)))
    return [read_as(Alert, alert) for alert in stored]


def _names_shown(connection: Connection, alert: Alert) -> Iterator[Name]:
    trail = Trail.of(alert)
    yield from trail.names
    yield from trail.named
    for report in reports_on(connection, alert.key).earliest:
        yield Name.of("author", alert.source, report.reporter)
    parent = parent_of(connection, alert)
    if parent:
        yield Name.of("post", alert.source, str(alert.reply_to))
        if parent.author:
            yield Name.of("author", alert.source, parent.author)
