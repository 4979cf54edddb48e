"""The scoring agent: read, score, deliver, and only then let the offset move."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, cast

from faust import EventT, Stream, StreamT

from hatesift_models.scorer import Score
from hatesift_stream import metrics
from hatesift_stream.events.alerts import AlertPolicy
from hatesift_stream.events.posts import Item, Post
from hatesift_stream.events.routing import Message, route_outputs
from hatesift_stream.feeds.reader import Reader
from hatesift_stream.kafka.ledger import Batch, Partition
from hatesift_stream.scoring.batcher import Batcher

Publish = Callable[[Sequence[Message]], Awaitable[None]]
_OPEN_BATCHES = 64  # a slow broker stops consumption too, not only a slow model


class ScoringAgent:
    def __init__(
        self,
        reader: Reader,
        batcher: Batcher,
        publish: Publish,
        model: str,
        policy: AlertPolicy,
        on_done: Callable[[Batch], None],
    ) -> None:
        self._batcher, self._publish, self._model, self._policy = batcher, publish, model, policy
        self._reader, self._on_done = reader, on_done
        self._room = asyncio.Semaphore(_OPEN_BATCHES)
        self._latest: dict[Partition, asyncio.Task[None]] = {}

    async def consume(self, stream: StreamT[Any]) -> None:
        """Takes the next batch while earlier ones are scored, so that the batcher can merge partitions.

        A failure crashes the app. Left to Faust, the agent would restart with that partition's commits stuck.
        """
        try:
            async with asyncio.TaskGroup() as deliveries:
                async for event in cast(Stream[Any], stream).noack().events():
                    await self._room.acquire()
                    batch = cast(Batch, event.message.value)
                    items = _read(self._reader, batch)
                    scores = await self._batcher.submit([item.text for item in items if isinstance(item, Post)])
                    delivery = self._deliver(event, items, scores, self._latest.get(batch.partition))
                    self._latest[batch.partition] = deliveries.create_task(delivery)
        except ExceptionGroup as failures:
            await stream.app.crash(failures.exceptions[0])

    async def _deliver(
        self, event: EventT[Any], items: list[Item], scoring: Awaitable[list[Score]], earlier: Awaitable[None] | None
    ) -> None:
        batch, scores = cast(Batch, event.message.value), await scoring
        with metrics.timed("events"):
            messages = list(route_outputs(items, scores, self._model, self._policy))
        if earlier:
            await earlier  # keeps a partition's order, so a deletion never overtakes its post
        with metrics.timed("publish"):
            await self._publish(messages)
        batch.done = True
        event.ack()
        self._room.release()
        for label, count in Counter(score.label for score in scores).items():
            metrics.POSTS.labels(label).inc(count)
        for topic, count in Counter(message.topic for message in messages).items():
            metrics.EVENTS.labels(topic).inc(count)
        self._on_done(batch)


def _read(reader: Reader, batch: Batch) -> list[Item]:
    with metrics.timed("parse"):
        read = (reader.record(record.value, *batch.partition, record.offset) for record in batch.records)
        items = [item for item in read if item is not None]
    metrics.RECORDS.inc(len(batch.records))
    metrics.SKIPPED.inc(len(batch.records) - len(items))
    return items
