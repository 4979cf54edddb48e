"""How posts gather into items, and how items are listed under the queue's filters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, insert, select, update

from hatesift_models.text.normalise import normalise
from hatesift_stream.db.database import chunks, insert_new
from hatesift_stream.db.schema import groups, items, languages, listings, posts
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.reading import read_as
from hatesift_stream.events.shapes import Alert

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


def text_key(alert: Alert) -> str:
    """Copies differ at most in case, spacing, mentions and links. The alerts about one author count as copies."""
    if alert.text is None:
        return stable_hash("author", alert.source, alert.author)
    return stable_hash("text", normalise(alert.text).casefold() or alert.text)


def gather(connection: Connection, alerts: Sequence[tuple[str, Alert]]) -> list[int]:
    """The item of each alert, given with its text key: that of a copy, else that of its thread, else a new one."""
    wanted = [_groups(text, alert) for text, alert in alerts]
    known: dict[str, int] = {}
    for chunk in chunks({group for keys in wanted for group in keys}):
        known |= {row.key: row.item for row in connection.execute(select(groups).where(groups.c.key.in_(chunk)))}

    chosen, joining, fresh = [], {}, 0
    for keys in wanted:
        item = next((known[group] for group in keys if group in known), None)
        if item is None:
            item = fresh = fresh - 1  # stands in until the new items have ids
        chosen.append(item)
        # A copy that replies elsewhere does not pull that other thread in.
        for group in () if keys[0] in known else keys:
            joining[group] = known.setdefault(group, item)
    ids = {-n: item for n, item in enumerate(_create(connection, [{}] * -fresh), 1)}
    chosen = [ids.get(item, item) for item in chosen]
    insert_new(connection, groups, [{"key": group, "item": ids.get(item, item)} for group, item in joining.items()])
    _grow(connection, zip(chosen, (alert for _, alert in alerts), strict=True))
    return chosen


def reopen(
    connection: Connection, returning: Sequence[Row[Any]], checks: int | None = None, not_for: int | None = None
) -> int | None:
    """Stored posts as an item of their own, after an undo or for a second review. It looks like any other."""
    if not returning:
        return None
    (item,) = _create(connection, [{"checks": checks, "not_for": not_for}])
    _grow(connection, ((item, read_as(Alert, post.alert)) for post in returning))
    for chunk in chunks(post.id for post in returning):
        connection.execute(update(posts).where(posts.c.id.in_(chunk)).values(item=item))
    if checks is None:
        insert_new(connection, groups, [{"key": text, "item": item} for text in {post.text_key for post in returning}])
    return item


def withdraw(connection: Connection, which: ColumnElement[bool]) -> None:
    """Takes posts out of the queue. An item goes with its last post."""
    which = which & posts.c.item.is_not(None)
    if leaving := Counter(connection.scalars(select(posts.c.item).where(which))):
        connection.execute(update(posts).where(which).values(item=None))
        shrink = update(items).where(items.c.id == bindparam("item")).values(size=items.c.size - bindparam("less"))
        connection.execute(shrink, [{"item": item, "less": count} for item, count in leaving.items()])
        for chunk in chunks(leaving):
            connection.execute(delete(items).where(items.c.id.in_(chunk), items.c.size == 0))


@lru_cache(4096)
def _views(kind: str, language: str, *targets: str) -> list[str]:
    return [View(*filters).key for filters in product(("", kind), ("", *targets), ("", language))]


def _groups(text: str, alert: Alert) -> list[str]:
    return (
        [text, stable_hash("thread", alert.source, alert.reply_to)]
        if alert.reply_to and alert.reason in _FLAGGED
        else [text]
    )


def _create(connection: Connection, rows: list[dict[str, Any]]) -> list[int]:
    empty = [row | {"size": 0, "priority": -1} for row in rows]
    return sorted(connection.scalars(insert(items).returning(items.c.id), empty)) if rows else []


def _grow(connection: Connection, arrivals: Iterable[tuple[int, Alert]]) -> None:
    """The work depends on the arrivals alone, however large their items are."""
    joined: defaultdict[int, list[Alert]] = defaultdict(list)
    for item, alert in arrivals:
        joined[item].append(alert)
    for chunk in chunks(joined):
        grown, raised, listed = [], [], []
        for row in connection.execute(select(items).where(items.c.id.in_(chunk))).all():
            alerts = joined[row.id]
            priority = max(row.priority, *(alert.priority for alert in alerts))
            grown.append({"target": row.id, "size": row.size + len(alerts), "priority": priority})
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
