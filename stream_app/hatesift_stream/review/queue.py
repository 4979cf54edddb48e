"""Alerts, deletions, edits and drift events, from their topics into the database."""

from sqlalchemy import Engine, insert, select

from hatesift_stream.db.clock import running_time
from hatesift_stream.db.database import chunks, writing
from hatesift_stream.db.drops import Drop, count_drops
from hatesift_stream.db.schema import posts
from hatesift_stream.drift.history import record_windows
from hatesift_stream.events.reading import read_events
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.shapes import Alert, DeletionEvent, DriftWindow, Edit, Event
from hatesift_stream.review.erasure import Name, Traces, admit, erase
from hatesift_stream.review.items import gather, text_key


def take(engine: Engine, topic: Topic, events: list[Event]) -> None:
    """One transaction. An event that was taken before changes nothing, so a rescore never overrides a person."""
    if topic == Topic.DELETIONS:
        _take_deletions(engine, read_events(DeletionEvent, events))
    elif topic == Topic.EDITS:
        _take_edits(engine, read_events(Edit, events))
    elif topic == Topic.DRIFT:
        record_windows(engine, read_events(DriftWindow, events))
    else:
        _take_alerts(engine, read_events(Alert, events))


def _take_alerts(engine: Engine, alerts: list[Alert]) -> None:
    # Worked out before it is this writer's turn.
    traces = {alert.key: Traces.of(alert) for alert in alerts}
    waiting = {alert.key: (text_key(alert), alert) for alert in alerts}
    with writing(engine) as connection:
        for chunk in chunks(traces):
            for event in connection.scalars(select(posts.c.event).where(posts.c.event.in_(chunk))):
                del waiting[event]
        admitted = admit(connection, [traces[event] for event in waiting])
        new = {event: pair for event, pair in waiting.items() if event in admitted}
        received = running_time(connection)
        rows = [
            {"event": event, "item": item, "text_key": text, "at": received, "alert": alert.stored()}
            for (event, (text, alert)), item in zip(new.items(), gather(connection, list(new.values())), strict=True)
        ]
        if rows:
            connection.execute(insert(posts), rows)
        count_drops(connection, "queue", Drop.REPEAT, len(alerts) - len(waiting))
        count_drops(connection, "queue", Drop.WITHDRAWN, len(waiting) - len(new))


def _take_edits(engine: Engine, edits: list[Edit]) -> None:
    versions = [
        Traces(each.key, [Name.of("post", each.source, post) for post in (each.id, *each.replaces)], stamp=each.seconds)
        for each in edits
    ]
    with writing(engine) as connection:
        admit(connection, versions)


def _take_deletions(engine: Engine, deletions: list[DeletionEvent]) -> None:
    deleted_posts = [Name.of("post", each.source, each.id) for each in deletions if each.id]
    oldest_first = sorted(deletions, key=lambda each: each.seconds)
    accounts = {
        Name.of("author", each.source, each.author): each.seconds
        for each in oldest_first
        if each.author and not each.id
    }
    with writing(engine) as connection:
        erase(connection, [*deleted_posts, *accounts], up_to=accounts)
