"""What an erasure and expiry do to the log of actions."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, delete, exists, select, update

from hatesift_stream.db.action_tables import State, actions
from hatesift_stream.db.schema import deliveries, handles

_ACCOUNT_DETAILS = ("author", "community", "instance")
_IS_UNSENT = actions.c.state.in_([State.WAITING, State.HELD, State.FAILED])


def erase_actions(connection: Connection, events: Collection[str]) -> None:
    """The log keeps what was done, but not to whom. An action that has not begun is cancelled.

    An action on an account still goes out, or an author could escape a suspension by deleting the post. It has a
    handle of its own, by which the author's erasure cancels it.
    """
    is_owed = _IS_UNSENT & exists().where(handles.c.event == actions.c.key)
    owed = connection.execute(select(actions.c.id, actions.c.details).where(actions.c.event.in_(events), is_owed))
    for row in owed.all():
        details = {name: value for name, value in (row.details or {}).items() if name in _ACCOUNT_DETAILS}
        connection.execute(update(actions).where(actions.c.id == row.id).values(details=details or None, note=None))
    _forget(connection, actions.c.event.in_(events) & ~is_owed, "The post was erased first.")
    _forget(connection, actions.c.key.in_(events), "The author was erased first.")


def expire_actions(connection: Connection, events: Collection[str]) -> None:
    """Once an action has no handles, no erasure could find its details. So they go at the same time."""
    is_findable = exists().where(handles.c.event.in_([actions.c.event, actions.c.key]))
    theirs = actions.c.event.in_(events) | actions.c.key.in_(events)
    _forget(connection, theirs & ~is_findable, "The post expired first.")


def give_up_actions(connection: Connection, expired_deliveries: Collection[int]) -> None:
    keys = select(deliveries.c.event).where(deliveries.c.id.in_(expired_deliveries))
    waiting = update(actions).where(actions.c.key.in_(keys), actions.c.state == State.WAITING)
    connection.execute(waiting.values(state=State.FAILED, note="It could not be sent within keep_text_days."))


def _forget(connection: Connection, which: ColumnElement[bool], why: str) -> None:
    connection.execute(update(actions).where(which).values(details=None))
    quotes_an_answer = actions.c.state.in_([State.WAITING, State.FAILED, State.SETTLED])
    connection.execute(update(actions).where(which, quotes_an_answer).values(note=None))
    failed_undos = update(actions).where(which, actions.c.is_undo, actions.c.state == State.FAILED)
    connection.execute(failed_undos.values(note="The post is gone. Take the action back on the platform itself."))

    cancelled = which & _IS_UNSENT & ~actions.c.in_doubt & ~actions.c.is_undo
    connection.execute(delete(deliveries).where(deliveries.c.event.in_(select(actions.c.key).where(cancelled))))
    connection.execute(update(actions).where(cancelled).values(state=State.CANCELLED, note=why))
