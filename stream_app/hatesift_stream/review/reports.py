"""Users' reports. A post is stored once, however many people report it, and each of them counts once."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, exists, func, insert, select, update

from hatesift_stream.db import keys
from hatesift_stream.db.clock import wall_time
from hatesift_stream.db.database import insert_new
from hatesift_stream.db.schema import detections, posts, reports, terms
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.shapes import Alert
from hatesift_stream.review import budget
from hatesift_stream.review.erasure import Name, Trail, admit
from hatesift_stream.review.items import relist, reopen

SHOWN = 20


class StoredReport(NamedTuple):
    at: float
    reporter: str
    reason: str | None


class Reports(NamedTuple):
    total: int
    earliest: list[StoredReport]


def without_report(alert: Alert) -> dict[str, Any]:
    """A reporter is kept apart from the post, so that either can be erased alone."""
    return {name: value for name, value in alert.stored().items() if name != "report"}


def add_report(connection: Connection, alert: Alert) -> bool:
    """Whether the report is new. It brings a post that the budget left out into the queue, but not a judged one."""
    post = _stored(connection, alert)
    if post is None or not alert.report:
        return False
    key = stable_hash("report", post.event, alert.report.reporter)
    trail = Trail(key, own=[], author=Name.of("author", alert.source, alert.report.reporter), stamp=alert.seconds)
    if connection.scalar(select(exists().where(reports.c.key == key))) or not admit(connection, [trail]):
        return False
    report = [alert.report.reporter, alert.report.reason]
    connection.execute(insert(reports).values(key=key, event=post.event, at=wall_time(connection), report=report))
    if not post.judged and not post.superseded:
        item = post.item or reopen(connection, [post])
        connection.execute(update(detections).where(detections.c.event == post.event).values(left_out=False))
        budget.protect(connection, item)
        relist(connection, item, post, alert)
    return True


def add_finding(connection: Connection, alert: Alert) -> None:
    """For the alert on a post that was reported first. It tells what the model or a rule found.

    It may also be the first to name the post's author or URL, by which an erasure and the search must then find it.
    """
    post = _stored(connection, alert)
    if post is None or not admit(connection, [Trail.of(alert)]):
        return
    author = keys.author_key(alert.source, alert.author) if alert.author else post.author_key
    finding = {"alert": without_report(alert), "kind": alert.reason, "author_key": author}
    connection.execute(update(posts).where(posts.c.id == post.id).values(finding))
    insert_new(connection, terms, [{"term": term, "post": post.id} for term in keys.terms_of(None, alert.url)])
    if post.item:
        relist(connection, post.item, post, alert)


def reports_on(connection: Connection, event: str) -> Reports:
    earliest = select(reports).where(reports.c.event == event).order_by(reports.c.at).limit(SHOWN)
    found = [StoredReport(row.at, *row.report) for row in connection.execute(earliest)]
    if len(found) < SHOWN:
        return Reports(len(found), found)
    return Reports(connection.execute(select(func.count()).where(reports.c.event == event)).scalar_one(), found)


def _stored(connection: Connection, alert: Alert) -> Row[Any] | None:
    return connection.execute(select(posts).where(posts.c.event == alert.key)).first()
