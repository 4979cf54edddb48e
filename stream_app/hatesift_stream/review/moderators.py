"""Who may use the desk. Tokens are random and long, so a plain hash is enough to store them by."""

import hashlib
import secrets
from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine, delete, func, insert, select, update

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.database import writing
from hatesift_stream.db.schema import items, moderators, sessions

MAX_NAME = 64


class Moderator(NamedTuple):
    id: int
    name: str
    lead: bool
    revoked: bool
    trains: bool


MODERATORS = select(*(moderators.c[field] for field in Moderator._fields))


def hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def add(engine: Engine, name: str, lead: bool = False) -> str:
    """Their token, which cannot be shown again. Someone who was revoked comes back with their record."""
    token = f"hsm_{secrets.token_urlsafe(32)}"
    with writing(engine) as connection:
        if connection.scalar(select(moderators.c.token).where(moderators.c.name == _checked(name))):
            raise HatesiftError(f"{name} has a token already. For a new one, revoke them and add them again.")
        enrol(connection, name, token=hashed(token), lead=lead)
    return token


def enrol(connection: Connection, name: str, **values: Any) -> int:
    known = update(moderators).where(moderators.c.name == _checked(name)).values(revoked=False, **values)
    new = insert(moderators).values(name=name, **values)
    found = connection.scalar(known.returning(moderators.c.id))
    return int(found or connection.execute(new.returning(moderators.c.id)).scalar_one())


def revoke(engine: Engine, name: str) -> None:
    """Signs them out at once. Their verdicts stay."""
    with writing(engine) as connection:
        moderator = _change(connection, name, token=None, revoked=True)
        connection.execute(delete(sessions).where(sessions.c.moderator == moderator))
        connection.execute(update(items).where(items.c.holder == moderator).values(holder=None))


def set_training(engine: Engine, name: str, trains: bool) -> None:
    with writing(engine) as connection:
        _change(connection, name, trains=trains)


def everyone(engine: Engine) -> list[Moderator]:
    with engine.connect() as connection:
        return [Moderator(*row) for row in connection.execute(MODERATORS.order_by(moderators.c.name))]


def count(engine: Engine) -> int:
    """Of those who have a token. With none, only a one-time link opens the desk."""
    with engine.connect() as connection:
        return connection.execute(select(func.count(moderators.c.token))).scalar_one()


def _change(connection: Connection, name: str, **values: Any) -> int:
    change = update(moderators).where(moderators.c.name == _checked(name)).values(**values)
    if (moderator := connection.scalar(change.returning(moderators.c.id))) is None:
        raise HatesiftError(f"There is no moderator called {name}.")
    return int(moderator)


def _checked(name: str) -> str:
    if not (0 < len(name) <= MAX_NAME and name.isprintable() and name == name.strip()):
        raise HatesiftError(f"A moderator's name takes 1 to {MAX_NAME} printable characters, with no space at an end.")
    return name
