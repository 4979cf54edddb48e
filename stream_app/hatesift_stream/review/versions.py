"""An edited post waits in the queue once, at its latest version."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row, select, update

from hatesift_stream.db.database import chunks
from hatesift_stream.db.schema import posts
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import Alert
from hatesift_stream.events.times import seconds_of
from hatesift_stream.review.items import withdraw


def current_versions(connection: Connection, post_keys: Iterable[str]) -> list[Row[Any]]:
    query = select(posts).where(~posts.c.superseded)
    return [row for chunk in chunks(post_keys) for row in connection.execute(query.where(posts.c.post_key.in_(chunk)))]


def supersede(connection: Connection, post_keys: Iterable[str]) -> None:
    """Takes every version of these posts out of the queue but the latest, whichever of them arrived last."""
    versions = defaultdict(list)
    for row in current_versions(connection, post_keys):
        versions[row.post_key].append(row)
    earlier = [row.id for rows in versions.values() for row in sorted(rows, key=_place_in_time)[:-1]]
    for chunk in chunks(earlier):
        withdraw(connection, posts.c.id.in_(chunk))
        connection.execute(update(posts).where(posts.c.id.in_(chunk)).values(superseded=True))


def _place_in_time(version: Row[Any]) -> tuple[float, ...]:
    """Versions travel on different topics, so the order of their arrival only breaks a tie."""
    alert = read_as(Alert, version.alert)
    scored = seconds_of(alert.scored_at) if alert.scored_at else 0
    return len(alert.replaces or ()), alert.seconds, scored, version.id
