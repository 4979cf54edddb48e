"""Messages to the broker, in whole Kafka batches: a fraction of the cost of one send each."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError
from aiokafka.partitioner import murmur2

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.routing import Message, Topic
from hatesift_stream.settings import Settings

_BATCH_BYTES = 512 << 10
_PATIENCE_SECONDS = 120


class Publisher:
    def __init__(self, producer: AIOKafkaProducer, prefix: str) -> None:
        self._producer, self._prefix = producer, prefix

    @classmethod
    @asynccontextmanager
    async def connect(cls, settings: Settings) -> AsyncIterator["Publisher"]:
        # Idempotence means every in-sync replica acknowledges, and retries neither repeat nor reorder.
        producer = AIOKafkaProducer(
            bootstrap_servers=settings.broker, enable_idempotence=True, max_batch_size=_BATCH_BYTES
        )
        try:
            await producer.start()
            yield cls(producer, settings.topic_prefix)
        finally:
            # Whatever matters was awaited. Flushing the rest to a dead broker would never end.
            await asyncio.wait([asyncio.create_task(producer.stop())], timeout=3)

    async def publish(self, messages: Iterable[Message]) -> None:
        """Returns once the broker has acknowledged all of them, and raises if it has not."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):  # an idempotent producer itself retries for ever
                await self._publish(messages)
        except TimeoutError as error:
            raise HatesiftError(f"The broker acknowledged nothing for {_PATIENCE_SECONDS} s.") from error
        except KafkaError as error:
            raise HatesiftError(f"The broker did not take a batch: {error}") from error

    async def _publish(self, messages: Iterable[Message]) -> None:
        counts: dict[Topic, int] = {}
        groups: defaultdict[tuple[Topic, int], list[Message]] = defaultdict(list)
        for message in messages:
            if message.topic not in counts:
                counts[message.topic] = len(await self._producer.partitions_for(self._prefix + message.topic))
            # As Kafka's Java client does, so that other producers' records with this key lie beside ours.
            groups[message.topic, (murmur2(message.key) & 0x7FFFFFFF) % counts[message.topic]].append(message)
        await asyncio.gather(*(self._send(self._prefix + topic, n, group) for (topic, n), group in groups.items()))

    async def _send(self, topic: str, partition: int, messages: list[Message]) -> None:
        batches = [self._producer.create_batch()]
        for _, key, value in messages:
            if batches[-1].append(key=key, value=value, timestamp=None) is None:
                batches.append(self._producer.create_batch())
                batches[-1].append(key=key, value=value, timestamp=None)  # an empty batch takes any size
        for batch in batches:
            await (await self._producer.send_batch(batch, topic, partition=partition))
