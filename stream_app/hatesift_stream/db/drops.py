"""Every event that a role turns away or gives up is counted, in the transaction that does so."""

from collections import Counter
from enum import StrEnum
from functools import partial

from sqlalchemy import Connection, Engine, select

from hatesift_stream import metrics
from hatesift_stream.db.database import after_commit, upsert
from hatesift_stream.db.schema import drops


class Drop(StrEnum):
    REPEAT = "repeat"
    WITHDRAWN = "withdrawn"
    ERASED = "erased"
    EXPIRED = "expired"


EXPLANATIONS = {
    Drop.REPEAT: "It had been stored already",
    Drop.WITHDRAWN: "It came after the deletion of its post or its author",
    Drop.ERASED: "It was stored, and then its post or its author was deleted",
    Drop.EXPIRED: "It had waited for keep_text_days",
}


def count_drops(connection: Connection, role: str, reason: Drop, count: int) -> None:
    if not count:
        return
    new = upsert(connection, drops).values(role=role, reason=reason, events=count)
    added = {"events": drops.c.events + count}
    connection.execute(new.on_conflict_do_update(index_elements=["role", "reason"], set_=added))
    after_commit(connection, partial(metrics.DROPPED.labels(role, reason).inc, count))


def dropped(engine: Engine) -> Counter[tuple[str, Drop]]:
    """By role and reason, over the life of the database."""
    with engine.connect() as connection:
        return Counter({(row.role, Drop(row.reason)): row.events for row in connection.execute(select(drops))})
