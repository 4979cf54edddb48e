"""Alerts, deletions, edits and drift events, from their topics into the database."""

from collections import Counter
from collections.abc import Iterable

from sqlalchemy import Connection, Engine, select

from hatesift_stream.db.bulk import is_among
from hatesift_stream.db.database import writing
from hatesift_stream.db.drops import Drop, count_drops
from hatesift_stream.db.schema import posts
from hatesift_stream.drift.history import record_windows
from hatesift_stream.events.reading import read_events
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.shapes import Alert, DeletionEvent, DriftWindow, Edit, Event
from hatesift_stream.review import budget, reports, storing, versions
from hatesift_stream.review.erasure import Name, Trail, admit, erase
from hatesift_stream.review.items import Arrival


def take(engine: Engine, topic: Topic, events: list[Event], review_budget: int | None = None) -> None:
    """An event that was taken before changes nothing, so a rescore never overrides a person."""
    if topic == Topic.DELETIONS:
        _take_deletions(engine, read_events(DeletionEvent, events))
    elif topic == Topic.EDITS:
        _take_edits(engine, read_events(Edit, events))
    elif topic == Topic.DRIFT:
        record_windows(engine, read_events(DriftWindow, events))
    else:
        _take_alerts(engine, read_events(Alert, events), review_budget)


def _take_alerts(engine: Engine, alerts: list[Alert], review_budget: int | None) -> None:
    """Most alerts are plain, and workers store those side by side. For the others, each waits for its turn."""
    events = [alert.key for alert in alerts]
    firsts: dict[str, Arrival] = {}
    for event, alert in zip(events, alerts, strict=True):
        if event not in firsts:
            firsts[event] = Arrival.of(alert)

    plain = set() if review_budget else storing.store_plain(engine, firsts)
    rest = []
    for event, alert in zip(events, alerts, strict=True):
        if event in plain:
            plain.remove(event)  # A second alert on the same post is not plain.
        else:
            rest.append(alert)
    if rest or not alerts:  # An empty batch asks whether the database works.
        with writing(engine) as connection:
            _take_in_turn(connection, rest, {alert.key: firsts[alert.key] for alert in rest}, review_budget)


def _take_in_turn(
    connection: Connection, alerts: list[Alert], firsts: dict[str, Arrival], review_budget: int | None
) -> None:
    """A post's first alert stores it. A later one can only add a report, or what the model found in a reported post."""
    kinds = _stored_kinds(connection, firsts)
    unknown = {event: arrival for event, arrival in firsts.items() if event not in kinds}
    admitted = admit(connection, [Trail.of(arrival.alert) for arrival in unknown.values()])
    new = {event: arrival for event, arrival in unknown.items() if event in admitted}
    charged = storing.store(connection, new)
    if review_budget:
        budget.charge(connection, charged)

    kinds |= {event: arrival.alert.reason for event, arrival in new.items()}
    drops: Counter[Drop] = Counter()
    repeats = []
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
            repeats.append(alert)
    drops[Drop.REPEAT] = len(repeats)
    for reason, count in drops.items():
        count_drops(connection, "queue", reason, count)
    # A report quotes the text that its reporter saw, which says nothing of the text that the post has now.
    versions.note_sightings(connection, [alert for alert in repeats if alert.reason != "report"])
    if review_budget:
        budget.enforce(connection, review_budget)


def _stored_kinds(connection: Connection, events: Iterable[str]) -> dict[str, str]:
    query = select(posts.c.event, posts.c.kind).where(is_among(connection, posts.c.event, events))
    return {row.event: row.kind for row in connection.execute(query)}


def _take_edits(engine: Engine, edits: list[Edit]) -> None:
    trails = []
    for edit in edits:
        names = [Name.of("post", edit.source, post) for post in (edit.id, *edit.replaces)]
        trails.append(Trail(edit.key, names, stamp=edit.seconds))
    with writing(engine) as connection:
        admit(connection, trails)
        versions.note_sightings(connection, edits)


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
