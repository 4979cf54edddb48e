"""Verdicts, undo and a lead's rulings. A verdict belongs to one version of one post.

Each of these is one transaction with its events in the outbox, and no verdict is ever deleted. Here an action
is one saving, which its verdicts share and an undo takes back. It is not something done on a platform.
"""

import random
import secrets
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Engine, Row, exists, insert, select, update

from hatesift_stream.db.clock import running_time
from hatesift_stream.db.database import chunks, writing
from hatesift_stream.db.schema import items, moderators, outbox, posts, verdicts
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.shapes import Verdict, as_event
from hatesift_stream.events.times import stamp
from hatesift_stream.review import audit
from hatesift_stream.review.errors import ConflictError
from hatesift_stream.review.items import reopen, reopen_for_second_review, withdraw
from hatesift_stream.review.moderators import Moderator
from hatesift_stream.review.opening import MOST_IN_BULK, Extent, least_urgent
from hatesift_stream.review.quoting import showed_erased_text, tie
from hatesift_stream.review.reviewing import hold, require_open

SEEN = "seen"  # all that is said of an alert about an author. It labels nothing and is not published
MAX_REASON = 500
# The kinds of abuse that a verdict can name, and the model's attribute that learns from each.
ABUSES = {"threat": "threat", "insult": "insult", "sexual_harassment": "sexual_explicit"}


class Opinion(NamedTuple):
    """What a moderator says of a post."""

    label: str
    reason: str | None = None
    preset: str | None = None
    abuse: tuple[str, ...] = ()


_Judged = tuple[Row[Any], Opinion]  # a row of `posts`, and what is said of it


def judge(
    engine: Engine,
    moderator: Moderator,
    item: int,
    opinions: Mapping[str, Opinion | None],
    more_copies: Extent | None = None,
    second_review: float = 0,
) -> str:
    """Saves all the opinions, or none if one of their posts has left the item. Gives the action, for `undo`.

    `opinions` has the event of each post that was shown, with None for those that the moderator left open.
    """
    with writing(engine) as connection:
        checks = require_open(connection, moderator, item).checks
        rows = connection.execute(select(posts).where(posts.c.event.in_(opinions)).order_by(posts.c.id)).all()
        shown = [(post, opinions[post.event]) for post in rows if post.item == item]
        judged = [(post, opinion) for post, opinion in shown if opinion]
        if not judged or len(judged) < sum(opinion is not None for opinion in opinions.values()):
            raise ConflictError("A post was deleted, edited or judged while it was open.")
        if more_copies:
            judged += _copies_of(connection, item, shown, more_copies)
        if showed_erased_text(connection, opinions):
            judged = [(post, opinion._replace(reason=None)) for post, opinion in judged]
        action = _save(connection, moderator, judged, checks=checks)
        if any(opinion.reason for _, opinion in judged):
            tie(connection, action, opinions, item)
        if checks is None and random.random() < second_review:
            _ask_again(connection, moderator.id, action)
    return action


def judge_unread(engine: Engine, moderator: Moderator, item: int, kind: str, extent: Extent, opinion: Opinion) -> str:
    """A bulk step over an item's posts of one kind. Nobody has read them, so they neither train nor measure a model."""
    with writing(engine) as connection:
        checks = require_open(connection, moderator, item).checks
        covered = _within(connection, extent, (posts.c.item == item) & (posts.c.kind == kind))
        if not covered:
            raise ConflictError("Those posts have left the queue.")
        shown = [post.event for post in least_urgent(connection, item, kind)]
        action = _save(connection, moderator, [(post, opinion) for post in covered], checks=checks, unread=True)
        if opinion.reason:
            tie(connection, action, shown, item)
        return action


def undo(engine: Engine, moderator: Moderator, action: str) -> int | None:
    """Takes back the moderator's own verdicts of one action. Gives the item that their posts are in again, if any."""
    saved_together = (verdicts.c.action == action) & ~verdicts.c.undone
    theirs = posts.c.event.in_(select(verdicts.c.event).where(saved_together))
    with writing(engine) as connection:
        first = connection.execute(select(verdicts).where(saved_together).limit(1)).first()
        if first is None or first.moderator != moderator.id or first.overturns is not None:
            raise ConflictError("There is nothing to undo.")
        _require_unanswered(connection, saved_together)
        if first.checks is None:
            _require_latest(connection, saved_together)
            _announce(connection, "undo", moderator, saved_together & verdicts.c.standing)
            withdraw(connection, theirs)  # from a second review that still waits
            connection.execute(update(posts).where(theirs).values(judged=False))
        returning = [
            post for post in connection.execute(select(posts).where(theirs)) if not (post.item or post.superseded)
        ]
        undone = connection.execute(update(verdicts).where(saved_together).values(undone=True, standing=False)).rowcount
        audit.record(connection, audit.Actor(moderator.id), "undo", posts=undone, post=first.post_key)

        item = _return(connection, returning, first.checks)
        if item is not None and connection.scalar(select(items.c.holder).where(items.c.id == item)) is None:
            hold(connection, moderator.id, item)
        return item


def overturn(
    engine: Engine, lead: Moderator, verdict: int, opinion: Opinion, is_appeal: bool = False, with_copies: bool = False
) -> str | None:
    """A lead's ruling on one post's standing verdict. With the same label it upholds it. Gives the post's key.

    `with_copies` extends it to the verdicts that were saved with that one, for the same text or in the same bulk step.
    """
    with writing(engine) as connection:
        old = connection.execute(select(verdicts).where(verdicts.c.id == verdict, verdicts.c.standing)).first()
        if old is None:
            raise ConflictError("That verdict no longer stands.")
        covered = verdicts.c.id == old.id
        if with_copies:
            covered = (verdicts.c.action == old.action) & (verdicts.c.copies == old.copies) & verdicts.c.standing
        _require_latest(connection, covered)

        action = secrets.token_hex(16)
        ruling = opinion._asdict() | {"action": action, "moderator": lead.id, "at": time.time()}
        rows = []
        for row in connection.execute(select(verdicts).where(covered).order_by(verdicts.c.id)):
            is_named = row.id == old.id
            own = {"counted": is_named, "appeal": is_appeal and is_named, "unread": row.unread and not is_named}
            rows.append(row._asdict() | ruling | own | {"overturns": row.id})
            del rows[-1]["id"]
        withdraw(connection, posts.c.event.in_(select(verdicts.c.event).where(covered)))  # from a second review
        connection.execute(update(verdicts).where(covered).values(standing=False))
        connection.execute(insert(verdicts), rows)
        if opinion.reason:
            tie(connection, action, [old.event])
        _announce(connection, "overturn", lead, verdicts.c.action == action)
        facts = {"posts": len(rows), "post": old.post_key, "before": old.label, "label": opinion.label}
        audit.record(connection, audit.Actor(lead.id), "appeal" if is_appeal else "ruling", **facts)
    post_key: str | None = old.post_key
    return post_key


def _within(connection: Connection, extent: Extent, which: ColumnElement[bool]) -> Sequence[Row[Any]]:
    covered = select(posts).where(which, posts.c.id <= extent.last_post).order_by(posts.c.rank, posts.c.id)
    return connection.execute(covered.limit(min(extent.size, MOST_IN_BULK))).all()


def _copies_of(
    connection: Connection, item: int, shown: Sequence[tuple[Row[Any], Opinion | None]], extent: Extent
) -> list[_Judged]:
    """The copies that were not shown, of each text whose shown copies all got the same opinion."""
    by_text = defaultdict(list)
    for post, opinion in shown:
        by_text[post.text_key].append(opinion)
    agreed = {text: each[0] for text, each in by_text.items() if each[0] and len(set(each)) == 1}
    is_copy = (posts.c.item == item) & posts.c.text_key.in_(agreed)
    copies = _within(connection, extent, is_copy & posts.c.id.not_in([post.id for post, _ in shown]))
    return [(post, agreed[post.text_key]) for post in copies]


def _save(
    connection: Connection, moderator: Moderator, judged: list[_Judged], checks: int | None, unread: bool = False
) -> str:
    if any((post.post_key is None) != (opinion.label == SEEN) for post, opinion in judged):
        raise ConflictError("A post takes a label, and an alert about an author is marked as seen.")
    # A second review measures agreement. Only a lead changes the verdict that stands.
    stands = checks is None and judged[0][1].label != SEEN
    action = secrets.token_hex(16)
    common = {"action": action, "moderator": moderator.id, "at": time.time(), "checks": checks}
    common |= {"standing": stands, "unread": unread}
    now = running_time(connection)
    firsts: dict[object, int] = {}
    rows = []
    for post, opinion in judged:
        first = firsts.setdefault(opinion if unread else (post.text_key, opinion), post.id)
        own = {"copies": first, "counted": first == post.id, "waited": max(now - post.at, 0)}
        rows.append(common | own | opinion._asdict() | _about(post, unread))
    connection.execute(insert(verdicts), rows)

    for chunk in chunks(post.id for post, _ in judged):
        withdraw(connection, posts.c.id.in_(chunk))
        if stands:
            connection.execute(update(posts).where(posts.c.id.in_(chunk)).values(judged=True))
    if stands:
        _announce(connection, "verdict", moderator, verdicts.c.action == action)
    labels = sorted({opinion.label for _, opinion in judged})
    facts = {"posts": len(rows), "post": rows[0]["post_key"], "labels": labels}
    audit.record(connection, audit.Actor(moderator.id), "bulk step" if unread else "verdict", **facts)
    return action


def _about(post: Row[Any], unread: bool) -> dict[str, Any]:
    alert = post.alert
    measures_the_model = "scores" in alert and "label" in alert and not unread
    return {
        "event": post.event,
        "post": {"id": alert.get("id"), "source": alert["source"], "post_event_id": alert["event_id"]},
        "post_key": post.post_key,
        "kind": alert["reason"],
        "model": stable_hash(alert["model"]) if "model" in alert else None,
        "model_says_hate": alert["label"] == "hate" if measures_the_model else None,
    }


def _require_unanswered(connection: Connection, which: ColumnElement[bool]) -> None:
    """Else an undo would wipe out a lead's ruling or a dispute."""
    later = verdicts.alias()
    if connection.scalar(select(exists().where(which, later.c.overturns == verdicts.c.id))):
        raise ConflictError("A lead has ruled on that verdict, so it cannot be undone.")
    if connection.scalar(select(exists().where(which, later.c.checks == verdicts.c.id, ~later.c.undone))):
        raise ConflictError("A colleague has reviewed that verdict, so only a lead can change it.")


def _require_latest(connection: Connection, which: ColumnElement[bool]) -> None:
    """Else the last event for a post would be about a text that it no longer has."""
    later = verdicts.alias()
    is_later = (later.c.post_key == verdicts.c.post_key) & (later.c.id > verdicts.c.id) & later.c.standing
    is_current = exists().where(posts.c.event == verdicts.c.event, ~posts.c.superseded)  # again, after an edit back
    if connection.scalar(select(exists().where(which, is_later, ~is_current))):
        raise ConflictError("That post was edited, and its later version has a verdict of its own.")


def _return(connection: Connection, returning: Sequence[Row[Any]], checks: int | None) -> int | None:
    """The item that the posts of an undone verdict go back into."""
    if not returning:
        return None
    if checks is None:
        return reopen(connection, returning)
    checked = connection.execute(select(verdicts).where(verdicts.c.id == checks)).one()
    if not checked.standing:
        return None
    return reopen_for_second_review(connection, returning[0], checked.id, checked.moderator)


def _ask_again(connection: Connection, moderator: int, action: str) -> None:
    """For one of the texts, if there is anyone else to ask."""
    has_colleague = exists().where(moderators.c.id != moderator, ~moderators.c.revoked)
    texts = select(posts, verdicts.c.id.label("verdict")).join(verdicts, verdicts.c.event == posts.c.event)
    texts = texts.where(verdicts.c.action == action, verdicts.c.counted, verdicts.c.standing, has_colleague)
    candidates = connection.execute(texts).all()
    if candidates:
        post = random.choice(candidates)
        reopen_for_second_review(connection, post, post.verdict, moderator)


def _announce(connection: Connection, what: str, moderator: Moderator, which: ColumnElement[bool]) -> None:
    """`label` is always the label that stands afterwards, so a consumer can simply keep the last one.

    The outbox adds the reason and the post's details when it sends the event.
    """
    at = stamp(time.time())
    events = [
        Verdict(
            event_id=stable_hash(what, row.action, row.event),
            **row.post,
            action=what,
            label=None if what == "undo" else row.label,
            abuse=[] if what == "undo" else row.abuse,
            moderator=moderator.name,
            at=at,
        )
        for row in connection.execute(select(verdicts).where(which).order_by(verdicts.c.id))
    ]
    if events:
        connection.execute(insert(outbox), [{"event": as_event(event)} for event in events])
