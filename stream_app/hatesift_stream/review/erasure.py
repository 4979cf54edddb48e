"""Erasing a post's text from every table, and keeping it from coming back."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, case, delete, select, update

from hatesift_stream.db.clock import running_time, wall_time
from hatesift_stream.db.database import ERASED, chunks, insert_new, upsert
from hatesift_stream.db.drops import Drop, count_drops
from hatesift_stream.db.schema import deliveries, erasures, handles, labels, posts, refusals, verdicts
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.shapes import Alert
from hatesift_stream.events.times import CLOCK_SKEW, DAY, seconds_of
from hatesift_stream.review.action_expiry import erase_actions
from hatesift_stream.review.items import withdraw

# Most deletions in a feed are of posts that never raised an alert. They are remembered for four times as long as
# Kafka keeps an alert, and the others for good.
UNMATCHED_DAYS = 30
_LONGEST_BACKLOG = 7 * DAY  # for as long as Kafka keeps a post


class Name(NamedTuple):
    """A post or an author. An empty source stands for any."""

    key: str
    source: str

    @classmethod
    def of(cls, kind: str, source: str | None, name: str) -> "Name":
        return cls(stable_hash(kind, name), stable_hash(source)[:8] if source else "")

    def matches(self, source: str) -> bool:
        return not self.source or not source or self.source == source


class Traces(NamedTuple):
    """The names whose erasure reaches an event."""

    event: str
    own: list[Name]  # the post and its earlier versions
    original: Name | None = None
    author: Name | None = None
    stamp: float | None = None  # the record's time. An imported label has none
    scored: float = 0

    @classmethod
    def of(cls, alert: Alert) -> "Traces":
        return cls(
            alert.key,
            [Name.of("post", alert.source, post) for post in (alert.id, *(alert.replaces or ())) if post],
            Name.of("post", alert.source, alert.original) if alert.original else None,
            Name.of("author", alert.source, alert.author) if alert.author else None,
            alert.seconds,
            seconds_of(alert.scored_at) if alert.scored_at else alert.seconds,
        )

    @property
    def names(self) -> list[Name]:
        return [name for name in (*self.own, self.original, self.author) if name]

    def came_before(self, erasure: Row[Any], now: float) -> bool:
        """An erased author's later posts are moderated like anyone's. The date that a post claims plays no part."""
        if self.stamp is None:
            return True
        if not self.stamp <= erasure.at <= now + CLOCK_SKEW:
            return False
        # A stamp that no backlog can explain is the post's own date, which its producer has copied.
        return bool(self.scored - self.stamp <= _LONGEST_BACKLOG or self.scored <= (erasure.taken or erasure.at))


class Erased(NamedTuple):
    posts: int = 0
    labels: int = 0
    deliveries: int = 0


def admit(connection: Connection, arrivals: Sequence[Traces]) -> set[str]:
    """The events that may be stored. From now on an erasure finds them."""
    now = wall_time(connection)
    erased = defaultdict(list)
    for chunk in chunks({name.key for traces in arrivals for name in traces.names}):
        for row in connection.execute(select(erasures).where(erasures.c.key.in_(chunk))):
            erased[row.key].append(row)

    def is_erased(traces: Traces) -> bool:
        return any(
            name.matches(row.source) and (name != traces.author or traces.came_before(row, now))
            for name in traces.names
            for row in erased[name.key]
        )

    admitted = [traces for traces in arrivals if not is_erased(traces)]
    events = {traces.event for traces in admitted}
    # An edit can be the first news of which earlier posts a deletion meant.
    if versions := {name for traces in arrivals if traces.event not in events for name in traces.own if name.source}:
        erase(connection, versions, lasting=True)
        return admit(connection, admitted)
    received = running_time(connection)
    rows = [
        name._asdict()
        | {"event": traces.event, "own": name in traces.own, "stamp": traces.stamp}
        | {"at": None if traces.stamp is None else received}  # an imported label never expires
        for traces in admitted
        for name in traces.names
    ]
    insert_new(connection, handles, rows)
    return events


def erase(
    connection: Connection, names: Iterable[Name], lasting: bool = False, up_to: Mapping[Name, float] = {}
) -> Erased:
    """Reaches every version of a post, and its retweets. Verdicts stay, without their free-text reasons.

    `up_to` says when an author's account was deleted. Without it, all that is stored of them goes.
    """
    events: set[str] = set()
    pending = set(names)
    seen = set(pending)
    matched: set[Name] = set()
    while pending:
        hits = _find(connection, pending, up_to)
        matched |= {name for name, _ in hits}
        found = {event for _, event in hits} - events
        events |= found
        pending = _own_names(connection, found) - seen
        seen |= pending
    _remember(connection, seen, seen if lasting else matched, up_to)

    erased = _remove(connection, events)
    count_drops(connection, "queue", Drop.ERASED, erased.posts)
    count_drops(connection, "webhooks", Drop.ERASED, erased.deliveries)
    return erased


def _remove(connection: Connection, events: set[str]) -> Erased:
    counts = dict.fromkeys((posts, labels, deliveries), 0)
    for chunk in chunks(events):
        connection.info[ERASED] = True
        withdraw(connection, posts.c.event.in_(chunk))
        requests = select(deliveries.c.message).where(deliveries.c.event.in_(chunk))
        connection.execute(update(refusals).where(refusals.c.message.in_(requests)).values(answer=None))
        for table in counts:
            waiting = [~deliveries.c.sent] if table is deliveries else []
            counts[table] += connection.execute(delete(table).where(table.c.event.in_(chunk), *waiting)).rowcount
        connection.execute(update(verdicts).where(verdicts.c.event.in_(chunk)).values(reason=None))
        erase_actions(connection, chunk)
        connection.execute(delete(handles).where(handles.c.event.in_(chunk)))
    return Erased(*counts.values())


def _find(connection: Connection, names: set[Name], up_to: Mapping[Name, float]) -> list[tuple[Name, str]]:
    now = wall_time(connection)
    by_key = defaultdict(list)
    for name in names:
        by_key[name.key].append(name)

    def reaches(name: Name, handle: Row[Any]) -> bool:
        is_later = name in up_to and handle.stamp is not None and up_to[name] < handle.stamp <= now + CLOCK_SKEW
        return name.matches(handle.source) and not is_later

    rows = (
        row for chunk in chunks(by_key) for row in connection.execute(select(handles).where(handles.c.key.in_(chunk)))
    )
    return [(name, row.event) for row in rows for name in by_key[row.key] if reaches(name, row)]


def _own_names(connection: Connection, events: set[str]) -> set[Name]:
    """Not those of imported labels: with no source, they would reach other platforms' posts of the same id."""
    query = select(handles.c.key, handles.c.source).where(handles.c.own, handles.c.source != "")
    return {
        Name(*row) for chunk in chunks(events) for row in connection.execute(query.where(handles.c.event.in_(chunk)))
    }


def _remember(connection: Connection, names: set[Name], lasting: set[Name], up_to: Mapping[Name, float]) -> None:
    now = wall_time(connection)
    until = running_time(connection) + UNMATCHED_DAYS * DAY
    rows = [
        name._asdict() | {"at": up_to.get(name, now), "taken": now, "until": None if name in lasting else until}
        for name in names
    ]
    new = upsert(connection, erasures)
    is_superseded = (erasures.c.at < new.excluded.at) | (erasures.c.at > new.excluded.taken + CLOCK_SKEW)
    changes = {
        "at": case((is_superseded, new.excluded.at), else_=erasures.c.at),
        "taken": new.excluded.taken,
        "until": case((erasures.c.until.is_not(None), new.excluded.until)),
    }
    if rows:
        connection.execute(new.on_conflict_do_update(index_elements=["key", "source"], set_=changes), rows)
