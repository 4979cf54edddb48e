"""How each webhook stands, for its operator, and a second chance for what it refused."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine, delete, func, select, update

from hatesift_stream.actions.requests import Reply
from hatesift_stream.actions.sink import Shipment
from hatesift_stream.db.clock import running_time
from hatesift_stream.db.database import insert_new, writing
from hatesift_stream.db.schema import deliveries, hooks, refusals

REFUSALS_SHOWN = 10


class Refusal(NamedTuple):
    message: str
    status: int
    answer: str | None  # None once a post of that request is erased


class Standing(NamedTuple):
    is_disabled: bool
    waiting: int
    set_aside: int
    refusals: list[Refusal]  # the latest first


def standing_of(engine: Engine, hook: str) -> Standing:
    unsent = select(func.count()).where(deliveries.c.hook == hook, ~deliveries.c.sent)
    latest = select(refusals.c.message, refusals.c.status, refusals.c.answer).where(refusals.c.hook == hook)
    latest = latest.order_by(refusals.c.at.desc()).limit(REFUSALS_SHOWN)
    with engine.connect() as connection:
        return Standing(
            is_disabled=bool(connection.scalar(select(hooks.c.disabled).where(hooks.c.key == hook))),
            waiting=connection.execute(unsent.where(~deliveries.c.refused)).scalar_one(),
            set_aside=connection.execute(unsent.where(deliveries.c.refused)).scalar_one(),
            refusals=[Refusal(*row) for row in connection.execute(latest)],
        )


def note_refusal(connection: Connection, hook: str, shipment: Shipment[Any], reply: Reply) -> None:
    remaining = connection.scalar(select(func.count()).where(deliveries.c.id.in_(shipment.rows)))
    if not remaining:
        return
    # The answer may quote a post that was erased while the request was under way.
    answer = reply.answer if remaining == len(shipment.rows) else None
    refusal = {"message": shipment.id, "hook": hook, "status": reply.status, "answer": answer}
    insert_new(connection, refusals, [refusal | {"at": running_time(connection)}])


def disable(connection: Connection, hook: str) -> None:
    connection.execute(update(hooks).where(hooks.c.key == hook).values(disabled=True))


def retry(engine: Engine, hook: str) -> int:
    """Enables the hook, and puts what was set aside back in its place in the line. Gives the number of those events."""
    set_aside = update(deliveries).where(deliveries.c.hook == hook, ~deliveries.c.sent, deliveries.c.refused)
    with writing(engine) as connection:
        connection.execute(update(hooks).where(hooks.c.key == hook).values(disabled=False, due=0, failures=0))
        connection.execute(delete(refusals).where(refusals.c.hook == hook))
        return connection.execute(set_aside.values(refused=False)).rowcount
