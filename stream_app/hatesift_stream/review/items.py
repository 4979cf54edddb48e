"""How posts gather into items, and how items are listed under the queue's filters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count, product
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, select, update

from hatesift_models.text.normalise import normalise
from hatesift_stream.db import keys
from hatesift_stream.db.bulk import Values, insert_numbered, insert_rows, is_among
from hatesift_stream.db.database import insert_new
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
    groups: list[str]

    @classmethod
    def of(cls, alert: Alert) -> "Arrival":
        """Copies differ at most in case, spacing, mentions and links. The alerts about one author count as copies."""
        if alert.text is None:
            text_key = stable_hash("author", alert.source, alert.author)
            post_key = None
        else:
            text_key = stable_hash("text", normalise(alert.text).casefold() or alert.text)
            post_key = keys.post_key(alert.source, alert.id or alert.event_id, alert.replaces)
        return cls(alert, text_key, post_key, _groups(alert, text_key))


class Gathered(NamedTuple):
    items: list[int]  # one for each arrival
    new_items: list[int]
    joining: dict[int, list[Alert]]  # by the item that was there before, which has yet to `grow`


def gather(connection: Connection, arrivals: Sequence[Arrival], waiting_versions: Mapping[str, int]) -> Gathered:
    """A post joins the item of its earlier version, else that of a copy, else that of its thread, else a new one.

    Raises `IntegrityError` if another writer has begun one of the same groups meanwhile.
    """
    by_group = _items_of(connection, {group for arrival in arrivals for group in arrival.groups})
    known_groups = set(by_group)
    by_post: dict[str | None, int] = dict(waiting_versions.items())
    stand_ins = count(-1, -1)  # for the new items, until they have ids
    chosen = []
    alerts = defaultdict(list)
    for arrival in arrivals:
        grouped = [by_group[group] for group in arrival.groups if group in by_group]
        item = by_post.get(arrival.post_key) or (grouped[0] if grouped else next(stand_ins))
        chosen.append(item)
        alerts[item].append(arrival.alert)
        if arrival.post_key:
            by_post[arrival.post_key] = item
        if arrival.text_key not in by_group:  # A copy that replies elsewhere does not pull that other thread in.
            for group in arrival.groups:
                by_group.setdefault(group, item)

    unnumbered = [item for item in alerts if item < 0]
    new_items = _create(connection, [alerts.pop(item) for item in unnumbered])
    ids = dict(zip(unnumbered, new_items, strict=True))
    # They are sorted, so that two writers never wait for each other at once.
    new_groups = sorted((group, ids.get(item, item)) for group, item in by_group.items() if group not in known_groups)
    insert_rows(connection, groups, [{"key": group, "item": item} for group, item in new_groups])
    return Gathered([ids.get(item, item) for item in chosen], new_items, joining=alerts)


def grow(connection: Connection, joining: Mapping[int, Sequence[Alert]], are_new: bool = True) -> None:
    """The work depends on the alerts alone, however large their items are. The items stay locked until the commit."""
    if not joining:
        return
    theirs = select(items).where(is_among(connection, items.c.id, joining)).order_by(items.c.id)
    grown = []
    raised = []
    priorities = {}
    for row in connection.execute(theirs.with_for_update(key_share=True)).all():
        alerts = joining[row.id]
        priorities[row.id] = max(row.priority, _priority(alerts))
        size = row.size + len(alerts) if are_new else row.size
        grown.append({"target": row.id, "size": size, "priority": priorities[row.id]})
        if priorities[row.id] > row.priority:
            raised.append({"target": row.id, "rank": -priorities[row.id]})
    connection.execute(update(items).where(items.c.id == bindparam("target")), grown)
    if raised:
        connection.execute(update(listings).where(listings.c.item == bindparam("target")), raised)
    rows = [row for item, priority in priorities.items() for row in _listings(item, priority, joining[item])]
    insert_new(connection, listings, rows)


def add_languages(connection: Connection, alerts: Iterable[Alert]) -> None:
    """For the queue's filter."""
    codes = sorted({alert.language for alert in alerts})
    insert_new(connection, languages, [{"code": code} for code in codes])


def reopen(connection: Connection, returning: Sequence[Row[Any]]) -> int:
    """Stored posts go back into the queue together: into the item of their copies or their thread, if one waits."""
    alerts = [read_as(Alert, post.alert) for post in returning]
    their_groups = {
        group for post, alert in zip(returning, alerts, strict=True) for group in _groups(alert, post.text_key)
    }
    waiting = _items_of(connection, their_groups).values()
    if waiting:
        item = min(waiting)
        grow(connection, {item: alerts})
    else:
        (item,) = _create(connection, [alerts])
    insert_new(connection, groups, [{"key": group, "item": item} for group in their_groups])
    is_returning = is_among(connection, posts.c.id, (post.id for post in returning))
    connection.execute(update(posts).where(is_returning).values(item=item))
    return item


def reopen_for_second_review(connection: Connection, post: Row[Any], verdict: int, first_moderator: int) -> int:
    """An item of its own, which looks like any other and which no copy joins."""
    (item,) = _create(connection, [[read_as(Alert, post.alert)]], checks=verdict, not_for=first_moderator)
    connection.execute(update(posts).where(posts.c.id == post.id).values(item=item))
    return item


def relist(connection: Connection, item: int, post: Row[Any], alert: Alert) -> None:
    """Another alert on a waiting post adds its kind to the item's filters, and may raise the priority."""
    grow(connection, {item: [alert]}, are_new=False)
    add_languages(connection, [alert])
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
    is_empty = is_among(connection, items.c.id, leaving) & (items.c.size == 0)
    gone = connection.scalars(delete(items).where(is_empty).returning(items.c.id)).all()
    connection.execute(delete(listings).where(is_among(connection, listings.c.item, gone)))


def _groups(alert: Alert, text_key: str) -> list[str]:
    """That of its copies, and then that of its thread."""
    if alert.reply_to and alert.reason in _FLAGGED:
        return [text_key, stable_hash("thread", alert.source, alert.reply_to)]
    return [text_key]


def _items_of(connection: Connection, group_keys: Iterable[str]) -> dict[str, int]:
    query = select(groups.c.key, groups.c.item).where(is_among(connection, groups.c.key, group_keys))
    return {row.key: row.item for row in connection.execute(query)}


def _create(connection: Connection, contents: Sequence[Sequence[Alert]], **values: int) -> list[int]:
    """A listed item for each group of alerts."""
    rows = [{"size": len(alerts), "priority": _priority(alerts), **values} for alerts in contents]
    ids = insert_numbered(connection, items, rows)
    listed = []
    for item, alerts in zip(ids, contents, strict=True):
        listed += _listings(item, _priority(alerts), alerts)
    insert_rows(connection, listings, listed)
    return ids


def _priority(alerts: Iterable[Alert]) -> float:
    return max(alert.priority for alert in alerts)


def _listings(item: int, priority: float, alerts: Iterable[Alert]) -> list[Values]:
    views = {view for alert in alerts for view in _views(alert.reason, alert.language, *alert.known_targets)}
    return [{"item": item, "view": view, "rank": -priority} for view in views]


@lru_cache(4096)
def _views(kind: str, language: str, *targets: str) -> list[str]:
    return [View(*filters).key for filters in product(("", kind), ("", *targets), ("", language))]
