"""Reading the log of actions."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Engine, and_, exists, func, or_, select

from hatesift_stream.actions.action import Action
from hatesift_stream.db.action_tables import State, action_moments, actions
from hatesift_stream.db.database import chunks

PAGE = 50

# A waiting action has a note only if an attempt has failed.
IS_FAILING = or_(actions.c.state == State.FAILED, and_(actions.c.state == State.WAITING, actions.c.note.is_not(None)))
_NEEDS_A_PERSON = or_(IS_FAILING, actions.c.state.in_([State.BY_HAND, State.HELD]))


class ActionCount(NamedTuple):
    sink: str
    name: str
    is_automatic: bool
    done: int
    taken_back: int
    failed: int


class Attention(NamedTuple):
    """What waits for a lead."""

    is_paused: bool
    held: int
    failed: int  # This includes the actions that are still being tried.
    by_hand: int


def actions_on(engine: Engine, events: Iterable[str]) -> list[Action]:
    """The actions on the posts with these alert keys, oldest first."""
    found = []
    with engine.connect() as connection:
        for chunk in chunks(events):
            found += read_actions(connection, actions.c.event.in_(chunk))
    return sorted(found, key=lambda action: action.id)


def latest_actions(
    engine: Engine, only_open: bool = False, before: int | None = None, limit: int = PAGE
) -> list[Action]:
    """Newest first. The open ones are those that need a person."""
    query = select(actions).order_by(actions.c.id.desc()).limit(limit)
    if only_open:
        query = query.where(_NEEDS_A_PERSON)
    if before is not None:
        query = query.where(actions.c.id < before)
    with engine.connect() as connection:
        return [Action.of(row) for row in connection.execute(query)]


def count_actions(engine: Engine, start: float, end: float) -> list[ActionCount]:
    """Counts the actions that were decided from `start` up to `end`. An erasure does not change what was done."""
    is_automatic = actions.c.rule.is_not(None)
    is_done = actions.c.state == State.DONE
    query = (
        select(
            actions.c.sink,
            actions.c.name,
            is_automatic,
            func.count().filter(is_done, ~actions.c.is_undo),
            func.count().filter(is_done, actions.c.is_undo),
            func.count().filter(actions.c.state == State.FAILED),
        )
        .where(actions.c.at >= start, actions.c.at < end, actions.c.state.in_([State.DONE, State.FAILED]))
        .group_by(actions.c.sink, actions.c.name, is_automatic)
    )
    with engine.connect() as connection:
        return sorted(ActionCount(*row) for row in connection.execute(query))


def attention(engine: Engine) -> Attention:
    with engine.connect() as connection:
        return Attention(
            is_paused=is_paused(connection),
            held=count_where(connection, actions.c.state == State.HELD),
            failed=count_where(connection, IS_FAILING),
            by_hand=count_where(connection, actions.c.state == State.BY_HAND),
        )


def is_paused(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().where(action_moments.c.name == "paused"))))


def read_actions(connection: Connection, which: ColumnElement[bool]) -> list[Action]:
    return [Action.of(row) for row in connection.execute(select(actions).where(which).order_by(actions.c.id))]


def count_where(connection: Connection, which: ColumnElement[bool]) -> int:
    return connection.execute(select(func.count()).select_from(actions).where(which)).scalar_one()
