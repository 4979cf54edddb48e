"""An edited post waits in the queue once, at its latest version."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select, update

from hatesift_stream.db.bulk import is_among
from hatesift_stream.db.schema import handles, posts
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import Alert, Edit
from hatesift_stream.events.times import seconds_of
from hatesift_stream.review.items import reopen, withdraw


def current_versions(connection: Connection, post_keys: Iterable[str]) -> Sequence[Row[Any]]:
    query = select(posts).where(is_among(connection, posts.c.post_key, post_keys), ~posts.c.superseded)
    return connection.execute(query).all()


def with_rival_versions(connection: Connection, post_keys: Iterable[str]) -> Sequence[str]:
    """Those of the posts of which more than one version counts as the latest."""
    current = select(posts.c.post_key).where(is_among(connection, posts.c.post_key, post_keys), ~posts.c.superseded)
    return connection.scalars(current.group_by(posts.c.post_key).having(func.count() > 1)).all()


def supersede(connection: Connection, post_keys: Collection[str], returned: Sequence[Row[Any]] = ()) -> None:
    """Leaves the latest version of each post in the queue, whichever arrived last. That may be a `returned` one."""
    if not post_keys:
        return
    rows = [*current_versions(connection, post_keys), *returned]
    times = last_seen(connection, [row.event for row in rows])
    versions = defaultdict(list)
    for row in sorted(rows, key=lambda row: _place_in_time(row, times)):
        versions[row.post_key].append(row)

    outdated = []
    for *earlier, latest in versions.values():
        outdated += [row.id for row in earlier]
        if latest.superseded:
            _restore(connection, latest)
    is_outdated = is_among(connection, posts.c.id, outdated)
    withdraw(connection, is_outdated)
    connection.execute(update(posts).where(is_outdated).values(superseded=True))


def note_sightings(connection: Connection, sightings: Sequence[Alert | Edit]) -> None:
    """A version that comes again with a later time is an edit back to that text. A replay has the old time."""
    if not sightings:
        return
    is_later = (handles.c.event == bindparam("version")) & handles.c.own & (handles.c.stamp < bindparam("seen"))
    times = [{"version": each.key, "seen": each.seconds} for each in sightings]
    connection.execute(update(handles).where(is_later).values(stamp=bindparam("seen")), times)
    is_sighted = is_among(connection, posts.c.event, {each.key for each in sightings})
    returned = connection.execute(select(posts).where(is_sighted, posts.c.superseded)).all()
    supersede(connection, {row.post_key for row in returned}, returned)


def last_seen(connection: Connection, events: Iterable[str]) -> dict[str, float]:
    """The time of the latest record that had each of these versions."""
    is_theirs = is_among(connection, handles.c.event, events) & handles.c.own & handles.c.stamp.is_not(None)
    seen = func.max(handles.c.stamp).label("seen")
    query = select(handles.c.event, seen).where(is_theirs).group_by(handles.c.event)
    return {row.event: row.seen for row in connection.execute(query)}


def _restore(connection: Connection, version: Row[Any]) -> None:
    """A version that was judged keeps its verdict, and does not wait again."""
    connection.execute(update(posts).where(posts.c.id == version.id).values(superseded=False))
    if not version.judged:
        reopen(connection, [version])


def _place_in_time(version: Row[Any], times: dict[str, float]) -> tuple[float, ...]:
    """Versions travel on different topics, so the order of their arrival only breaks a tie."""
    alert = read_as(Alert, version.alert)
    scored = seconds_of(alert.scored_at) if alert.scored_at else 0
    return len(alert.replaces or ()), times.get(version.event, alert.seconds), scored, version.id
