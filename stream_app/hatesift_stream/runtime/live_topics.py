"""The installation's own topics on Kafka. Scoring and each role read them in a consumer group, with other workers."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Self

from hatesift_stream.agents.agent import Agent
from hatesift_stream.agents.labeller import Labeller
from hatesift_stream.events.posts import Input
from hatesift_stream.events.routing import Message, Publish
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import create_topics
from hatesift_stream.runtime.groups import follow
from hatesift_stream.runtime.ingest import Parcels, enqueue, ingest
from hatesift_stream.runtime.roles import Role
from hatesift_stream.settings import Settings
from hatesift_stream.tasks import Chore


class LiveTopics:
    def __init__(self, settings: Settings, publish: Publish) -> None:
        self.settings = settings
        self._publish = publish

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator[Self]:
        await create_topics(settings)
        async with Publisher.connect(settings) as publisher:
            yield cls(settings, publisher.publish)

    async def publish(self, messages: Sequence[Message]) -> None:
        await self._publish(messages)

    async def feed(self, parcels: Parcels) -> None:
        await ingest(parcels, self._publish)

    async def enqueue(self, inputs: Sequence[Input]) -> None:
        await enqueue(self._publish, inputs)

    def agent(self, labeller: Labeller) -> Agent:
        return Agent(labeller.start, self._publish)

    def readers(self, roles: Sequence[Role]) -> list[Chore]:
        return [follow(role) for role in roles]
