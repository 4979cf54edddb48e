"""The producer behind a publisher, and its replacement."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from hatesift_stream.kafka.clients import client_options
from hatesift_stream.settings.kafka import BrokerSettings

_BATCH_BYTES = 512 << 10
_STOP_SECONDS = 3


class Producers:
    """A producer that has failed is never lent again.

    It counts the records of a refused batch and the broker does not, so all later batches would be out of sequence.
    """

    def __init__(self, settings: BrokerSettings) -> None:
        self._options = client_options(settings)
        self._current: AIOKafkaProducer | None = None
        self._borrowers: Counter[AIOKafkaProducer] = Counter()
        self._connecting = asyncio.Lock()

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[AIOKafkaProducer]:
        producer = self._current or await self._start()
        self._borrowers[producer] += 1
        try:
            yield producer
        except KafkaError:
            if producer is self._current:
                self._current = None
            raise
        finally:
            self._borrowers[producer] -= 1
            if producer is not self._current and not self._borrowers[producer]:
                del self._borrowers[producer]
                await _stop(producer)

    async def close(self) -> None:
        if self._current:
            await _stop(self._current)

    async def _start(self) -> AIOKafkaProducer:
        async with self._connecting:
            if self._current is None:
                # Idempotence means every in-sync replica acknowledges, and retries neither repeat nor reorder.
                producer = AIOKafkaProducer(**self._options, enable_idempotence=True, max_batch_size=_BATCH_BYTES)
                try:
                    await producer.start()
                except BaseException:
                    await _stop(producer)
                    raise
                self._current = producer
            return self._current


async def _stop(producer: AIOKafkaProducer) -> None:
    """Whatever matters was awaited. Flushing the rest to a dead broker would never end."""
    await asyncio.wait([asyncio.create_task(producer.stop())], timeout=_STOP_SECONDS)
