"""Verdicts, undo and overturns. Each is one transaction with its events in the outbox, and no verdict is deleted."""

import random
import secrets
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, Row, exists, insert, select, update

from hatesift_stream.db.database import writing
from hatesift_stream.db.schema import moderators, outbox, posts, verdicts
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.shapes import Verdict, as_event
from hatesift_stream.events.times import stamp
from hatesift_stream.review import items as filing
from hatesift_stream.review.moderators import Moderator
from hatesift_stream.review.reviewing import ConflictError, hold, require_open

SEEN = "seen"  # all that is said of an author alert: it labels nothing and is not published
MAX_REASON = 500


def judge(
    engine: Engine,
    moderator: Moderator,
    item: int,
    texts: Sequence[str],
    label: str,
    reason: str | None = None,
    second_review: float = 0,
) -> str:
    """Covers every copy of the texts in the item. Returns the action, for `undo`."""
    action = secrets.token_hex(16)
    with writing(engine) as connection:
        checks = require_open(connection, moderator.id, item).checks
        chosen = (posts.c.item == item) & posts.c.text_key.in_(texts)
        judged = connection.execute(select(posts).where(chosen).order_by(posts.c.id)).all()
        if not judged:
            raise ConflictError("Those posts have left the queue: they were judged, withdrawn or have expired.")
        if any(("text" in post.alert) == (label == SEEN) for post in judged):
            raise ConflictError("A post takes a label, and an author alert is marked as seen.")

        # A second review measures agreement. Only a lead changes the verdict that stands.
        stands = checks is None and label != SEEN
        firsts = {post.text_key: post.id for post in reversed(judged)}
        common = {"action": action, "moderator": moderator.id, "label": label, "reason": reason, "at": time.time()}
        rows = [
            common
            | _about(post)
            | {"copies": firsts[post.text_key], "counted": firsts[post.text_key] == post.id}
            | {"standing": stands, "checks": checks}
            for post in judged
        ]
        connection.execute(insert(verdicts), rows)
        if stands:
            connection.execute(update(posts).where(chosen).values(judged=True))
            _announce(connection, "verdict", moderator, verdicts.c.action == action)
        filing.withdraw(connection, chosen)
        if stands and random.random() < second_review:
            _ask_again(connection, moderator.id, action)
    return action


def undo(engine: Engine, moderator: Moderator, action: str) -> int | None:
    """Takes back the moderator's own verdict. Returns the item that its posts are in again, unless they were erased."""
    mine = (verdicts.c.action == action) & (verdicts.c.moderator == moderator.id) & ~verdicts.c.undone
    later = verdicts.alias()
    with writing(engine) as connection:
        first = connection.execute(select(verdicts).where(mine, verdicts.c.overturns.is_(None)).limit(1)).first()
        if first is None:
            raise ConflictError("There is nothing to undo.")
        if connection.scalar(select(exists().where(mine, later.c.overturns == verdicts.c.id))):
            raise ConflictError("A lead has ruled on that verdict, so it cannot be undone.")
        theirs = posts.c.event.in_(select(verdicts.c.event).where(mine))
        if first.checks is None:
            _announce(connection, "undo", moderator, mine & verdicts.c.standing)
            filing.withdraw(connection, theirs)  # from a second review that still waits
            connection.execute(update(posts).where(theirs).values(judged=False))
        returning = connection.execute(select(posts).where(theirs, posts.c.item.is_(None))).all()
        connection.execute(update(verdicts).where(mine).values(undone=True, standing=False))
        if first.checks is None:
            item = filing.reopen(connection, returning)
        else:
            checked = connection.execute(select(verdicts).where(verdicts.c.id == first.checks)).one()
            item = filing.reopen(connection, returning if checked.standing else [], checked.id, checked.moderator)
        hold(connection, moderator.id, item)
        return item


def overturn(engine: Engine, lead: Moderator, verdict: int, label: str, reason: str | None = None) -> None:
    """Replaces a standing verdict, on all the copies that it covered. With the same label it upholds it."""
    with writing(engine) as connection:
        old = connection.execute(select(verdicts).where(verdicts.c.id == verdict, verdicts.c.standing)).first()
        if old is None:
            raise ConflictError("That verdict no longer stands.")
        copies = (verdicts.c.action == old.action) & (verdicts.c.copies == old.copies) & verdicts.c.standing
        action = secrets.token_hex(16)
        change = {"action": action, "moderator": lead.id, "label": label, "reason": reason, "at": time.time()}
        rows = [
            {name: value for name, value in row._mapping.items() if name != "id"} | change | {"overturns": row.id}
            for row in connection.execute(select(verdicts).where(copies))
        ]
        filing.withdraw(connection, posts.c.event.in_(select(verdicts.c.event).where(copies)))
        connection.execute(update(verdicts).where(copies).values(standing=False))
        connection.execute(insert(verdicts), rows)
        _announce(connection, "overturn", lead, verdicts.c.action == action)


def _about(post: Row[Any]) -> dict[str, Any]:
    alert = post.alert
    return {
        "event": post.event,
        "post": {"id": alert.get("id"), "source": alert["source"], "post_event_id": alert["event_id"]},
        "kind": alert["reason"],
        "model": stable_hash(alert["model"]) if "model" in alert else None,
        "model_says_hate": alert["label"] == "hate" if "scores" in alert and "label" in alert else None,
    }


def _ask_again(connection: Connection, moderator: int, action: str) -> None:
    """For one of the texts, if there is anyone else to ask."""
    if connection.scalar(select(exists().where(moderators.c.id != moderator, ~moderators.c.revoked))):
        texts = select(posts, verdicts.c.id.label("verdict")).join(verdicts, verdicts.c.event == posts.c.event)
        post = random.choice(connection.execute(texts.where(verdicts.c.action == action, verdicts.c.counted)).all())
        filing.reopen(connection, [post], post.verdict, moderator)


def _announce(connection: Connection, what: str, moderator: Moderator, which: ColumnElement[bool]) -> None:
    """`label` is always the label that stands afterwards, so a consumer can simply keep the last one."""
    at = stamp(time.time())
    events = [
        Verdict(
            event_id=stable_hash(what, row.action, row.event),
            **row.post,
            action=what,
            label=None if what == "undo" else row.label,
            moderator=moderator.name,
            at=at,
        )  # the outbox adds the reason and the post's details when it sends the event
        for row in connection.execute(select(verdicts).where(which).order_by(verdicts.c.id))
    ]
    if events:
        connection.execute(insert(outbox), [{"event": as_event(event)} for event in events])
