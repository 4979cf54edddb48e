"""Signing in: by a moderator's token, or by a link that works once."""

import secrets
import time

from sqlalchemy import Connection, Engine, delete, insert, select

from hatesift_stream.db.database import writing
from hatesift_stream.db.schema import moderators, sessions
from hatesift_stream.review import audit
from hatesift_stream.review.moderators import MODERATORS, Moderator, enrol, hashed, release_holds

ROOT = "/desk"
SESSION_SECONDS = 12 * 3600


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def one_time_link(engine: Engine, name: str) -> str:
    """A path that signs `name` in as a lead. It replaces their earlier links, which a log may still hold."""
    with writing(engine) as connection:
        moderator = enrol(connection, name, lead=True).id
        audit.record(connection, audit.COMMAND_LINE, "link", name=name)
        connection.execute(delete(sessions).where(sessions.c.moderator == moderator, sessions.c.is_link))
        return f"{ROOT}/enter/{_start(connection, moderator, is_link=True)}"


def sign_in(engine: Engine, token: str) -> str | None:
    """A session's secret, if the token is good."""
    owner = select(moderators.c.id).where(moderators.c.token == hashed(token.strip()))
    with engine.connect() as connection:  # a stranger's guess takes no lock
        moderator = connection.scalar(owner)
    if moderator is None:
        return None
    with writing(engine) as connection:
        return _start(connection, moderator) if connection.scalar(owner) else None


def enter(engine: Engine, code: str) -> str | None:
    """A session's secret, if the link is good."""
    moderator = signed_in(engine, code, by_link=True)
    if moderator is None:
        return None
    with writing(engine) as connection:
        used = connection.execute(delete(sessions).where(sessions.c.secret == hashed(code))).rowcount
        return _start(connection, moderator.id) if used else None


def signed_in(engine: Engine, secret: str, by_link: bool = False) -> Moderator | None:
    query = MODERATORS.join(sessions, sessions.c.moderator == moderators.c.id).where(
        sessions.c.secret == hashed(secret), sessions.c.is_link == by_link, sessions.c.until > time.time()
    )
    with engine.connect() as connection:
        row = connection.execute(query).first()
    return Moderator(*row) if row else None


def sign_out(engine: Engine, secret: str, moderator: int) -> None:
    with writing(engine) as connection:
        release_holds(connection, moderator)
        connection.execute(delete(sessions).where(sessions.c.secret == hashed(secret)))


def _start(connection: Connection, moderator: int, is_link: bool = False) -> str:
    if not is_link:
        audit.record(connection, audit.Actor(moderator), "sign-in")
    secret = new_secret()
    until = time.time() + SESSION_SECONDS
    connection.execute(
        insert(sessions).values(secret=hashed(secret), moderator=moderator, is_link=is_link, until=until)
    )
    return secret
