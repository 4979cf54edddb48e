"""Erasing a post's text from every table, and keeping it from coming back."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, case, delete, select, update

from hatesift_stream.events.outputs import digest
from hatesift_stream.store.database import ERASED, chunks, insert_new, upsert
from hatesift_stream.store.events import DAY, Alert
from hatesift_stream.store.items import withdraw
from hatesift_stream.store.schema import deliveries, erasures, handles, labels, posts, verdicts

# Most deletions in a feed are of posts that never raised an alert. They are remembered for four times as long as
# Kafka keeps an alert, and the others for good.
UNMATCHED_DAYS = 30


class Name(NamedTuple):
    """A post or an author. An empty source stands for any."""

    key: str
    source: str

    @classmethod
    def of(cls, kind: str, source: str | None, name: str) -> "Name":
        return cls(digest(kind, name), digest(source)[:8] if source else "")

    def matches(self, source: str) -> bool:
        return not self.source or not source or self.source == source


class Traces(NamedTuple):
    """The names whose erasure reaches an event."""

    event: str
    own: list[Name]  # the post and its earlier versions
    original: Name | None = None
    author: Name | None = None
    at: float | None = None
    written: float = 0  # an erased author's later posts are moderated like anyone's

    @classmethod
    def of(cls, alert: Alert) -> "Traces":
        return cls(
            alert.key,
            [Name.of("post", alert.source, post) for post in (alert.id, *(alert.replaces or ())) if post],
            Name.of("post", alert.source, alert.original) if alert.original else None,
            Name.of("author", alert.source, alert.author) if alert.author else None,
            alert.seconds,
            min(alert.seconds, alert.created_at.timestamp()) if alert.created_at else alert.seconds,
        )

    @property
    def names(self) -> list[Name]:
        return [name for name in (*self.own, self.original, self.author) if name]


class Erased(NamedTuple):
    posts: int = 0
    labels: int = 0
    deliveries: int = 0


def admit(connection: Connection, arrivals: Sequence[Traces]) -> set[str]:
    """The events that may be stored. From now on an erasure finds them."""
    erased = defaultdict(list)
    for chunk in chunks({name.key for traces in arrivals for name in traces.names}):
        for row in connection.execute(select(erasures).where(erasures.c.key.in_(chunk))):
            erased[row.key].append(row)

    def is_erased(traces: Traces) -> bool:
        return any(
            name.matches(row.source) and (name != traces.author or traces.written <= row.at)
            for name in traces.names
            for row in erased[name.key]
        )

    admitted = [traces for traces in arrivals if not is_erased(traces)]
    events = {traces.event for traces in admitted}
    # An edit can be the first news of which earlier posts a deletion meant.
    if versions := {name for traces in arrivals if traces.event not in events for name in traces.own if name.source}:
        erase(connection, versions, lasting=True)
        return admit(connection, admitted)
    rows = [
        {"key": name.key, "source": name.source, "event": traces.event, "own": name in traces.own, "at": traces.at}
        for traces in admitted
        for name in traces.names
    ]
    insert_new(connection, handles, rows)
    return events


def erase(connection: Connection, names: Iterable[Name], lasting: bool = False) -> Erased:
    """Reaches every version of a post, and its retweets. Verdicts stay, without their free-text reasons."""
    events: set[str] = set()
    asked = set(names)
    seen, pending, matched = set(asked), asked, set[Name]()
    while pending:
        hits = _find(connection, pending)
        matched |= {name for name, _ in hits}
        found = {event for _, event in hits} - events
        events |= found
        pending = _own_names(connection, found) - seen
        seen |= pending
    _remember(connection, seen, seen if lasting else matched)

    counts = dict.fromkeys((posts, labels, deliveries), 0)
    for chunk in chunks(events):
        connection.info[ERASED] = True
        withdraw(connection, posts.c.event.in_(chunk))
        for table in counts:
            waiting = [~deliveries.c.sent] if table is deliveries else []
            counts[table] += connection.execute(delete(table).where(table.c.event.in_(chunk), *waiting)).rowcount
        connection.execute(update(verdicts).where(verdicts.c.event.in_(chunk)).values(reason=None))
        connection.execute(delete(handles).where(handles.c.event.in_(chunk)))
    return Erased(*counts.values())


def _find(connection: Connection, names: set[Name]) -> list[tuple[Name, str]]:
    by_key = defaultdict(list)
    for name in names:
        by_key[name.key].append(name)
    rows = (
        row for chunk in chunks(by_key) for row in connection.execute(select(handles).where(handles.c.key.in_(chunk)))
    )
    return [(name, row.event) for row in rows for name in by_key[row.key] if name.matches(row.source)]


def _own_names(connection: Connection, events: set[str]) -> set[Name]:
    """Not those of imported labels: with no source, they would reach other platforms' posts of the same id."""
    query = select(handles.c.key, handles.c.source).where(handles.c.own, handles.c.source != "")
    return {
        Name(*row) for chunk in chunks(events) for row in connection.execute(query.where(handles.c.event.in_(chunk)))
    }


def _remember(connection: Connection, names: set[Name], lasting: set[Name]) -> None:
    now, new = time.time(), upsert(connection, erasures)
    changes = {"at": new.excluded.at, "until": case((erasures.c.until.is_not(None), new.excluded.until))}
    rows = [
        name._asdict() | {"at": now, "until": None if name in lasting else now + UNMATCHED_DAYS * DAY} for name in names
    ]
    if rows:
        connection.execute(new.on_conflict_do_update(index_elements=["key", "source"], set_=changes), rows)
