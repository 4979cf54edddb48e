"""Alerts, deletions, edits and drift events, from their topics into the database."""

from collections import Counter
from collections.abc import Iterable

from sqlalchemy import Connection, Engine, insert, select

from hatesift_stream.db import keys
from hatesift_stream.db.clock import running_time, wall_time
from hatesift_stream.db.database import chunks, insert_new, writing
from hatesift_stream.db.drops import Drop, count_drops
from hatesift_stream.db.schema import detections, posts, terms
from hatesift_stream.drift.history import record_windows
from hatesift_stream.events.reading import read_events
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.shapes import Alert, DeletionEvent, DriftWindow, Edit, Event
from hatesift_stream.review import budget, reports, versions
from hatesift_stream.review.erasure import Name, Trail, admit, erase
from hatesift_stream.review.items import Arrival, gather


def take(engine: Engine, topic: Topic, events: list[Event], review_budget: int | None = None) -> None:
    """One transaction. An event that was taken before changes nothing, so a rescore never overrides a person."""
    if topic == Topic.DELETIONS:
        _take_deletions(engine, read_events(DeletionEvent, events))
    elif topic == Topic.EDITS:
        _take_edits(engine, read_events(Edit, events))
    elif topic == Topic.DRIFT:
        record_windows(engine, read_events(DriftWindow, events))
    else:
        _take_alerts(engine, read_events(Alert, events), review_budget)


def _take_alerts(engine: Engine, alerts: list[Alert], review_budget: int | None) -> None:
    """A post's first alert stores it. A later one can only add a report, or what the model found in a reported post."""
    # These are worked out before it is this writer's turn.
    firsts: dict[str, Arrival] = {}
    for alert in alerts:
        if alert.key not in firsts:
            firsts[alert.key] = Arrival.of(alert)

    with writing(engine) as connection:
        kinds = _stored_kinds(connection, firsts)
        unknown = {event: arrival for event, arrival in firsts.items() if event not in kinds}
        admitted = admit(connection, [Trail.of(arrival.alert) for arrival in unknown.values()])
        new = {event: arrival for event, arrival in unknown.items() if event in admitted}
        charged = _store(connection, new)
        if review_budget:
            budget.charge(connection, charged)

        kinds |= {event: arrival.alert.reason for event, arrival in new.items()}
        drops: Counter[Drop] = Counter()
        for alert in alerts:
            event = alert.key
            if event not in kinds:
                drops[Drop.WITHDRAWN] += 1
                continue
            is_news = new.pop(event, None) is not None
            if alert.reason == "report":
                is_news |= reports.add_report(connection, alert)
            elif kinds[event] == "report":
                reports.add_finding(connection, alert)
                kinds[event] = alert.reason
                is_news = True
            if not is_news:
                drops[Drop.REPEAT] += 1
        for reason, count in drops.items():
            count_drops(connection, "queue", reason, count)
        if review_budget:
            budget.enforce(connection, review_budget)


def _stored_kinds(connection: Connection, events: Iterable[str]) -> dict[str, str]:
    queries = (select(posts.c.event, posts.c.kind).where(posts.c.event.in_(chunk)) for chunk in chunks(events))
    return {row.event: row.kind for query in queries for row in connection.execute(query)}


def _store(connection: Connection, new: dict[str, Arrival]) -> list[int]:
    """Gives the new items that count against the review budget, which are all but the reported ones."""
    if not new:
        return []
    arrivals = list(new.values())
    version_counts = Counter(arrival.post_key for arrival in arrivals if arrival.post_key)
    earlier = versions.current_versions(connection, version_counts)
    gathered = gather(connection, arrivals, {row.post_key: row.item for row in earlier if row.item and not row.judged})

    received = running_time(connection)
    rows = [
        _post_row(arrival) | {"event": event, "item": item, "at": received}
        for (event, arrival), item in zip(new.items(), gathered.items, strict=True)
    ]
    stored = connection.execute(insert(posts).returning(posts.c.id, posts.c.event), rows).all()
    _list_terms(connection, {row.id: new[row.event].alert for row in stored})
    now = wall_time(connection)
    found = [{"event": key, "at": now, "kind": each.alert.reason, "rule": each.alert.rule} for key, each in new.items()]
    insert_new(connection, detections, found)

    version_counts.update(row.post_key for row in earlier)
    versions.supersede(connection, [key for key, count in version_counts.items() if count > 1])
    reported = {row["item"] for row in rows if row["kind"] == "report"}
    return [item for item in gathered.new_items if item not in reported]


def _post_row(arrival: Arrival) -> dict[str, object]:
    alert = arrival.alert
    return {
        "text_key": arrival.text_key,
        "post_key": arrival.post_key,
        "author_key": keys.author_key(alert.source, alert.author) if alert.author else None,
        "kind": alert.reason,
        "rank": -alert.priority,
        "alert": reports.without_report(alert),
    }


def _list_terms(connection: Connection, alerts: dict[int, Alert]) -> None:
    pairs = [(term, post) for post, alert in alerts.items() for term in keys.terms_of(alert.text, alert.url)]
    insert_new(connection, terms, [{"term": term, "post": post} for term, post in sorted(pairs)])


def _take_edits(engine: Engine, edits: list[Edit]) -> None:
    trails = []
    for edit in edits:
        names = [Name.of("post", edit.source, post) for post in (edit.id, *edit.replaces)]
        trails.append(Trail(edit.key, names, stamp=edit.seconds))
    with writing(engine) as connection:
        admit(connection, trails)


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
