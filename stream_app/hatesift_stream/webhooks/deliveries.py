"""What each webhook is still owed."""

import secrets
import time
from typing import NamedTuple

from sqlalchemy import Engine, select, update

from hatesift_stream.events.outputs import Event, digest
from hatesift_stream.events.routing import Topic
from hatesift_stream.settings import Settings
from hatesift_stream.store.database import insert_new, writing
from hatesift_stream.store.erasure import Traces, admit
from hatesift_stream.store.events import Alert, Stamped, expiry, read_events
from hatesift_stream.store.links import web_link
from hatesift_stream.store.outbox import with_reasons
from hatesift_stream.store.schema import deliveries, hooks

FLOOD = 5  # more than this many waiting go out as one digest
DIGEST = 500
TEXT_CHARACTERS = 4000
_CLAIM_SECONDS = 30


class Parcel(NamedTuple):
    """The events of one request."""

    id: str
    events: list[tuple[str, Event]]  # with their topics
    failures: int


def hook_key(url: str) -> str:
    return digest("hook", url)


def take(engine: Engine, settings: Settings, topic: Topic, events: list[Event]) -> None:
    """One transaction. Repeats, and alerts about erased posts, are dropped."""
    targets = {hook_key(url.get_secret_value()) for url in settings.webhooks}
    if not targets:
        return
    shape: type[Stamped] = Stamped if topic == Topic.VERDICTS else Alert
    read = [(each, event) for event in events for each in read_events(shape, [event])]
    fresh = [(each, _to_keep(topic, event)) for each, event in read if each.seconds > expiry(settings)]
    with writing(engine) as connection:
        admitted = admit(connection, [Traces.of(each) for each, _ in fresh if isinstance(each, Alert)])
        rows = [
            {"hook": hook, "event": each.key, "topic": topic, "at": each.seconds, "data": data}
            for each, data in fresh
            if topic == Topic.VERDICTS or each.key in admitted
            for hook in targets
        ]
        insert_new(connection, deliveries, rows)
        insert_new(connection, hooks, [{"key": hook, "due": 0, "failures": 0} for hook in targets])


def claim(engine: Engine, hook: str) -> Parcel | None:
    """The next request, if it is due. No other sender gets one for this hook until it is settled."""
    waiting = select(deliveries).where(deliveries.c.hook == hook, ~deliveries.c.sent).order_by(deliveries.c.id)
    is_due = select(hooks.c.failures).where(hooks.c.key == hook, hooks.c.due <= time.time())
    with engine.connect() as connection:  # an idle sender takes no lock
        if not connection.execute(is_due).first() or not connection.execute(waiting.limit(1)).first():
            return None
    with writing(engine) as connection:
        failures, rows = connection.scalar(is_due), connection.execute(waiting.limit(DIGEST)).all()
        if failures is None or not rows:
            return None
        if message := rows[0].message:
            rows = [row for row in rows if row.message == message]
        else:
            rows, message = rows if len(rows) > FLOOD else rows[:1], f"msg_{secrets.token_hex(16)}"
            chosen = deliveries.c.id.in_([row.id for row in rows])
            connection.execute(update(deliveries).where(chosen).values(message=message))
        connection.execute(update(hooks).where(hooks.c.key == hook).values(due=time.time() + _CLAIM_SECONDS))
        events = with_reasons(connection, [row.data for row in rows])
        return Parcel(message, [(row.topic, event) for row, event in zip(rows, events, strict=True)], failures)


def settle(engine: Engine, hook: str, parcel: Parcel, delivered: bool, pause: float) -> None:
    """A delivered row stays, without its data, to recognise a repeat."""
    with writing(engine) as connection:
        if delivered:
            oldest = select(deliveries.c.id).where(deliveries.c.hook == hook, ~deliveries.c.sent)
            ids = connection.scalars(oldest.order_by(deliveries.c.id).limit(DIGEST)).all()
            sent = update(deliveries).where(deliveries.c.id.in_(ids), deliveries.c.message == parcel.id)
            connection.execute(sent.values(sent=True, data=None))
        failures = 0 if delivered else parcel.failures + 1
        connection.execute(update(hooks).where(hooks.c.key == hook).values(due=time.time() + pause, failures=failures))


def _to_keep(topic: Topic, event: Event) -> Event:
    """Text is cut: a receiver that refuses a large body would hold up all that follows."""
    if topic == Topic.VERDICTS:
        return event | {"reason": None}
    if (text := event.get("text")) is None:
        return event
    return event | {
        "text": text[:TEXT_CHARACTERS],
        "cut": len(text) > TEXT_CHARACTERS,
        "url": web_link(event.get("url")),
    }
