"""Who may use the desk. Tokens are random and long, so a plain hash is enough to store them by."""

import hashlib
import itertools
import secrets
import unicodedata
from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine, delete, exists, insert, select, update

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.database import writing
from hatesift_stream.db.schema import items, moderators, sessions
from hatesift_stream.review import audit
from hatesift_stream.review.audit import COMMAND_LINE, Actor

MAX_NAME = 64


class Moderator(NamedTuple):
    id: int
    name: str
    lead: bool
    revoked: bool
    trains: bool
    has_token: bool  # someone who came in by a one-time link has none yet


MODERATORS = select(
    moderators.c.id,
    moderators.c.name,
    moderators.c.lead,
    moderators.c.revoked,
    moderators.c.trains,
    moderators.c.token.is_not(None),
)


def hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def add(engine: Engine, name: str, lead: bool = False, actor: Actor = COMMAND_LINE) -> str:
    """Their token, which cannot be shown again. Adding never demotes anyone."""
    with writing(engine) as connection:
        audit.record(connection, actor, "added", name=_checked(name), lead=lead)
        person = enrol(connection, name, lead)
        if person.has_token:
            raise HatesiftError(f"{person.name} has a token already. `hatesift moderators token` replaces it.")
        return _give_token(connection, person)


def enrol(connection: Connection, name: str, lead: bool) -> Moderator:
    """The active person of that name, or else a new one with a record of their own."""
    known = _called(connection, _checked(name))
    if known and known.revoked:
        _free_name(connection, known)
    if known is None or known.revoked:
        connection.execute(insert(moderators).values(name=name, lead=lead))
    elif lead:
        _change(connection, known, lead=True)
    return _require(connection, name)


def replace_token(engine: Engine, name: str, actor: Actor = COMMAND_LINE) -> str:
    """The old token stops working, and so does every session that it began."""
    with writing(engine) as connection:
        person = _require(connection, name)
        if person.revoked:
            raise HatesiftError(f"{person.name} was revoked. Add the name again, which starts a new record.")
        audit.record(connection, actor, "new token", name=person.name)
        connection.execute(delete(sessions).where(sessions.c.moderator == person.id))
        return _give_token(connection, person)


def revoke(engine: Engine, name: str, actor: Actor = COMMAND_LINE) -> None:
    """Signs them out at once. Their verdicts stay."""
    with writing(engine) as connection:
        person = _require(connection, name)
        audit.record(connection, actor, "revoked", name=person.name)
        _change(connection, person, token=None, revoked=True)
        connection.execute(delete(sessions).where(sessions.c.moderator == person.id))
        release_holds(connection, person.id)


def set_lead(engine: Engine, name: str, lead: bool, actor: Actor = COMMAND_LINE) -> None:
    with writing(engine) as connection:
        person = _require(connection, name)
        audit.record(connection, actor, "role", name=person.name, lead=lead)
        _change(connection, person, lead=lead)


def set_training(engine: Engine, name: str, trains: bool, actor: Actor = COMMAND_LINE) -> None:
    with writing(engine) as connection:
        person = _require(connection, name)
        audit.record(connection, actor, "training", name=person.name, trains=trains)
        _change(connection, person, trains=trains)


def release_holds(connection: Connection, moderator: int) -> None:
    connection.execute(update(items).where(items.c.holder == moderator).values(holder=None))


def everyone(engine: Engine) -> list[Moderator]:
    with engine.connect() as connection:
        return _everyone(connection)


def named(engine: Engine, name: str) -> Moderator:
    with engine.connect() as connection:
        return _require(connection, name)


def count(engine: Engine) -> int:
    """Of those who have a token."""
    return sum(person.has_token for person in everyone(engine))


def has_lead(engine: Engine) -> bool:
    """Whether a lead has a token. Without one, only a one-time link lets anyone manage the team."""
    with engine.connect() as connection:
        return bool(connection.scalar(select(exists().where(moderators.c.lead, moderators.c.token.is_not(None)))))


def _everyone(connection: Connection) -> list[Moderator]:
    return [Moderator(*row) for row in connection.execute(MODERATORS.order_by(moderators.c.revoked, moderators.c.name))]


def _called(connection: Connection, name: str) -> Moderator | None:
    """Case plays no part, except that an exact match comes first: release 0.2.0 let such names stand side by side."""
    alike = [person for person in _everyone(connection) if _folded(person.name) == _folded(name)]
    return min(alike, key=lambda person: person.name != name, default=None)


def _require(connection: Connection, name: str) -> Moderator:
    person = _called(connection, name)
    if person is None:
        raise HatesiftError(f"There is no moderator called {_checked(name)}.")
    return person


def _free_name(connection: Connection, former: Moderator) -> None:
    """Their verdicts stay theirs, under a name that tells them from the newcomer."""
    names = (f"{former.name} (former {number})" for number in itertools.count(1))
    _change(connection, former, name=next(name for name in names if _called(connection, name) is None))


def _give_token(connection: Connection, person: Moderator) -> str:
    token = f"hsm_{secrets.token_urlsafe(32)}"
    _change(connection, person, token=hashed(token))
    return token


def _change(connection: Connection, person: Moderator, **values: Any) -> None:
    connection.execute(update(moderators).where(moderators.c.id == person.id).values(**values))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _checked(name: str) -> str:
    if not (0 < len(name) <= MAX_NAME and name.isprintable() and name == name.strip()):
        raise HatesiftError(f"A moderator's name takes 1 to {MAX_NAME} printable characters, with no space at an end.")
    return name
