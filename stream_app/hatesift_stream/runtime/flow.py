"""The whole pipeline in one process, for `run`, `demo` and `up`.

The embedded broker drops what nobody has read in time. So the feeder waits for the agent, and the
agent waits until its outputs are with the roles and the sink.
"""

import asyncio
import secrets
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from aiokafka import TopicPartition

from hatesift_models.errors import HatesiftError
from hatesift_stream.agents.agent import Agent, Part
from hatesift_stream.agents.crashes import watching_for_deaths
from hatesift_stream.agents.faust_app import App, running
from hatesift_stream.agents.labeller import REPORT_SECONDS, Labeller
from hatesift_stream.db.stores import Stores
from hatesift_stream.events.routing import OUTPUTS, Message, Topic
from hatesift_stream.kafka.clients import consuming
from hatesift_stream.kafka.embedded import private_broker
from hatesift_stream.kafka.ledger import Batch, Record
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import create_topics, delete_topics
from hatesift_stream.runtime.handover import hand_over
from hatesift_stream.runtime.ingest import Chunk, Source, size
from hatesift_stream.runtime.roles import Drift, chores_of, chosen_roles
from hatesift_stream.scoring.service import Service
from hatesift_stream.settings import Settings
from hatesift_stream.tasks import alongside, every

Sink = Callable[[Topic, list[bytes]], None]
_UNFINISHED_BYTES = 1 << 20


@asynccontextmanager
async def flowing(
    settings: Settings, service: Service, stores: Stores, sink: Sink = lambda *_: None, in_order: bool = False
) -> AsyncIterator[tuple["Flow", App]]:
    with watching_for_deaths(settings.home) as deaths:
        async with _private_topics(settings) as private, Publisher.connect(private) as publisher:
            labeller = Labeller(private, service.batcher, stores, deaths, in_order)
            flow = Flow(private, labeller, stores, publisher, sink)
            agent = Agent(flow.start, flow.publish, flow.on_delivered)
            async with (
                alongside(flow.read_outputs()),
                running(agent, private, service.batcher.budget) as app,
                alongside(every(REPORT_SECONDS, labeller.report), *chores_of(flow.roles)),
            ):
                yield flow, app


@asynccontextmanager
async def _private_topics(settings: Settings) -> AsyncIterator[Settings]:
    """One partition each, which keeps the order. On a real broker they never meet the live topics."""
    private = settings.model_copy(update={"input_topics": [], "group": None, "partitions": 1, "start": "earliest"})
    if settings.broker is None:
        with private_broker(settings.topic_prefix + topic for topic in Topic) as address:
            unsecured = {name: None for name in Settings.model_fields if name.startswith("broker_")}
            yield private.model_copy(update={"broker": address, **unsecured})
    else:
        private.topic_prefix += f"run-{secrets.token_hex(4)}."
        await create_topics(private)
        try:
            yield private
        finally:
            await delete_topics(private)


@dataclass
class _Fed:
    """A chunk that is on the posts topic."""

    undelivered: set[int]  # offsets
    size: int
    on_safe: Callable[[], None]


class Flow:
    def __init__(
        self, settings: Settings, labeller: Labeller, stores: Stores, publisher: Publisher, sink: Sink
    ) -> None:
        self._settings, self._publisher, self._sink = settings, publisher, sink
        self.labeller = labeller
        self.roles = chosen_roles(settings, stores, self.publish)
        self._sent: Counter[Topic] = Counter()
        self._taken: Counter[Topic] = Counter()  # posts by the agent, outputs by the roles and the sink
        self._next_offset = 0
        self._unfinished: list[_Fed] = []
        self._unsafe: deque[_Fed] = deque()  # those and all that came after them, which a feed's cursor must not pass
        self._sending, self._feeding, self._moved = asyncio.Lock(), asyncio.Lock(), asyncio.Event()
        self._is_read = True

    async def feed(self, source: Source) -> None:
        """Returns when all that it caused is taken. If a file breaks off, what came before is finished first."""
        own: list[_Fed] = []
        try:
            async with aclosing(source):
                async for chunk in source:
                    own = [fed for fed in own if fed.undelivered]
                    own.append(await self._feed(chunk))
        except HatesiftError:
            await self._until(lambda: not any(fed.undelivered for fed in own))
            raise
        await self._until(lambda: not any(fed.undelivered for fed in own))

    async def settle(self) -> None:
        """Does at once what is otherwise done every second."""
        await self.labeller.report()
        for role in self.roles:
            if isinstance(role, Drift):
                await role.close_windows()

    async def publish(self, messages: Sequence[Message]) -> None:
        await self._send(messages)
        await self._until_outputs_taken()

    async def start(self, batch: Batch) -> list[Part]:
        (span,) = batch.spans.values()
        self._advance(Topic.POSTS, span.start, span.stop)
        return await self.labeller.start(batch)

    def on_delivered(self, records: Sequence[Record]) -> None:
        offsets = {record.offset for record in records}
        for fed in self._unfinished:
            fed.undelivered = fed.undelivered - offsets
        self._unfinished = [fed for fed in self._unfinished if fed.undelivered]
        while self._is_read and self._unsafe and not self._unsafe[0].undelivered:
            self._unsafe.popleft().on_safe()
        self._moved.set()

    async def read_outputs(self) -> None:
        topics = {TopicPartition(self._settings.topic_prefix + topic, 0): topic for topic in OUTPUTS}
        try:
            async with consuming(self._settings) as consumer:
                consumer.assign(list(topics))
                while True:
                    for partition, records in (await consumer.getmany(timeout_ms=1000)).items():
                        topic = topics[partition]
                        for role in (role for role in self.roles if topic in role.topics):
                            await self._send(await hand_over(role, topic, records))
                        self._sink(topic, [record.value for record in records])
                        self._advance(topic, records[0].offset, records[-1].offset + 1)
        finally:  # the agent must not wait for a reader that is gone, or it could never stop
            self._is_read = False
            self._moved.set()

    async def _feed(self, chunk: Chunk) -> _Fed:
        async with self._feeding:
            await self._until(lambda: sum(fed.size for fed in self._unfinished) <= _UNFINISHED_BYTES)
            first = self._next_offset
            self._next_offset += sum(message.topic is Topic.POSTS for message in chunk.messages)
            fed = _Fed(set(range(first, self._next_offset)), sum(map(size, chunk.messages)), chunk.on_safe)
            self._unfinished.append(fed)
            self._unsafe.append(fed)
            await asyncio.shield(self._send(chunk.messages))  # its offsets are spoken for, even if the feeder gives up
            await self._until_outputs_taken()
            self.on_delivered([])  # a chunk of dead letters is finished already
            return fed

    async def _send(self, messages: Sequence[Message]) -> None:
        async with self._sending:  # so that the counts are the topics' offsets
            await self._publisher.publish(messages)
            self._sent.update(message.topic for message in messages)

    def _advance(self, topic: Topic, start: int, end: int) -> None:
        if start > self._taken[topic]:
            raise RuntimeError(f"the broker dropped records of {topic} before they were read")
        self._taken[topic] = max(self._taken[topic], end)
        self._moved.set()

    async def _until_outputs_taken(self) -> None:
        for topic in OUTPUTS:  # in this order, the author alerts that other alerts cause are waited for too
            await self._until_taken(topic, self._sent[topic])

    async def _until_taken(self, topic: Topic, count: int) -> None:
        await self._until(lambda: self._taken[topic] >= count)

    async def _until(self, is_so: Callable[[], bool]) -> None:
        while not is_so():
            if not self._is_read:
                raise HatesiftError("The pipeline has stopped.")
            self._moved.clear()
            await self._moved.wait()
