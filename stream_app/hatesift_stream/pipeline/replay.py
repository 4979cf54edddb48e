"""A finite feed through the whole pipeline in one process, for `run` and `demo`.

The embedded broker drops what nobody has read in time. So the feeder waits for the agent, and the
agent waits for the reader of its outputs.
"""

import asyncio
import secrets
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition

from hatesift_models.errors import HatesiftError
from hatesift_models.scorer import Scorer
from hatesift_stream.events.posts import Item
from hatesift_stream.events.routing import OUTPUTS, Message, Topic
from hatesift_stream.kafka.driver import FETCH_WAIT_MS
from hatesift_stream.kafka.embedded import EmbeddedBroker
from hatesift_stream.kafka.ledger import Batch
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import create_topics, delete_topics
from hatesift_stream.pipeline.app import run_pipeline
from hatesift_stream.pipeline.ingest import chunks, size
from hatesift_stream.settings import Settings

Sink = Callable[[Topic, list[bytes]], None]
_UNFINISHED_BYTES = 1 << 20


async def replay(items: Iterable[Item], settings: Settings, scorer: Scorer, sink: Sink) -> None:
    """Returns when `sink` has had every output, each topic's in the order of the input."""
    async with _private_topics(settings) as private, Publisher.connect(private) as publisher:
        flow = _Flow(publisher, sink)

        async def feed(_: object) -> None:
            async with asyncio.TaskGroup() as tasks:
                reader = tasks.create_task(flow.read_outputs(private))
                reader.add_done_callback(lambda _: flow.stop_waiting())
                await flow.feed(items)
                reader.cancel()

        await run_pipeline(private, scorer, flow.publish, feed, flow.on_done)


@asynccontextmanager
async def _private_topics(settings: Settings) -> AsyncIterator[Settings]:
    """One partition each, which keeps the order. On a real broker they never meet the live topics."""
    prefix = f"{settings.topic_prefix}run-{secrets.token_hex(4)}."
    private = settings.model_copy(update={"topic_prefix": prefix, "input_topics": [], "group": None, "partitions": 1})
    if settings.broker is None:
        with EmbeddedBroker(prefix + topic for topic in Topic) as broker:
            yield private.model_copy(update={"broker": broker.address})
    else:
        await create_topics(private)
        try:
            yield private
        finally:
            await delete_topics(private)


class _Flow:
    def __init__(self, publisher: Publisher, sink: Sink) -> None:
        self._publisher, self._sink = publisher, sink
        self._sent: Counter[Topic] = Counter()
        self._taken: Counter[Topic] = Counter()  # posts by the agent, outputs by the sink
        self._moved = asyncio.Event()
        self._is_read = True

    async def feed(self, items: Iterable[Item]) -> None:
        """If the file breaks off, what came before is finished first."""
        unfinished: deque[tuple[int, int]] = deque()  # each chunk's end offset and bytes
        try:
            async for chunk in chunks(items):
                await self.publish(chunk)
                unfinished.append((self._sent[Topic.POSTS], sum(map(size, chunk))))
                while sum(count for _, count in unfinished) > _UNFINISHED_BYTES:
                    await self._until_taken(Topic.POSTS, unfinished.popleft()[0])
        except HatesiftError:
            await self._until_taken(Topic.POSTS, self._sent[Topic.POSTS])
            raise
        await self._until_taken(Topic.POSTS, self._sent[Topic.POSTS])

    async def publish(self, messages: Sequence[Message]) -> None:
        await self._publisher.publish(messages)
        self._sent.update(message.topic for message in messages)
        for topic in OUTPUTS:
            await self._until_taken(topic, self._sent[topic])

    def stop_waiting(self) -> None:
        """Once the reader has failed or been interrupted, the agent must not wait for it, or it could never stop."""
        self._is_read = False
        self._moved.set()

    def on_done(self, batch: Batch) -> None:
        self._advance(Topic.POSTS, batch.records[0].offset, batch.end)

    async def read_outputs(self, settings: Settings) -> None:
        topics = {TopicPartition(settings.topic_prefix + topic, 0): topic for topic in OUTPUTS}
        consumer = AIOKafkaConsumer(
            bootstrap_servers=settings.broker, auto_offset_reset="earliest", fetch_max_wait_ms=FETCH_WAIT_MS
        )
        async with AsyncExitStack() as stack:
            stack.push_async_callback(consumer.stop)  # also when cancelled halfway through its start
            await consumer.start()
            consumer.assign(list(topics))
            while True:
                for partition, records in (await consumer.getmany(timeout_ms=1000)).items():
                    self._sink(topics[partition], [record.value for record in records])
                    self._advance(topics[partition], records[0].offset, records[-1].offset + 1)

    def _advance(self, topic: Topic, start: int, end: int) -> None:
        if start > self._taken[topic]:
            raise RuntimeError(f"the broker dropped records of {topic} before they were read")
        self._taken[topic] = max(self._taken[topic], end)
        self._moved.set()

    async def _until_taken(self, topic: Topic, count: int) -> None:
        while self._is_read and self._taken[topic] < count:
            self._moved.clear()
            await self._moved.wait()
