"""All that the database holds of some posts or authors, for the person who asks for their data."""

from typing import Any

from sqlalchemy import Connection, Engine, select

from hatesift_stream.db.database import chunks, writing
from hatesift_stream.db.schema import labels, parents, posts, reports, verdicts
from hatesift_stream.events.shapes import Event
from hatesift_stream.events.times import stamp
from hatesift_stream.review import audit
from hatesift_stream.review.erasing import ErasureRequest
from hatesift_stream.review.erasure import reach_of


def export(engine: Engine, request: ErasureRequest, actor: audit.Actor) -> dict[str, Any]:
    """It names no moderator and no reporter, and leaves out other people's retweets."""
    data: dict[str, list[Event]] = {"alerts": [], "imported_labels": [], "reports_made": [], "replied_to": []}
    with engine.connect() as connection:
        for events in chunks(reach_of(connection, request.names).events, 500):
            for name, found in _rows_of(connection, request, events).items():
                data[name] += found
    with writing(engine) as connection:
        fingerprints = [name.key for name in request.names]
        number = audit.record(connection, actor, "export", fingerprints=fingerprints, posts=len(data["alerts"]))
    return {"receipt": number, **data}


def _rows_of(connection: Connection, request: ErasureRequest, events: list[str]) -> dict[str, list[Event]]:
    stored = connection.execute(select(posts).where(posts.c.event.in_(events)))
    alerts = {
        row.event: row.alert | {"verdicts": [], "reports": []} for row in stored if _is_theirs(row.alert, request)
    }
    for row in connection.execute(select(verdicts).where(verdicts.c.event.in_(alerts)).order_by(verdicts.c.id)):
        verdict = {"at": stamp(row.at), "label": row.label, "abuse": row.abuse, "stands": row.standing}
        alerts[row.event]["verdicts"].append(verdict | {"preset": row.preset, "reason": row.reason})
    for row in connection.execute(select(reports).where(reports.c.event.in_(alerts))):
        alerts[row.event]["reports"].append({"at": stamp(row.at)})

    imported = connection.execute(select(labels).where(labels.c.event.in_(events))).all()
    made = connection.execute(select(reports).where(reports.c.key.in_(events))).all()
    replied_to = connection.scalars(select(parents.c.post).where(parents.c.event.in_(events))).all()
    return {
        "alerts": list(alerts.values()),
        "imported_labels": [{"id": row.post[0], "text": row.post[1], "label": row.label} for row in imported],
        "reports_made": [{"at": stamp(row.at), "reason": row.report[1]} for row in made],
        "replied_to": [{"text": text, "author": author} for text, author in replied_to],
    }


def _is_theirs(alert: Event, request: ErasureRequest) -> bool:
    return "original" not in alert or alert.get("id") in request.posts or alert.get("author") in request.authors
