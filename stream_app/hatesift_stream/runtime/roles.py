"""What happens to events after scoring. Each role has one store, and taking an event twice changes nothing.

A new role is a subclass of `Role` and one line in `ROLES`. Roles import the database's modules only when they use
them, so that a process without such a role starts sooner.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from typing import cast

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.stores import Stores, patiently
from hatesift_stream.drift.samples import Samples
from hatesift_stream.drift.windows import VERDICTS, Windows
from hatesift_stream.events.reading import read_events
from hatesift_stream.events.routing import Message, Publish, Topic
from hatesift_stream.events.shapes import DeletionEvent, Event
from hatesift_stream.review.authors import AuthorRecords
from hatesift_stream.runtime.modes import Mode
from hatesift_stream.settings import Settings
from hatesift_stream.settings.worker import WorkerSettings
from hatesift_stream.tasks import Chore, every

_ALERTS = (Topic.HATE, Topic.REVIEW, Topic.AUTHOR)
_WINDOW_POLL_SECONDS = 1
SWEEP_SECONDS = 60


class Role:
    name: str
    topics: tuple[Topic, ...]
    acts = False  # Whether it reaches outside Hatesift. Only a mode that may act starts such a role.
    store_lasts: bool  # False if what the store holds can be rebuilt.
    other_store: str  # What to tell a process whose store is not the one that the role's group fills.

    def __init__(self, settings: Settings, stores: Stores, publish: Publish) -> None:
        self.settings = settings
        self.stores = stores
        self.publish = publish

    @classmethod
    def is_wanted(cls, settings: Settings) -> bool:
        """False if these settings give the role nothing to do."""
        return True

    def take(self, topic: Topic, events: list[Event]) -> list[Message]:
        """Runs in a thread. Gives the events that follow from these."""
        raise NotImplementedError

    def chores(self) -> list[Chore]:
        """Work that runs beside the taking of events, for as long as the role does."""
        return []

    async def settle(self) -> None:
        """Does at once what a chore would do a little later, before a replay ends."""

    def store_name(self) -> str:
        """The same for every process that uses this store, by whatever address."""
        raise NotImplementedError

    def keep_store_name(self, name: str) -> None:
        """For a store that can lose its data, and its name with them."""


class DatabaseRole(Role):
    store_lasts = True
    other_store = (
        "another database, so a part of the alerts and deletions would miss each desk. Set HATESIFT_DATABASE to the "
        "one that the other workers use. To change to this one for good, stop them and delete the group."
    )

    def store_name(self) -> str:
        from hatesift_stream.db.database import identity_of

        return identity_of(self.stores.database)

    async def _with_database(self, chore: Callable[..., Awaitable[None]], *arguments: object) -> None:
        database = await patiently(self.name, lambda: self.stores.database)
        await chore(database, *arguments)


class RedisRole(Role):
    store_lasts = False
    other_store = (
        "another Redis, so each would count only a part of the posts. "
        "Set HATESIFT_REDIS to the one that the other workers use."
    )

    def store_name(self) -> str:
        self.stores.redis.set(self._name_key, secrets.token_hex(8), nx=True)
        return cast(bytes, self.stores.redis.get(self._name_key) or b"lost").decode()

    def keep_store_name(self, name: str) -> None:
        self.stores.redis.set(self._name_key, name)

    def chores(self) -> list[Chore]:
        return [every(SWEEP_SECONDS, self.stores.sweep)]

    @property
    def _name_key(self) -> str:
        return f"{self.settings.topic_prefix}store:{self.name}"


class Queue(DatabaseRole):
    name = "queue"
    topics = (*_ALERTS, Topic.DELETIONS, Topic.EDITS, Topic.DRIFT)

    def take(self, topic: Topic, events: list[Event]) -> list[Message]:
        from hatesift_stream.review import queue

        queue.take(self.stores.database, topic, events, self.settings.review_budget)
        return []

    def chores(self) -> list[Chore]:
        from hatesift_stream.review.collecting import keep_collecting
        from hatesift_stream.review.outbox import relay
        from hatesift_stream.review.upkeep import keep_tidy

        return [
            self._with_database(relay, self.publish),
            self._with_database(keep_tidy, self.settings),
            self._with_database(keep_collecting, self.stores.redis, self.settings.topic_prefix),
        ]


class Webhooks(DatabaseRole):
    name = "webhooks"
    topics = (*_ALERTS, Topic.VERDICTS)
    acts = True

    @classmethod
    def is_wanted(cls, settings: Settings) -> bool:
        return bool(settings.webhooks)

    def take(self, topic: Topic, events: list[Event]) -> list[Message]:
        from hatesift_stream.actions import webhooks

        webhooks.take(self.stores.database, self.settings, topic, events)
        return []

    def chores(self) -> list[Chore]:
        from hatesift_stream.actions import webhooks

        return [self._with_database(webhooks.send, self.settings)]


class Actions(DatabaseRole):
    name = "actions"
    topics = (Topic.HATE, Topic.REVIEW, Topic.VERDICTS)
    acts = True

    @classmethod
    def is_wanted(cls, settings: Settings) -> bool:
        from hatesift_stream.actions.platforms import platforms_of

        return bool(platforms_of(settings))

    def take(self, topic: Topic, events: list[Event]) -> list[Message]:
        from hatesift_stream.actions.planner import Planner

        Planner(self.settings).take(self.stores.database, topic, events)
        return []

    def chores(self) -> list[Chore]:
        from hatesift_stream.actions.work import carry_out

        return [self._with_database(carry_out, self.settings)]


class Authors(RedisRole):
    name = "authors"
    topics = (Topic.HATE, Topic.REVIEW, Topic.DELETIONS, Topic.VERDICTS)

    def take(self, topic: Topic, events: list[Event]) -> list[Message]:
        return AuthorRecords(self.stores.redis, self.settings).take(topic, events)


class Drift(RedisRole):
    name = "drift"
    topics = (Topic.DELETIONS,)

    def __init__(self, settings: Settings, stores: Stores, publish: Publish) -> None:
        super().__init__(settings, stores, publish)
        self._windows = Windows(stores.redis, settings.topic_prefix, self._disagreement)
        self._closing = asyncio.Lock()

    def take(self, topic: Topic, events: list[Event]) -> list[Message]:
        deletions = read_events(DeletionEvent, events)
        Samples(self.stores.redis, self.settings.topic_prefix).erase(deletions)
        return []

    def chores(self) -> list[Chore]:
        return [*super().chores(), every(_WINDOW_POLL_SECONDS, self._close_windows)]

    async def settle(self) -> None:
        await self._close_windows()

    async def _close_windows(self) -> None:
        async with self._closing:
            messages, mark_sent = await patiently(self.name, self._windows.close)
            if messages:
                await self.publish(messages)
                await patiently(self.name, mark_sent)

    def _disagreement(self, model: str) -> tuple[int, int]:
        """How often moderators disagreed with the model. A window is judged without it if the database is down."""
        if self.settings.database is None and not self.settings.has_role(Queue.name):
            return 0, 0
        from hatesift_stream.db.database import OUTAGES
        from hatesift_stream.review.labels import disagreement

        try:
            return disagreement(self.stores.database, model, VERDICTS)
        except OUTAGES:
            return 0, 0


ROLES: list[type[Role]] = [
    Queue,
    Authors,
    Drift,
    Webhooks,
    Actions,
]


def check_role_names(settings: WorkerSettings) -> None:
    known = ["score", *(kind.name for kind in ROLES)]
    for name in settings.roles or ():
        if name not in known:
            raise HatesiftError(f"Bad setting roles: {name!r} is none of {', '.join(known)}.")


def chosen_roles(mode: Mode, settings: Settings, stores: Stores, publish: Publish) -> list[Role]:
    allowed = [kind for kind in ROLES if mode.may_act or not kind.acts]
    wanted = [kind for kind in allowed if settings.has_role(kind.name) and kind.is_wanted(settings)]
    return [kind(settings, stores, publish) for kind in wanted]
