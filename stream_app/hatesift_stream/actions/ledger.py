"""Every change to what is wanted of the platforms, written to the log and the outbox in one transaction."""

from collections.abc import Sequence

from msgspec.structs import asdict, replace
from sqlalchemy import ColumnElement, Connection, Engine, func, insert, select, true, update

from hatesift_stream.actions import outbox
from hatesift_stream.actions.action import Action
from hatesift_stream.actions.log import IS_FAILING, count_where, read_actions
from hatesift_stream.actions.platforms import PLATFORMS, platform_named
from hatesift_stream.db.action_tables import State, actions
from hatesift_stream.db.clock import wall_time
from hatesift_stream.db.database import chunks, writing
from hatesift_stream.db.schema import moderators
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.review import audit

TOPIC = "action"  # What the outbox calls these rows.
IN_FORCE = actions.c.stands & (actions.c.state != State.CANCELLED)


def add(connection: Connection, action: Action) -> None:
    """Does nothing if the log has the action already, whatever has become of it."""
    if count_where(connection, actions.c.key == action.key):
        return
    on_target = actions.c.target == action.target
    is_copy = action.verdict and count_where(connection, on_target & IN_FORCE & (actions.c.verdict == action.verdict))
    if is_copy:
        action = replace(action, state=State.COVERED, note="The same verdict asks for this on a copy of the post.")
    if action.state == State.WAITING:
        undos = read_actions(connection, on_target & actions.c.is_undo)
        cancel(connection, [undo for undo in undos if undo.state in (State.FAILED, State.BY_HAND)], "It applies again.")
    _store(connection, action)


def withdraw(connection: Connection, action: Action, moderator: str | None) -> None:
    """Takes the action back, unless another post's rule or verdict asks for the same."""
    this = update(actions).where(actions.c.id == action.id)
    connection.execute(this.values(stands=False))
    on_target = actions.c.target == action.target
    _cancel_unwanted(connection, on_target)
    if count_where(connection, on_target & IN_FORCE & (actions.c.state != State.HELD)):
        if action.state == State.DONE:
            connection.execute(this.values(note="It stays in force, because another post asks for it too."))
        return

    # A cancelled undo has taken nothing back, so what was done before it still counts.
    undos = on_target & actions.c.is_undo & (actions.c.state != State.CANCELLED)
    last_undo = connection.scalar(select(func.max(actions.c.id)).where(undos)) or 0
    earlier = read_actions(connection, on_target & (actions.c.id > last_undo))
    if any(each.in_doubt or each.state in (State.DONE, State.SETTLED, State.DRY_RUN) for each in earlier):
        _store(connection, _undo_of(action, moderator, wall_time(connection), _is_dry(earlier)))


def cancel(connection: Connection, unwanted: Sequence[Action], why: str) -> None:
    outbox.remove(connection, [action.key for action in unwanted])
    _set(connection, unwanted, state=State.CANCELLED, note=why)


def send_again(connection: Connection, chosen: Sequence[Action]) -> None:
    """They join the end of the outbox."""
    outbox.remove(connection, [action.key for action in chosen])
    for sink in {action.sink for action in chosen}:
        outbox.put(connection, sink, TOPIC, {action.key: None for action in chosen if action.sink == sink})
    _set(connection, chosen, state=State.WAITING, in_doubt=False, note=None)


def retry(engine: Engine, ids: Sequence[int] | None = None, actor: audit.Actor = audit.COMMAND_LINE) -> int:
    """Sends these failed actions again, or all of them. Whoever asks has seen to any doubt. Returns their number."""
    with writing(engine) as connection:
        failed = read_actions(connection, (actions.c.state == State.FAILED) & _among(ids))
        send_again(connection, failed)
        outbox.wake(connection, [platform.name for platform in PLATFORMS])
        return record_deed(connection, actor, "retried", failed)


def settle(engine: Engine, ids: Sequence[int], actor: audit.Actor = audit.COMMAND_LINE) -> int:
    """Takes actions off the list of those that need a person, and stops trying them. Returns their number."""
    with writing(engine) as connection:
        chosen = read_actions(connection, (IS_FAILING | (actions.c.state == State.BY_HAND)) & _among(ids))
        outbox.remove(connection, [action.key for action in chosen])
        _set(connection, chosen, state=State.SETTLED)
        return record_deed(connection, actor, "settled", chosen)


def take_back(
    engine: Engine, ids: Sequence[int], rule: str | None = None, actor: audit.Actor = audit.COMMAND_LINE
) -> int:
    """Takes back these actions, and all of that rule's, without a verdict. Returns their number."""
    is_chosen = _among(ids) | (actions.c.rule == rule) if rule else _among(ids)
    with writing(engine) as connection:
        lead = connection.scalar(select(moderators.c.name).where(moderators.c.id == actor.moderator))
        chosen = read_actions(connection, is_chosen & IN_FORCE)
        for action in chosen:
            withdraw(connection, action, lead)
        return record_deed(connection, actor, "took back", chosen)


def record_deed(connection: Connection, actor: audit.Actor, what: str, chosen: Sequence[Action]) -> int:
    """Writes the audit log's entry, and returns the number of the actions."""
    audit.record(connection, actor, "actions", what=what, actions=len(chosen))
    return len(chosen)


def _cancel_unwanted(connection: Connection, on_target: ColumnElement[bool]) -> None:
    """One that may be on its way stays in the outbox, where its undo follows it. So does one that covers copies."""
    is_waiting = (actions.c.state == State.WAITING) & ~actions.c.in_doubt
    is_unsent = is_waiting | actions.c.state.in_([State.HELD, State.FAILED])
    withdrawn = read_actions(connection, on_target & is_unsent & ~actions.c.stands & ~actions.c.is_undo)
    if withdrawn:
        covered = select(actions.c.verdict).where(on_target, IN_FORCE, actions.c.state == State.COVERED)
        needed = set(connection.scalars(covered.distinct()))
        cancel(connection, [action for action in withdrawn if action.verdict not in needed], "It was no longer wanted.")


def _undo_of(action: Action, moderator: str | None, now: float, is_dry: bool) -> Action:
    platform = platform_named(action.sink)
    is_by_hand = action.name in platform.cannot_take_back
    state = State.BY_HAND if is_by_hand else State.WAITING
    return replace(
        action,
        key=stable_hash("undo", action.key),
        is_undo=True,
        moderator=moderator,
        stands=False,
        state=State.DRY_RUN if is_dry else state,
        in_doubt=False,
        note=platform.by_hand(action) if is_by_hand else None,
        at=now,
    )


def _is_dry(earlier: Sequence[Action]) -> bool:
    return any(action.state == State.DRY_RUN for action in earlier)


def _store(connection: Connection, action: Action) -> None:
    row = asdict(action)
    del row["id"]
    connection.execute(insert(actions), row)
    if action.state == State.WAITING:
        outbox.put(connection, action.sink, TOPIC, {action.key: None})


def _set(connection: Connection, chosen: Sequence[Action], **values: object) -> None:
    for chunk in chunks(action.id for action in chosen):
        connection.execute(update(actions).where(actions.c.id.in_(chunk)).values(values))


def _among(ids: Sequence[int] | None) -> ColumnElement[bool]:
    return true() if ids is None else actions.c.id.in_(ids)
