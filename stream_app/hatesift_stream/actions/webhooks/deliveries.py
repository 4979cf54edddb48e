"""What each webhook is still owed."""

import secrets
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Engine, Select, insert, select, update

from hatesift_stream.actions.webhooks.messages import how_many_fit
from hatesift_stream.db.clock import is_pending, running_time, wall_time
from hatesift_stream.db.database import chunks, insert_new, writing
from hatesift_stream.db.drops import Drop, count_drops
from hatesift_stream.db.schema import deliveries, hooks, refusals
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.reading import read_events
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.shapes import Alert, Event
from hatesift_stream.review.erasure import Traces, admit
from hatesift_stream.review.links import web_link
from hatesift_stream.review.outbox import with_reasons
from hatesift_stream.settings import Settings

FLOOD = 5  # more than this many waiting go out as one digest
DIGEST = 500
TEXT_CHARACTERS = 4000
_CLAIM_SECONDS = 30


class Parcel(NamedTuple):
    """The events of one request."""

    id: str
    events: list[tuple[str, Event]]  # with their topics
    failures: int
    is_full: bool  # more were waiting than it holds


def hook_key(url: str) -> str:
    return stable_hash("hook", url)


def take(engine: Engine, settings: Settings, topic: Topic, events: list[Event]) -> None:
    """One transaction. Repeats, and alerts about erased posts, are dropped."""
    targets = {hook_key(url.get_secret_value()) for url in settings.webhooks}
    if not targets:
        return
    alerts = [] if topic == Topic.VERDICTS else read_events(Alert, events)
    arrivals = {stable_hash(event["event_id"]): _to_keep(topic, event) for event in events}
    with writing(engine) as connection:
        admitted = set(arrivals) if topic == Topic.VERDICTS else admit(connection, list(map(Traces.of, alerts)))
        known = _known(connection, topic, admitted)
        received = running_time(connection)
        rows = [
            {"hook": hook, "event": key, "topic": topic, "at": received, "data": data}
            for key, data in arrivals.items()
            for hook in targets
            if key in admitted and (hook, key) not in known
        ]
        insert_new(connection, deliveries, rows)
        insert_new(connection, hooks, [{"key": hook, "due": 0, "failures": 0} for hook in targets])

        withdrawn = (len(arrivals) - len(admitted)) * len(targets)
        count_drops(connection, "webhooks", Drop.WITHDRAWN, withdrawn)
        count_drops(connection, "webhooks", Drop.REPEAT, len(events) * len(targets) - withdrawn - len(rows))


def claim(engine: Engine, hook: str) -> Parcel | None:
    """The next request, if it is due. No other sender gets one for this hook until it is settled."""
    with engine.connect() as connection:  # an idle sender takes no lock
        if _failures_if_due(connection, hook) is None or not connection.execute(_oldest_ids(hook).limit(1)).first():
            return None
    with writing(engine) as connection:
        failures = _failures_if_due(connection, hook)
        oldest = select(deliveries).where(deliveries.c.id.in_(_oldest_ids(hook))).order_by(deliveries.c.id)
        rows = list(connection.execute(oldest))
        if failures is None or not rows:
            return None
        message = rows[0].message
        if message:
            candidates = [row for row in rows if row.message == message]
        else:
            candidates = rows if len(rows) > FLOOD else rows[:1]
        data = with_reasons(connection, [row.data for row in candidates])
        events = [(row.topic, event) for row, event in zip(candidates, data, strict=True)]

        count = how_many_fit(events)
        if not message or count < len(candidates):
            message = _begin_message(connection, hook, [row.id for row in candidates[:count]])
        _pause(connection, hook, _CLAIM_SECONDS, failures)
        return Parcel(message, events[:count], failures, count < len(rows) or count == DIGEST)


def settle(engine: Engine, hook: str, parcel: Parcel, delivered: bool, pause: float) -> None:
    """A delivered row stays, without its data, to recognise a repeat."""
    with writing(engine) as connection:
        if delivered:
            connection.execute(update(deliveries).where(_rows_of(hook, parcel)).values(sent=True, data=None))
        _pause(connection, hook, pause, 0 if delivered else parcel.failures + 1)


def set_aside(engine: Engine, hook: str, parcel: Parcel, status: int, answer: str, pause: float) -> None:
    """Its events stay until they are retried, are erased or expire, and hold up no others."""
    with writing(engine) as connection:
        count = connection.execute(update(deliveries).where(_rows_of(hook, parcel)).values(refused=True)).rowcount
        if count:
            is_whole = count == len(parcel.events)  # else the answer may quote a post that was erased meanwhile
            refusal = {"message": parcel.id, "hook": hook, "status": status, "answer": answer if is_whole else None}
            connection.execute(insert(refusals).values(at=running_time(connection), **refusal))
        _pause(connection, hook, pause, 0)


def disable(engine: Engine, hook: str) -> None:
    with writing(engine) as connection:
        connection.execute(update(hooks).where(hooks.c.key == hook).values(disabled=True))


def _known(connection: Connection, topic: Topic, events: set[str]) -> set[tuple[str, str]]:
    query = select(deliveries.c.hook, deliveries.c.event).where(deliveries.c.topic == topic)
    return {
        (row.hook, row.event)
        for chunk in chunks(events)
        for row in connection.execute(query.where(deliveries.c.event.in_(chunk)))
    }


def _oldest_ids(hook: str) -> Select[int]:
    waiting = select(deliveries.c.id).where(deliveries.c.hook == hook, ~deliveries.c.sent, ~deliveries.c.refused)
    return waiting.order_by(deliveries.c.id).limit(DIGEST).correlate(None)


def _rows_of(hook: str, parcel: Parcel) -> ColumnElement[bool]:
    return deliveries.c.id.in_(_oldest_ids(hook)) & (deliveries.c.message == parcel.id)


def _begin_message(connection: Connection, hook: str, ids: list[int]) -> str:
    message = f"msg_{secrets.token_hex(16)}"
    unfinished = deliveries.c.id.in_(_oldest_ids(hook)) & deliveries.c.message.is_not(None)
    connection.execute(update(deliveries).where(unfinished).values(message=None))
    connection.execute(update(deliveries).where(deliveries.c.id.in_(ids)).values(message=message))
    return message


def _failures_if_due(connection: Connection, hook: str) -> int | None:
    is_paused = is_pending(hooks.c.due, wall_time(connection), hooks.c.pause)
    due = select(hooks.c.failures).where(hooks.c.key == hook, ~hooks.c.disabled, ~is_paused)
    failures: int | None = connection.scalar(due)
    return failures


def _pause(connection: Connection, hook: str, seconds: float, failures: int) -> None:
    due = wall_time(connection) + seconds
    connection.execute(update(hooks).where(hooks.c.key == hook).values(due=due, pause=seconds, failures=failures))


def _to_keep(topic: Topic, event: Event) -> Event:
    """A verdict's reason is added when it is sent: see `with_reasons`."""
    if topic == Topic.VERDICTS:
        return event | {"reason": None}
    if (text := event.get("text")) is None:
        return event
    return event | {
        "text": text[:TEXT_CHARACTERS],
        "cut": len(text) > TEXT_CHARACTERS,
        "url": web_link(event.get("url")),
    }
