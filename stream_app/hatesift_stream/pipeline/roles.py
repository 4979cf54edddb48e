"""What happens to events after scoring. Each role has one store, and taking an event twice changes nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from sqlalchemy.exc import DBAPIError

from hatesift_stream.alerts.authors import AuthorRecords
from hatesift_stream.drift.samples import Samples
from hatesift_stream.drift.windows import VERDICTS, Windows
from hatesift_stream.events.outputs import Event
from hatesift_stream.events.routing import Message, Publish, Topic
from hatesift_stream.pipeline.stores import Stores, patiently
from hatesift_stream.settings import Settings
from hatesift_stream.tasks import Chore, every

if TYPE_CHECKING:
    from sqlalchemy import Engine

_ALERTS = (Topic.HATE, Topic.REVIEW, Topic.AUTHOR)
_WINDOW_POLL_SECONDS = 1


class Role:
    name: str
    topics: tuple[Topic, ...]

    def __init__(self, settings: Settings, stores: Stores, publish: Publish) -> None:
        self.settings, self.stores, self.publish = settings, stores, publish

    def take(self, topic: Topic, events: list[Event]) -> list[Message]:
        """Runs in a thread. Gives the events that follow from these."""
        raise NotImplementedError

    def chores(self) -> list[Chore]:
        return []

    async def _with_database(self, chore: Callable[["Engine", Any], Awaitable[None]], argument: object) -> None:
        await chore(await patiently(self.name, lambda: self.stores.database), argument)


class Queue(Role):
    name, topics = "queue", (*_ALERTS, Topic.DELETIONS, Topic.EDITS, Topic.DRIFT)

    def take(self, topic: Topic, events: list[Event]) -> list[Message]:
        from hatesift_stream.store import queue

        queue.take(self.stores.database, self.settings, topic, events)
        return []

    def chores(self) -> list[Chore]:
        from hatesift_stream.store.outbox import relay
        from hatesift_stream.store.upkeep import keep_tidy

        return [self._with_database(relay, self.publish), self._with_database(keep_tidy, self.settings)]


class Webhooks(Role):
    name, topics = "webhooks", (*_ALERTS, Topic.VERDICTS)

    def take(self, topic: Topic, events: list[Event]) -> list[Message]:
        from hatesift_stream import webhooks

        webhooks.take(self.stores.database, self.settings, topic, events)
        return []

    def chores(self) -> list[Chore]:
        from hatesift_stream import webhooks

        return [self._with_database(webhooks.send, self.settings)]


class Authors(Role):
    name, topics = "authors", (Topic.HATE, Topic.REVIEW, Topic.DELETIONS)

    def take(self, topic: Topic, events: list[Event]) -> list[Message]:
        return AuthorRecords(self.stores.redis, self.settings).take(topic, events)


class Drift(Role):
    name, topics = "drift", (Topic.DELETIONS,)

    def __init__(self, settings: Settings, stores: Stores, publish: Publish) -> None:
        super().__init__(settings, stores, publish)
        self._windows = Windows(stores.redis, settings.topic_prefix, self._disagreement)
        self._closing = asyncio.Lock()

    def take(self, topic: Topic, events: list[Event]) -> list[Message]:
        Samples(self.stores.redis, self.settings.topic_prefix).erase(events)
        return []

    def chores(self) -> list[Chore]:
        return [every(_WINDOW_POLL_SECONDS, self.close_windows)]

    async def close_windows(self) -> None:
        async with self._closing:
            messages, sent = await patiently(self.name, self._windows.close)
            if messages:
                await self.publish(messages)
                await patiently(self.name, sent)

    def _disagreement(self) -> tuple[int, int]:
        """Only where a database is in use, and never worth waiting for."""
        if self.settings.database is None and Queue.name not in self.settings.roles:
            return 0, 0
        from hatesift_stream.store.labels import disagreement

        try:
            return disagreement(self.stores.database, VERDICTS)
        except DBAPIError:
            return 0, 0


def chosen_roles(settings: Settings, stores: Stores, publish: Publish) -> Sequence[Role]:
    kinds = (Queue, Authors, Drift, *([Webhooks] if settings.webhooks else []))
    return [kind(settings, stores, publish) for kind in kinds if kind.name in settings.roles]


def chores_of(roles: Sequence[Role]) -> list[Chore]:
    return [chore for role in roles for chore in role.chores()]
