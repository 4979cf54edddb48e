"""Messages to the broker, in whole Kafka batches: a fraction of the cost of one send each."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import chain

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError, OutOfOrderSequenceNumber, ProducerFenced, UnknownProducerId
from confluent_kafka import murmur2

from hatesift_models.errors import HatesiftError
from hatesift_stream import metrics
from hatesift_stream.events.routing import Message
from hatesift_stream.kafka.producers import Producers
from hatesift_stream.settings.kafka import KafkaSettings

_PATIENCE_SECONDS = 120
# The broker no longer knows the producer, as happens after a long silence.
_FORGOTTEN = (OutOfOrderSequenceNumber, UnknownProducerId, ProducerFenced)

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, settings: KafkaSettings) -> None:
        self._prefix = settings.topic_prefix
        self._producers = Producers(settings)
        self._senders: dict[TopicPartition, _Sender] = {}

    @classmethod
    @asynccontextmanager
    async def connect(cls, settings: KafkaSettings) -> AsyncIterator["Publisher"]:
        """The connection is made for the first message, so a server can start while the broker is away."""
        publisher = cls(settings)
        try:
            yield publisher
        finally:
            await asyncio.gather(*(sender.stop() for sender in publisher._senders.values()))
            await publisher._producers.close()

    async def publish(self, messages: Sequence[Message]) -> None:
        """Returns once the broker has acknowledged all of them, and raises if it has not."""
        if not messages:
            return
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):  # an idempotent producer itself retries for ever
                await self._publish(messages)
        except TimeoutError as error:
            raise HatesiftError(f"The broker acknowledged nothing for {_PATIENCE_SECONDS} s.") from error
        except KafkaError as error:
            raise HatesiftError(f"The broker did not take a batch: {error}") from error

    async def _publish(self, messages: Sequence[Message]) -> None:
        counts = Counter([message.topic for message in messages])
        async with self._producers.borrow() as producer:
            sizes = {topic: len(await producer.partitions_for(self._prefix + topic)) for topic in counts}
        by_partition: dict[str, list[list[Message]]] = {topic: [[] for _ in range(sizes[topic])] for topic in counts}
        for message in messages:
            # As Kafka's Java client does, so that other producers' records with this key lie beside ours.
            groups = by_partition[message.topic]
            groups[murmur2(message.key, len(groups))].append(message)
        sends = [
            self._sender(TopicPartition(self._prefix + topic, partition)).send(group)
            for topic, groups in by_partition.items()
            for partition, group in enumerate(groups)
            if group
        ]
        await asyncio.gather(*sends)
        for topic, count in counts.items():
            metrics.EVENTS.labels(topic).inc(count)

    def _sender(self, place: TopicPartition) -> "_Sender":
        if place not in self._senders:
            self._senders[place] = _Sender(self._producers, place)
        return self._senders[place]


class _Sender:
    """One partition's batches, one at a time. All who wait meanwhile share the next round trip.

    aiokafka's own queue gives each caller a round trip, and times out after a fraction of its limit if many wait.
    """

    def __init__(self, producers: Producers, place: TopicPartition) -> None:
        self._producers = producers
        self._place = place
        self._waiting: dict[asyncio.Future[None], list[Message]] = {}
        self._task: asyncio.Task[None] | None = None

    async def send(self, messages: list[Message]) -> None:
        delivery = asyncio.get_running_loop().create_future()
        self._waiting[delivery] = messages
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._send_waiting())
        try:
            await delivery
        finally:
            self._waiting.pop(delivery, None)  # a caller that gave up leaves nothing behind

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _send_waiting(self) -> None:
        while self._waiting:
            taken = self._waiting
            self._waiting = {}
            failure = None
            try:
                await self._send_all(deque(chain.from_iterable(taken.values())))
            except Exception as error:  # each caller raises it
                log.warning("The broker did not take a batch for %s: %s", self._place.topic, error)
                failure = error
            for delivery in taken:
                if delivery.cancelled():
                    continue
                if failure:
                    delivery.set_exception(failure)
                else:
                    delivery.set_result(None)

    async def _send_all(self, unsent: deque[Message]) -> None:
        while unsent:
            try:
                await self._send_batch(unsent)
            except _FORGOTTEN:
                await self._send_batch(unsent)  # the failed producer has been replaced by now

    async def _send_batch(self, unsent: deque[Message]) -> None:
        """Removes as many as fit one batch, once the broker has them. An empty batch takes a message of any size."""
        now = int(time.time() * 1000)
        async with self._producers.borrow() as producer:
            batch = producer.create_batch()
            for _, key, value in unsent:
                if batch.append(key=key, value=value, timestamp=now) is None:
                    break
            acknowledged = await producer.send_batch(batch, self._place.topic, partition=self._place.partition)
            await acknowledged
        for _ in range(batch.record_count()):
            unsent.popleft()
