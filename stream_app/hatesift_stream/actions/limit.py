"""The limit on automatic actions. A rule that matches too much is stopped, and stays so until a lead has looked."""

import logging
from functools import partial

from sqlalchemy import Connection, Engine, delete, insert, select

from hatesift_stream.actions import ledger, outbox
from hatesift_stream.actions.log import count_where, is_paused, read_actions
from hatesift_stream.actions.webhooks.messages import PAUSED
from hatesift_stream.actions.webhooks.webhook import hook_keys
from hatesift_stream.db.action_tables import State, action_moments, actions
from hatesift_stream.db.clock import wall_time
from hatesift_stream.db.database import after_commit, writing
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.times import stamp
from hatesift_stream.review import audit
from hatesift_stream.settings.actions import ActionSettings

_HOUR = 3600

log = logging.getLogger(__name__)


def allowance(connection: Connection, settings: ActionSettings) -> int:
    """How many more automatic actions may go out now. The count starts afresh when a lead resumes them."""
    if is_paused(connection):
        return 0
    now = wall_time(connection)
    resumed = connection.scalar(select(action_moments.c.at).where(action_moments.c.name == "resumed"))
    start = resumed if resumed and now - _HOUR < resumed <= now else now - _HOUR
    is_automatic = actions.c.rule.is_not(None) & ~actions.c.is_undo & (actions.c.state != State.DRY_RUN)
    return settings.actions_per_hour - count_where(connection, is_automatic & (actions.c.at > start))


def pause(connection: Connection, settings: ActionSettings) -> None:
    """Tells the log and the webhooks once. The desk shows it to leads for as long as it lasts."""
    if is_paused(connection):
        return
    now = wall_time(connection)
    connection.execute(insert(action_moments).values(name="paused", at=now))

    key = stable_hash(PAUSED, now)
    notice = {"event_id": key, "at": stamp(now), "limit": settings.actions_per_hour, "priority": 1.0}
    for hook in hook_keys(settings):
        outbox.put(connection, hook, PAUSED, {key: notice})
    message = "Rules asked for more than %d actions in an hour, so they are paused. See `hatesift actions list`."
    after_commit(connection, partial(log.error, message, settings.actions_per_hour))


def resume(engine: Engine, send_held: bool, actor: audit.Actor = audit.COMMAND_LINE) -> int:
    """Sends or discards the actions that were held meanwhile. Returns their number."""
    with writing(engine) as connection:
        held = read_actions(connection, actions.c.state == State.HELD)
        if send_held:
            ledger.send_again(connection, held)
        else:
            ledger.cancel(connection, held, "A lead discarded it.")
        if is_paused(connection):
            connection.execute(delete(action_moments).where(action_moments.c.name.in_(["paused", "resumed"])))
            connection.execute(insert(action_moments).values(name="resumed", at=wall_time(connection)))
        what = "resumed the rules, and sent" if send_held else "resumed the rules, and discarded"
        return ledger.record_deed(connection, actor, what, held)
