"""What each sink is still owed. A sink gets its rows in order, from one sender at a time."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Generic, NamedTuple

from sqlalchemy import Connection, Engine, Select, bindparam, delete, select, update

from hatesift_stream.actions.requests import Reply, Result
from hatesift_stream.actions.sink import Shipment, Sink, T
from hatesift_stream.db.clock import is_pending, running_time, wall_time
from hatesift_stream.db.database import chunks, insert_new, writing
from hatesift_stream.db.schema import deliveries, hooks
from hatesift_stream.events.shapes import Event

CLAIM_SECONDS = 30


class Claim(NamedTuple, Generic[T]):
    shipments: list[Shipment[T]]
    failures: int  # How many attempts in a row have failed before.


def put(connection: Connection, sink: str, topic: str, events: Mapping[str, Event | None]) -> int:
    """Adds the events, by their keys, that the sink has not been given before. Returns their number."""
    known: set[str] = set()
    for chunk in chunks(events):
        query = select(deliveries.c.event).where(deliveries.c.event.in_(chunk), deliveries.c.topic == topic)
        known.update(connection.scalars(query.where(deliveries.c.hook == sink)))
    received = running_time(connection)
    rows = [
        {"hook": sink, "event": key, "topic": topic, "at": received, "data": data}
        for key, data in events.items()
        if key not in known
    ]
    insert_new(connection, deliveries, rows)
    insert_new(connection, hooks, [{"key": sink, "due": 0, "failures": 0}])
    return len(rows)


def remove(connection: Connection, keys: Collection[str]) -> None:
    for chunk in chunks(keys):
        connection.execute(delete(deliveries).where(deliveries.c.event.in_(chunk)))


def wake(connection: Connection, sinks: Collection[str]) -> None:
    """Ends a long pause. A short one may be the claim of a sender that is still at work."""
    connection.execute(update(hooks).where(hooks.c.key.in_(sinks), hooks.c.pause > CLAIM_SECONDS).values(due=0))


def claim(engine: Engine, sink: Sink[T]) -> Claim[T] | None:
    """The next requests, if they are due. No other sender gets any for this sink until they are settled."""
    with engine.connect() as connection:  # An idle sender takes no lock.
        if _failures_if_due(connection, sink.key) is None:
            return None
        if connection.execute(_waiting(sink.key).limit(1)).first() is None:
            return None
    with writing(engine) as connection:
        failures = _failures_if_due(connection, sink.key)
        rows = connection.execute(_waiting(sink.key).limit(sink.most_rows)).all()
        if failures is None or not rows:
            return None
        shipments = sink.pack(connection, rows)
        _store_keys(connection, shipments, {row.id: row.message for row in rows})
        _pause(connection, sink.key, CLAIM_SECONDS, failures)
        return Claim(shipments, failures)


def settle(
    engine: Engine, sink: Sink[T], attempts: Sequence[tuple[Shipment[T], Reply]], pause: float, failures: int = 0
) -> None:
    """Ends a claim. A delivered row stays without its data, to recognise a repeat. A refused one holds up no other."""
    delivered = [row for shipment, reply in attempts if reply.is_delivered for row in shipment.rows]
    refused = [row for shipment, reply in attempts if reply.result == Result.REFUSED for row in shipment.rows]
    with writing(engine) as connection:
        connection.execute(update(deliveries).where(deliveries.c.id.in_(delivered)).values(sent=True, data=None))
        connection.execute(update(deliveries).where(deliveries.c.id.in_(refused)).values(refused=True))
        for shipment, reply in attempts:
            sink.record(connection, shipment, reply)
        _pause(connection, sink.key, pause, failures)


def _waiting(sink: str) -> Select[Any]:
    unsent = select(deliveries).where(deliveries.c.hook == sink, ~deliveries.c.sent, ~deliveries.c.refused)
    return unsent.order_by(deliveries.c.id)


def _store_keys(connection: Connection, shipments: Sequence[Shipment[T]], stored: Mapping[int, str | None]) -> None:
    changes = [{"row": row, "message": each.id} for each in shipments for row in each.rows if stored[row] != each.id]
    if changes:
        connection.execute(update(deliveries).where(deliveries.c.id == bindparam("row")), changes)


def _failures_if_due(connection: Connection, sink: str) -> int | None:
    is_paused = is_pending(hooks.c.due, wall_time(connection), hooks.c.pause)
    due = select(hooks.c.failures).where(hooks.c.key == sink, ~hooks.c.disabled, ~is_paused)
    failures: int | None = connection.scalar(due)
    return failures


def _pause(connection: Connection, sink: str, seconds: float, failures: int) -> None:
    due = wall_time(connection) + seconds
    connection.execute(update(hooks).where(hooks.c.key == sink).values(due=due, pause=seconds, failures=failures))
