"""A sink that acts. It gets one action in each request, and the outcome goes to the log of actions."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from aiohttp import ClientSession
from pydantic import SecretStr
from sqlalchemy import Connection, Row, exists, select, update

from hatesift_models.errors import HatesiftError
from hatesift_stream import metrics
from hatesift_stream.actions.action import Action
from hatesift_stream.actions.log import read_actions
from hatesift_stream.actions.requests import Reply, Result
from hatesift_stream.actions.sink import Shipment, Sink
from hatesift_stream.db.action_tables import State, actions
from hatesift_stream.events.shapes import Alert
from hatesift_stream.settings.actions import ActionSettings

log = logging.getLogger(__name__)


class PlatformSink(Sink[Action]):
    name: ClassVar[str]
    switch: ClassVar[str]  # The setting that turns it on.
    can_do: ClassVar[tuple[str, ...]]
    cannot_take_back: ClassVar[tuple[str, ...]] = ()
    pause: ClassVar[float] = 0  # The seconds between two actions, to stay within the platform's limits.
    most_rows = 1

    def __init__(self, settings: ActionSettings) -> None:
        self.key = self.name
        self.settings = settings

    @classmethod
    def is_wanted(cls, settings: ActionSettings) -> bool:
        return getattr(settings, cls.switch) is not None

    @abstractmethod
    def serves(self, alert: Alert) -> bool:
        """Whether the post is one of this platform's."""

    def obstacle(self, action: Action) -> str | None:
        """Why no request can be made for this action, if there is a reason."""
        return None

    @abstractmethod
    async def act(self, session: ClientSession, action: Action) -> Reply:
        """Must not act a second time if `action.in_doubt` says that an earlier attempt may have got through."""

    @staticmethod
    @abstractmethod
    def by_hand(action: Action) -> str:
        """How a person takes the action back."""

    def required(self, setting: str) -> str:
        value: str | SecretStr | None = getattr(self.settings, setting)
        if value is None:
            raise HatesiftError(f"The setting {self.switch} needs {setting} too.")
        return value.get_secret_value() if isinstance(value, SecretStr) else value

    def pack(self, connection: Connection, rows: Sequence[Row[Any]]) -> list[Shipment[Action]]:
        """The doubt is stored before the request goes out, so it outlasts a process that dies."""
        (row,) = rows
        (action,) = read_actions(connection, actions.c.key == row.event)
        connection.execute(update(actions).where(actions.c.id == action.id).values(in_doubt=True))
        return [Shipment(action.key, [row.id], action, self.pause)]

    async def deliver(self, session: ClientSession, shipment: Shipment[Action]) -> Reply:
        obstacle = self.obstacle(shipment.content)
        if obstacle:
            return Reply(Result.REFUSED, obstacle)
        return await self.act(session, shipment.content)

    def record(self, connection: Connection, shipment: Shipment[Action], reply: Reply) -> None:
        action = shipment.content
        metrics.ACTIONS.labels(self.name, reply.result).inc()
        row = update(actions).where(actions.c.id == action.id)
        if reply.is_delivered:
            connection.execute(row.values(state=State.DONE, in_doubt=False, note=None))
            return

        # The answer may quote the details of a post that was erased while the request was under way.
        details = connection.scalar(select(actions.c.details).where(actions.c.id == action.id))
        is_erased = details is None or details != action.details
        note = reply.cause if is_erased or not reply.answer else f"{reply.cause}: {reply.answer}"
        connection.execute(row.values(in_doubt=action.in_doubt or reply.is_in_doubt, note=note))
        if reply.result == Result.FAILED:
            return
        if _is_overtaken(connection, action):
            connection.execute(row.values(state=State.CANCELLED, note="It failed, and is no longer wanted."))
            return
        if action.is_undo:
            note = f"{note} {self.by_hand(action)}"
        connection.execute(row.values(state=State.FAILED, note=note))
        log.warning("%s: action %d failed (%s). See `hatesift actions list`.", self.title, action.id, reply.cause)


def _is_overtaken(connection: Connection, action: Action) -> bool:
    """Whether the opposite has been decided since and not cancelled, so that a retry would come in the wrong order."""
    opposite = (actions.c.target == action.target) & (actions.c.is_undo != action.is_undo)
    is_later = (actions.c.id > action.id) & (actions.c.state != State.CANCELLED)
    return bool(connection.scalar(select(exists().where(opposite, is_later))))
