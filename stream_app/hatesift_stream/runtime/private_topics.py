"""Topics that only this process knows, for `run`, `demo`, and `up` without a broker.

The embedded broker keeps about 5 MiB of a topic, and drops older records whether or not they were read. So every
writer waits for its readers: the feeder for the agent, and all others until their events are with the roles.
"""

import asyncio
import secrets
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Self

from aiokafka import TopicPartition

from hatesift_models.errors import HatesiftError
from hatesift_stream.agents.agent import Agent, Part
from hatesift_stream.agents.labeller import Labeller
from hatesift_stream.events.posts import Input
from hatesift_stream.events.routing import OUTPUTS, Message, Publish, Topic
from hatesift_stream.kafka.clients import consuming
from hatesift_stream.kafka.embedded import private_broker
from hatesift_stream.kafka.ledger import Batch, Record
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import create_topics, delete_topics
from hatesift_stream.runtime.handover import hand_over
from hatesift_stream.runtime.ingest import Parcel, Parcels, from_list, in_pieces, size
from hatesift_stream.runtime.roles import Role
from hatesift_stream.settings import Settings
from hatesift_stream.tasks import Chore

Tap = Callable[[Topic, list[bytes]], None]
_UNFINISHED_BYTES = 1 << 20  # Of posts that the agent has not delivered yet.
_PIECE_BYTES = 1 << 20  # Of events that are sent at once.


@dataclass
class _FedParcel:
    undelivered_offsets: set[int]
    size: int
    on_safe: Callable[[], None]


class PrivateTopics:
    def __init__(self, settings: Settings, publish: Publish, tap: Tap | None) -> None:
        self.settings = settings
        self._publish = publish
        self._tap = tap

        self._sent: Counter[Topic] = Counter()
        self._taken: Counter[Topic] = Counter()  # The agent takes the posts, and the roles take the outputs.
        self._follow_ups: deque[list[Message]] = deque()  # The roles' own events, in pieces that are not sent yet.
        self._has_reader = True
        self._progress = asyncio.Event()

        self._next_offset = 0
        self._unfinished: list[_FedParcel] = []
        self._unsafe: deque[_FedParcel] = deque()  # A feed's cursor must not pass the first unfinished parcel.
        self._load: list[Message] = []  # Those of the parcels that wait to be sent, in the order of their offsets.
        self._next_load: asyncio.Task[None] | None = None

        self._loading = asyncio.Lock()
        self._sending = asyncio.Lock()
        self._publishing = asyncio.Lock()
        self._feeding = asyncio.Lock()

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings, tap: Tap | None) -> AsyncIterator[Self]:
        async with _temporary_topics(settings) as private, Publisher.connect(private) as publisher:
            yield cls(private, publisher.publish, tap)

    async def publish(self, messages: Sequence[Message]) -> None:
        """Returns once the roles have these events, and those that follow from them."""
        for piece in in_pieces(messages, _PIECE_BYTES):
            async with self._publishing:
                await self._until(self._are_outputs_taken)
                await self._send(piece)
        await self._until(self._are_outputs_taken)

    async def feed(self, parcels: Parcels) -> None:
        """Returns once the roles have all that it caused. If a file breaks off, what came before is finished first."""
        own: list[_FedParcel] = []

        def is_finished() -> bool:
            return not any(fed.undelivered_offsets for fed in own)

        try:
            async with aclosing(parcels):
                async for parcel in parcels:
                    own = [fed for fed in own if fed.undelivered_offsets]
                    own.append(await self._feed(parcel))
        except HatesiftError:
            await self._until(is_finished)
            raise
        await self._until(is_finished)

    async def enqueue(self, inputs: Sequence[Input]) -> None:
        """These topics end with the process, so a post is safe only once it has been scored and stored."""
        await self.feed(from_list(inputs))

    def agent(self, labeller: Labeller) -> Agent:
        async def start(batch: Batch) -> list[Part]:
            (span,) = batch.spans.values()
            self._mark_taken(Topic.POSTS, span.start, span.stop)
            return await labeller.start(batch)

        return Agent(start, self.publish, self._on_delivered)

    def readers(self, roles: Sequence[Role]) -> list[Chore]:
        return [self._read_outputs(roles)]

    async def _read_outputs(self, roles: Sequence[Role]) -> None:
        """It fetches only what has been sent. The embedded broker sits an empty fetch out, whatever arrives."""
        topics = {TopicPartition(self.settings.topic_prefix + topic, 0): topic for topic in OUTPUTS}
        try:
            async with consuming(self.settings) as consumer:
                consumer.assign(list(topics))
                while True:
                    await self._until(lambda: not self._has_reader_caught_up())
                    consumer.resume(*(partition for partition, topic in topics.items() if self._has_unread(topic)))
                    fetched = await consumer.getmany(timeout_ms=1000)
                    consumer.pause(*topics)
                    for partition, records in fetched.items():
                        await self._take(roles, topics[partition], records)
                    await self._send_follow_up()
        finally:  # The agent must not wait for a reader that is gone, or it could never stop.
            self._has_reader = False
            self._progress.set()

    async def _take(self, roles: Sequence[Role], topic: Topic, records: Sequence[Record]) -> None:
        for role in roles:
            if topic in role.topics:
                follow_ups = await hand_over(role, topic, records)
                self._follow_ups.extend(in_pieces(follow_ups, _PIECE_BYTES))
        if self._tap:
            self._tap(topic, [record.value for record in records])
        self._mark_taken(topic, records[0].offset, records[-1].offset + 1)

    async def _send_follow_up(self) -> None:
        """The reader cannot wait for itself, so it sends one piece each time that it has caught up."""
        if self._follow_ups and self._has_reader_caught_up():
            await self._send(self._follow_ups[0])
            self._follow_ups.popleft()

    async def _feed(self, parcel: Parcel) -> _FedParcel:
        async with self._feeding:
            await self._until(lambda: sum(fed.size for fed in self._unfinished) <= _UNFINISHED_BYTES)
            first_offset = self._next_offset
            self._next_offset += sum(message.topic is Topic.POSTS for message in parcel.messages)
            offsets = set(range(first_offset, self._next_offset))
            fed = _FedParcel(offsets, sum(map(size, parcel.messages)), parcel.on_safe)
            self._unfinished.append(fed)
            self._unsafe.append(fed)
            # The offsets are reserved now, so the parcel must go out even if the feeder is cancelled.
            sent = asyncio.shield(self._join_next_load(parcel.messages))
            has_outputs = len(offsets) < len(parcel.messages)
            if has_outputs:
                await sent
                await self._until(self._are_outputs_taken)
        await sent
        self._on_delivered([])  # A parcel that holds only dead letters is finished already.
        return fed

    def _join_next_load(self, messages: list[Message]) -> asyncio.Task[None]:
        """Parcels that come during a round trip share the next one, and so a batch and a transaction too."""
        if self._next_load is None:
            self._next_load = asyncio.create_task(self._send_load())
        self._load += messages
        return self._next_load

    async def _send_load(self) -> None:
        async with self._loading:
            messages = self._load
            self._load = []
            self._next_load = None
            await self._send(messages)

    def _on_delivered(self, records: Sequence[Record]) -> None:
        offsets = {record.offset for record in records}
        for fed in self._unfinished:
            fed.undelivered_offsets = fed.undelivered_offsets - offsets
        self._unfinished = [fed for fed in self._unfinished if fed.undelivered_offsets]
        while self._has_reader and self._unsafe and not self._unsafe[0].undelivered_offsets:
            self._unsafe.popleft().on_safe()
        self._progress.set()

    async def _send(self, messages: Sequence[Message]) -> None:
        async with self._sending:  # With one sender at a time, the counts equal the topics' offsets.
            await self._publish(messages)
            self._sent.update(message.topic for message in messages)
            self._progress.set()

    def _mark_taken(self, topic: Topic, start: int, end: int) -> None:
        if start > self._taken[topic]:
            raise RuntimeError(f"the broker dropped records of {topic} before they were read")
        self._taken[topic] = max(self._taken[topic], end)
        self._progress.set()

    def _has_reader_caught_up(self) -> bool:
        return not any(map(self._has_unread, OUTPUTS))

    def _has_unread(self, topic: Topic) -> bool:
        return self._taken[topic] < self._sent[topic]

    def _are_outputs_taken(self) -> bool:
        return self._has_reader_caught_up() and not self._follow_ups

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if not self._has_reader:
                raise HatesiftError("The pipeline has stopped.")
            self._progress.clear()
            await self._progress.wait()


@asynccontextmanager
async def _temporary_topics(settings: Settings) -> AsyncIterator[Settings]:
    """Yields the settings that name them. Each has one partition, which keeps the order."""
    private = settings.changed(input_topics=[], group=None, partitions=1, start="earliest")
    if settings.broker is None:
        with private_broker(settings.topic_prefix + topic for topic in Topic) as address:
            yield private.on_embedded_broker(address)
    else:
        private = private.changed(topic_prefix=f"{settings.topic_prefix}run-{secrets.token_hex(4)}.")
        await create_topics(private)
        try:
            yield private
        finally:
            await delete_topics(private)
