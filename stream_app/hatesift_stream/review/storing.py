"""Writing new alerts into the tables, with one statement for each table however many they are."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from sqlalchemy import Connection, Engine, select
from sqlalchemy.exc import IntegrityError

from hatesift_stream.db import keys
from hatesift_stream.db.bulk import Values, insert_numbered, insert_rows, is_among
from hatesift_stream.db.clock import running_time, wall_time
from hatesift_stream.db.database import insert_new, writing
from hatesift_stream.db.schema import detections, posts, terms
from hatesift_stream.review import reports, versions
from hatesift_stream.review.erasure import Trail, add_handles, untouched
from hatesift_stream.review.items import Arrival, Gathered, add_languages, gather, grow

_TRIES = 2


def store_plain(engine: Engine, arrivals: Mapping[str, Arrival]) -> set[str]:
    """Stores the alerts that take nothing away and need no decision, beside other writers. Gives their events.

    Such an alert is the first news of a post, is no report, and has no erased name.
    """
    version_counts = Counter(arrival.post_key for arrival in arrivals.values())
    candidates = {
        event: arrival
        for event, arrival in arrivals.items()
        if arrival.post_key and version_counts[arrival.post_key] == 1 and arrival.alert.reason != "report"
    }
    if not candidates:
        return set()
    for _ in range(_TRIES):
        with suppress(IntegrityError):  # Another writer had the same post, text or thread, and has committed by now.
            return _try_to_store_plain(engine, candidates)
    return set()


def store(connection: Connection, new: Mapping[str, Arrival]) -> list[int]:
    """Gives the new items that count against the review budget, which are all but the reported ones."""
    arrivals = list(new.values())
    version_counts = Counter(arrival.post_key for arrival in arrivals if arrival.post_key)
    earlier = versions.current_versions(connection, version_counts)
    gathered = _insert(connection, new, {row.post_key: row.item for row in earlier if row.item and not row.judged})

    version_counts.update(row.post_key for row in earlier)
    versions.supersede(connection, [key for key, count in version_counts.items() if count > 1])
    placed = zip(arrivals, gathered.items, strict=True)
    reported = {item for arrival, item in placed if arrival.alert.reason == "report"}
    return [item for item in gathered.new_items if item not in reported]


def _try_to_store_plain(engine: Engine, candidates: Mapping[str, Arrival]) -> set[str]:
    post_keys = [str(arrival.post_key) for arrival in candidates.values()]
    trails = [Trail.of(arrival.alert) for arrival in candidates.values()]
    with writing(engine, shared=True) as connection:
        stored = select(posts.c.post_key).where(is_among(connection, posts.c.post_key, post_keys))
        known = set(connection.scalars(stored))
        trails = untouched(connection, [trail for trail in trails if candidates[trail.event].post_key not in known])
        add_handles(connection, trails)
        _insert(connection, {trail.event: candidates[trail.event] for trail in trails}, waiting_versions={})

    # Another writer may have stored an edit of the same post meanwhile. Whichever commits later sees both.
    with engine.connect() as connection:
        edited = versions.with_rival_versions(connection, post_keys)
    if edited:
        with writing(engine) as connection:
            versions.supersede(connection, edited)
    return {trail.event for trail in trails}


def _insert(connection: Connection, new: Mapping[str, Arrival], waiting_versions: Mapping[str, int]) -> Gathered:
    alerts = {event: arrival.alert for event, arrival in new.items()}
    gathered = gather(connection, list(new.values()), waiting_versions)
    received = running_time(connection)
    placed = zip(new.items(), gathered.items, strict=True)
    rows = [_post_row(event, arrival, item, received) for (event, arrival), item in placed]
    ids = insert_numbered(connection, posts, rows)

    listed = []
    for post, alert in zip(ids, alerts.values(), strict=True):
        listed += [(term, post) for term in keys.terms_of(alert.text, alert.url)]
    insert_rows(connection, terms, [{"term": term, "post": post} for term, post in sorted(listed)])
    now = wall_time(connection)
    found = [{"event": event, "at": now, "kind": alert.reason, "rule": alert.rule} for event, alert in alerts.items()]
    insert_new(connection, detections, found)

    # These come last, since other writers may need the same rows, as that of a raid's item.
    add_languages(connection, alerts.values())
    grow(connection, gathered.joining)
    return gathered


def _post_row(event: str, arrival: Arrival, item: int, received: float) -> Values:
    alert = arrival.alert
    return {
        "event": event,
        "item": item,
        "at": received,
        "text_key": arrival.text_key,
        "post_key": arrival.post_key,
        "author_key": keys.author_key(alert.source, alert.author) if alert.author else None,
        "kind": alert.reason,
        "rank": -alert.priority,
        "alert": reports.without_report(alert),
    }
