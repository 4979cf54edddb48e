"""Messages to the broker, in whole Kafka batches: a fraction of the cost of one send each."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError
from confluent_kafka import murmur2

from hatesift_models.errors import HatesiftError
from hatesift_stream import metrics
from hatesift_stream.events.routing import Message, Topic
from hatesift_stream.kafka.clients import client_options
from hatesift_stream.settings import Settings

_BATCH_BYTES = 512 << 10
_PATIENCE_SECONDS = 120


class Publisher:
    def __init__(self, settings: Settings) -> None:
        self._options, self._prefix = client_options(settings), settings.topic_prefix
        self._producer: AIOKafkaProducer | None = None
        self._connecting = asyncio.Lock()

    @classmethod
    @asynccontextmanager
    async def connect(cls, settings: Settings) -> AsyncIterator["Publisher"]:
        """The connection is made for the first message, so a server can start while the broker is away."""
        publisher = cls(settings)
        try:
            yield publisher
        finally:
            if publisher._producer:
                await _stop(publisher._producer)

    async def publish(self, messages: Sequence[Message]) -> None:
        """Returns once the broker has acknowledged all of them, and raises if it has not."""
        if not messages:
            return
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):  # an idempotent producer itself retries for ever
                await self._publish(self._producer or await self._start(), messages)
        except TimeoutError as error:
            raise HatesiftError(f"The broker acknowledged nothing for {_PATIENCE_SECONDS} s.") from error
        except KafkaError as error:
            raise HatesiftError(f"The broker did not take a batch: {error}") from error

    async def _start(self) -> AIOKafkaProducer:
        async with self._connecting:
            if self._producer is None:
                # Idempotence means every in-sync replica acknowledges, and retries neither repeat nor reorder.
                producer = AIOKafkaProducer(**self._options, enable_idempotence=True, max_batch_size=_BATCH_BYTES)
                try:
                    await producer.start()
                except BaseException:
                    await _stop(producer)
                    raise
                self._producer = producer
            return self._producer

    async def _publish(self, producer: AIOKafkaProducer, messages: Sequence[Message]) -> None:
        counts = Counter([message.topic for message in messages])
        partitions: dict[Topic, list[list[Message]]] = {
            topic: [[] for _ in await producer.partitions_for(self._prefix + topic)] for topic in counts
        }
        for message in messages:
            # As Kafka's Java client does, so that other producers' records with this key lie beside ours.
            groups = partitions[message.topic]
            groups[murmur2(message.key, len(groups))].append(message)
        sends = [
            _send(producer, self._prefix + topic, partition, group)
            for topic, groups in partitions.items()
            for partition, group in enumerate(groups)
            if group
        ]
        await asyncio.gather(*sends)
        for topic, count in counts.items():
            metrics.EVENTS.labels(topic).inc(count)


async def _send(producer: AIOKafkaProducer, topic: str, partition: int, messages: list[Message]) -> None:
    batches, now = [producer.create_batch()], int(time.time() * 1000)
    for _, key, value in messages:
        if batches[-1].append(key=key, value=value, timestamp=now) is None:
            batches.append(producer.create_batch())
            batches[-1].append(key=key, value=value, timestamp=now)  # an empty batch takes any size
    for batch in batches:
        await (await producer.send_batch(batch, topic, partition=partition))


async def _stop(producer: AIOKafkaProducer) -> None:
    """Whatever matters was awaited. Flushing the rest to a dead broker would never end."""
    await asyncio.wait([asyncio.create_task(producer.stop())], timeout=3)
