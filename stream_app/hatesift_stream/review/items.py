"""How posts gather into items, and how items are listed under the queue's filters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count, product
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, insert, select, update

from hatesift_models.text.normalise import normalise
from hatesift_stream.db import keys
from hatesift_stream.db.database import chunks, insert_new
from hatesift_stream.db.schema import groups, items, languages, listings, posts
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import Alert

HANDED_OVER = "handed"  # the kind under which the queue lists what was passed to the leads
# A reply that was drawn at random, or that the model could not read, is no part of a pile-on.
_FLAGGED = ("threat", "confident", "uncertain", "disagreement", "rule")


class View(NamedTuple):
    """The queue's filters. An empty one lets everything through."""

    kind: str = ""
    target: str = ""
    lang: str = ""

    @property
    def key(self) -> str:
        return "/".join(self)


class Arrival(NamedTuple):
    """An alert, with the keys that decide which item it joins."""

    alert: Alert
    text_key: str
    post_key: str | None

    @classmethod
    def of(cls, alert: Alert) -> "Arrival":
        """Copies differ at most in case, spacing, mentions and links. The alerts about one author count as copies."""
        if alert.text is None:
            return cls(alert, stable_hash("author", alert.source, alert.author), None)
        text_key = stable_hash("text", normalise(alert.text).casefold() or alert.text)
        return cls(alert, text_key, keys.post_key(alert.source, alert.id or alert.event_id, alert.replaces))

    @property
    def groups(self) -> list[str]:
        """That of its copies, and then that of its thread."""
        if self.alert.reply_to and self.alert.reason in _FLAGGED:
            return [self.text_key, stable_hash("thread", self.alert.source, self.alert.reply_to)]
        return [self.text_key]


class Gathered(NamedTuple):
    items: list[int]  # one for each arrival
    new_items: list[int]


def gather(connection: Connection, arrivals: Sequence[Arrival], waiting_versions: Mapping[str, int]) -> Gathered:
    """A post joins the item of its earlier version, else that of a copy, else that of its thread, else a new one."""
    by_group = _items_of(connection, {group for arrival in arrivals for group in arrival.groups})
    by_post: dict[str | None, int] = dict(waiting_versions.items())
    stand_ins = count(-1, -1)  # for the new items, until they have ids
    new_groups = {}
    chosen = []
    for arrival in arrivals:
        grouped = [by_group[group] for group in arrival.groups if group in by_group]
        item = by_post.get(arrival.post_key) or (grouped[0] if grouped else next(stand_ins))
        chosen.append(item)
        if arrival.post_key:
            by_post[arrival.post_key] = item
        if arrival.text_key not in by_group:  # a copy that replies elsewhere does not pull that other thread in
            for group in arrival.groups:
                new_groups[group] = by_group.setdefault(group, item)

    new_items = _create(connection, len({item for item in chosen if item < 0}))
    ids = {-number: item for number, item in enumerate(new_items, 1)}
    chosen = [ids.get(item, item) for item in chosen]
    insert_new(connection, groups, [{"key": group, "item": ids.get(item, item)} for group, item in new_groups.items()])
    _grow(connection, zip(chosen, (arrival.alert for arrival in arrivals), strict=True))
    return Gathered(chosen, new_items)


def reopen(connection: Connection, returning: Sequence[Row[Any]]) -> int:
    """Stored posts go back into the queue together: into the item of their copies or their thread, if one waits."""
    arrivals = [Arrival(read_as(Alert, post.alert), post.text_key, post.post_key) for post in returning]
    their_groups = {group for arrival in arrivals for group in arrival.groups}
    waiting = _items_of(connection, their_groups).values()
    item = min(waiting) if waiting else _create(connection, 1)[0]
    insert_new(connection, groups, [{"key": group, "item": item} for group in their_groups])
    _grow(connection, ((item, arrival.alert) for arrival in arrivals))
    for chunk in chunks(post.id for post in returning):
        connection.execute(update(posts).where(posts.c.id.in_(chunk)).values(item=item))
    return item


def reopen_for_second_review(connection: Connection, post: Row[Any], verdict: int, first_moderator: int) -> int:
    """An item of its own, which looks like any other and which no copy joins."""
    (item,) = _create(connection, 1, checks=verdict, not_for=first_moderator)
    _grow(connection, [(item, read_as(Alert, post.alert))])
    connection.execute(update(posts).where(posts.c.id == post.id).values(item=item))
    return item


def relist(connection: Connection, item: int, post: Row[Any], alert: Alert) -> None:
    """Another alert on a waiting post adds its kind to the item's filters, and may raise the priority."""
    _grow(connection, [(item, alert)], are_new=False)
    connection.execute(update(posts).where(posts.c.id == post.id).values(rank=min(post.rank, -alert.priority)))


def list_as_handed_over(connection: Connection, item: int) -> None:
    rows = connection.execute(select(listings).where(listings.c.item == item, listings.c.view.startswith("/")))
    insert_new(connection, listings, [{"item": item, "view": HANDED_OVER + row.view, "rank": row.rank} for row in rows])


def withdraw(connection: Connection, which: ColumnElement[bool]) -> None:
    """Takes posts out of the queue. An item goes with its last post."""
    which = which & posts.c.item.is_not(None)
    leaving = Counter(connection.scalars(select(posts.c.item).where(which)))
    if not leaving:
        return
    connection.execute(update(posts).where(which).values(item=None))
    shrink = update(items).where(items.c.id == bindparam("item")).values(size=items.c.size - bindparam("less"))
    connection.execute(shrink, [{"item": item, "less": number} for item, number in leaving.items()])
    for chunk in chunks(leaving):
        connection.execute(delete(items).where(items.c.id.in_(chunk), items.c.size == 0))


def _items_of(connection: Connection, group_keys: Iterable[str]) -> dict[str, int]:
    queries = (select(groups).where(groups.c.key.in_(chunk)) for chunk in chunks(group_keys))
    return {row.key: row.item for query in queries for row in connection.execute(query)}


@lru_cache(4096)
def _views(kind: str, language: str, *targets: str) -> list[str]:
    return [View(*filters).key for filters in product(("", kind), ("", *targets), ("", language))]


def _create(connection: Connection, number: int, **values: int) -> list[int]:
    empty = [{"size": 0, "priority": -1, **values}] * number
    return sorted(connection.scalars(insert(items).returning(items.c.id), empty)) if empty else []


def _grow(connection: Connection, arrivals: Iterable[tuple[int, Alert]], are_new: bool = True) -> None:
    """The work depends on the arrivals alone, however large their items are."""
    joined: defaultdict[int, list[Alert]] = defaultdict(list)
    for item, alert in arrivals:
        joined[item].append(alert)
    for chunk in chunks(joined):
        grown = []
        raised = []
        listed = []
        for row in connection.execute(select(items).where(items.c.id.in_(chunk))).all():
            alerts = joined[row.id]
            priority = max(row.priority, *(alert.priority for alert in alerts))
            size = row.size + len(alerts) if are_new else row.size
            grown.append({"target": row.id, "size": size, "priority": priority})
            if row.size and priority > row.priority:
                raised.append({"target": row.id, "rank": -priority})
            views = {view for each in alerts for view in _views(each.reason, each.language, *each.known_targets)}
            listed += [{"item": row.id, "view": view, "rank": -priority} for view in views]
        connection.execute(update(items).where(items.c.id == bindparam("target")), grown)
        if raised:
            connection.execute(update(listings).where(listings.c.item == bindparam("target")), raised)
        insert_new(connection, listings, listed)
    codes = {alert.language for alerts in joined.values() for alert in alerts}
    insert_new(connection, languages, [{"code": code} for code in codes])
