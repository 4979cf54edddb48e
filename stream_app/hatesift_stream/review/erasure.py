"""Erasing a post's text from every table, and keeping it from coming back."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Table, bindparam, case, delete, func, select, update

from hatesift_stream.db.bulk import is_among
from hatesift_stream.db.clock import running_time, wall_time
from hatesift_stream.db.database import ERASED, chunks, insert_new, upsert
from hatesift_stream.db.drops import Drop, count_drops
from hatesift_stream.db.keys import terms_of
from hatesift_stream.db.schema import (
    deliveries,
    erasures,
    handles,
    items,
    labels,
    parents,
    posts,
    refusals,
    reports,
    terms,
    verdicts,
)
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.shapes import Alert
from hatesift_stream.events.times import CLOCK_SKEW, DAY, seconds_of
from hatesift_stream.review.action_expiry import erase_actions
from hatesift_stream.review.items import withdraw

# Most deletions in a feed are of posts that never raised an alert. They are remembered for four times as long as
# Kafka keeps an alert, and the others for good.
UNMATCHED_DAYS = 30
NOTE_PREFIX = "note on item "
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


class Trail(NamedTuple):
    """The names whose erasure reaches an event."""

    event: str
    own: list[Name]  # the post and its earlier versions
    original: Name | None = None
    author: Name | None = None
    stamp: float | None = None  # the record's time. An imported label has none
    scored: float = 0
    named: Sequence[Name] = ()  # the posts behind an alert about an author

    @classmethod
    def of(cls, alert: Alert) -> "Trail":
        def post(post_id: str) -> Name:
            return Name.of("post", alert.source, post_id)

        return cls(
            event=alert.key,
            own=[post(version) for version in (alert.id, *(alert.replaces or ())) if version],
            original=post(alert.original) if alert.original else None,
            author=Name.of("author", alert.source, alert.author) if alert.author else None,
            stamp=alert.seconds,
            scored=seconds_of(alert.scored_at) if alert.scored_at else alert.seconds,
            named=[post(post_id) for post_id in alert.ids or ()],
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
    reports: int = 0
    parents: int = 0


class Reach(NamedTuple):
    """What an erasure of some names covers."""

    events: set[str]
    names: set[Name]  # with those of the posts' other versions
    matched: set[Name]  # those that led to an event


def admit(connection: Connection, arrivals: Sequence[Trail]) -> set[str]:
    """The events that may be stored. From now on an erasure finds them."""
    now = wall_time(connection)
    erased = _erasures_by_key(connection, arrivals)

    def erasures_of(*names: Name | None) -> list[Row[Any]]:
        return [row for name in names if name for row in erased.get(name.key, ()) if name.matches(row.source)]

    def is_erased(trail: Trail) -> bool:
        if erasures_of(*trail.own, trail.original):
            return True
        # A file that is read again has new stamps, so an alert about an erased author is told by its posts.
        names_an_erased_post = bool(erasures_of(*trail.named))
        return any(names_an_erased_post or trail.came_before(row, now) for row in erasures_of(trail.author))

    admitted = [trail for trail in arrivals if not is_erased(trail)]
    events = {trail.event for trail in admitted}
    # An edit can be the first news of which earlier posts a deletion meant.
    versions = {name for trail in arrivals if trail.event not in events for name in trail.own if name.source}
    if versions:
        erase(connection, versions, lasting=True)
        return admit(connection, admitted)
    add_handles(connection, admitted)
    return events


def untouched(connection: Connection, arrivals: Sequence[Trail]) -> list[Trail]:
    """Those that have no erased name, and so need no closer look."""
    erased = _erasures_by_key(connection, arrivals)
    return [trail for trail in arrivals if not any(name.key in erased for name in (*trail.names, *trail.named))]


def add_handles(connection: Connection, admitted: Sequence[Trail]) -> None:
    received = running_time(connection)
    rows = []
    for trail in admitted:
        at = None if trail.stamp is None else received  # An imported label never expires.
        shared = {"event": trail.event, "stamp": trail.stamp, "at": at}
        rows += [{"key": name.key, "source": name.source, "own": name in trail.own, **shared} for name in trail.names]
    # They are sorted, so that two writers with the same events never wait for each other at once.
    insert_new(connection, handles, sorted(rows, key=itemgetter("event")))


def erase(
    connection: Connection, names: Iterable[Name], lasting: bool = False, up_to: Mapping[Name, float] = {}
) -> Erased:
    """Reaches every version of a post, and its retweets. Verdicts stay, without their free-text reasons.

    `up_to` says when an author's account was deleted. Without it, all that is stored of them goes.
    """
    reach = reach_of(connection, names, up_to)
    _remember(connection, reach.names, reach.names if lasting else reach.matched, up_to)
    erased = _remove(connection, reach.events)
    count_drops(connection, "queue", Drop.ERASED, erased.posts)
    count_drops(connection, "webhooks", Drop.ERASED, erased.deliveries)
    return erased


def reach_of(connection: Connection, names: Iterable[Name], up_to: Mapping[Name, float] = {}) -> Reach:
    reach = Reach(events=set(), names=set(names), matched=set())
    pending = set(reach.names)
    while pending:
        hits = _find(connection, pending, up_to)
        found = {event for _, event in hits} - reach.events
        pending = _own_names(connection, found) - reach.names
        reach.matched.update(name for name, _ in hits)
        reach.events.update(found)
        reach.names.update(pending)
    return reach


def count_erasable(connection: Connection, events: Iterable[str]) -> Erased:
    """What erasing these events would remove."""
    counts = [0] * len(Erased._fields)
    for chunk in chunks(events):
        for n, (table, rows) in enumerate(_rows_of(chunk).items()):
            counts[n] += connection.execute(select(func.count()).select_from(table).where(rows)).scalar_one()
    return Erased(*counts)


def remove_posts(connection: Connection, events: Sequence[str]) -> None:
    """With all that may quote them: the note on their item, their reports, and the reasons of their verdicts.

    Verdicts that were saved together share one reason, so it goes from all of them.
    """
    theirs = posts.c.event.in_(events)
    connection.execute(update(items).where(items.c.id.in_(select(posts.c.item).where(theirs))).values(note=None))
    withdraw(connection, theirs)

    actions = select(verdicts.c.action).where(verdicts.c.event.in_(events), verdicts.c.reason.is_not(None))
    connection.execute(update(verdicts).where(verdicts.c.action.in_(actions.correlate(None))).values(reason=None))
    their_reports = reports.c.event.in_(events)
    connection.execute(delete(handles).where(handles.c.event.in_(select(reports.c.key).where(their_reports))))
    connection.execute(delete(reports).where(their_reports))

    listed = [
        {"listed": term, "gone": row.id}
        for row in connection.execute(select(posts.c.id, posts.c.alert).where(theirs))
        for term in terms_of(row.alert.get("text"), row.alert.get("url"))
    ]
    if listed:
        is_listed = (terms.c.term == bindparam("listed")) & (terms.c.post == bindparam("gone"))
        connection.execute(delete(terms).where(is_listed), listed)
    connection.execute(delete(posts).where(theirs))


def _erasures_by_key(connection: Connection, trails: Sequence[Trail]) -> dict[str, list[Row[Any]]]:
    keys = {name.key for trail in trails for name in (*trail.names, *trail.named)}
    found = defaultdict(list)
    for row in connection.execute(select(erasures).where(is_among(connection, erasures.c.key, keys))):
        found[row.key].append(row)
    return found


def _rows_of(events: Sequence[str]) -> dict[Table, Any]:
    """In the order of the fields of `Erased`."""
    return {
        posts: posts.c.event.in_(events),
        labels: labels.c.event.in_(events),
        deliveries: deliveries.c.event.in_(events) & ~deliveries.c.sent,
        reports: reports.c.event.in_(events) | reports.c.key.in_(events),
        parents: parents.c.event.in_(events),
    }


def _remove(connection: Connection, events: set[str]) -> Erased:
    erased = count_erasable(connection, events)
    for chunk in chunks(events):
        connection.info[ERASED] = True
        requests = select(deliveries.c.message).where(deliveries.c.event.in_(chunk))
        connection.execute(update(refusals).where(refusals.c.message.in_(requests)).values(answer=None))
        # What may quote a post has handles too: a reason under the action of its verdicts, and a note under its item.
        noted = [int(event.removeprefix(NOTE_PREFIX)) for event in chunk if event.startswith(NOTE_PREFIX)]
        connection.execute(update(items).where(items.c.id.in_(noted)).values(note=None))
        connection.execute(update(verdicts).where(verdicts.c.action.in_(chunk)).values(reason=None))
        remove_posts(connection, chunk)
        for table, rows in _rows_of(chunk).items():
            connection.execute(delete(table).where(rows))
        erase_actions(connection, chunk)
        connection.execute(delete(handles).where(handles.c.event.in_(chunk)))
    return erased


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
