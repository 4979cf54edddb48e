"""The log of who did what. An entry is written in the transaction of its deed, and is never changed."""

import time
from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine, exists, insert, select

from hatesift_stream.db.schema import audit, moderators
from hatesift_stream.review.errors import ConflictError

PAGE = 50


class Actor(NamedTuple):
    """`form` is the random name of the form that asked for a deed, if sending that form again must do nothing."""

    moderator: int | None
    form: str | None = None


COMMAND_LINE = Actor(None)


class AuditEntry(NamedTuple):
    id: int
    at: float
    moderator: str | None
    deed: str
    facts: dict[str, Any]


_ENTRIES = select(audit.c.id, audit.c.at, moderators.c.name, audit.c.deed, audit.c.facts).outerjoin_from(
    audit, moderators, moderators.c.id == audit.c.moderator
)


def record(connection: Connection, actor: Actor, deed: str, **facts: object) -> int:
    """Gives the entry's number. The facts outlive every erasure, so they must not quote a post or name an author."""
    if actor.form and connection.scalar(select(exists().where(audit.c.form == actor.form))):
        raise ConflictError("That form was sent before, so nothing was changed this time.")
    entry = insert(audit).values(at=time.time(), moderator=actor.moderator, form=actor.form, deed=deed, facts=facts)
    return int(connection.execute(entry.returning(audit.c.id)).scalar_one())


def entries(
    engine: Engine, moderator: int | None = None, deed: str = "", before: int | None = None
) -> list[AuditEntry]:
    """Newest first."""
    query = _ENTRIES.order_by(audit.c.id.desc()).limit(PAGE)
    if moderator is not None:
        query = query.where(audit.c.moderator == moderator)
    if deed:
        query = query.where(audit.c.deed == deed)
    if before is not None:
        query = query.where(audit.c.id < before)
    with engine.connect() as connection:
        return [AuditEntry(*row) for row in connection.execute(query)]


def entry(engine: Engine, number: int) -> AuditEntry | None:
    with engine.connect() as connection:
        row = connection.execute(_ENTRIES.where(audit.c.id == number)).first()
    return AuditEntry(*row) if row else None
