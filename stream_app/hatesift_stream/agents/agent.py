"""The Faust agent: start on a batch, deliver what it causes, and only then let the offset move."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, cast

from faust import EventT, Stream, StreamT

from hatesift_stream import metrics
from hatesift_stream.events.routing import Message, Publish
from hatesift_stream.kafka.ledger import Batch, Record

# A slow broker stops consumption too, not only a slow model.
_OPEN_BATCHES = 64
_OPEN_BYTES = 64 << 20


class Part(NamedTuple):
    """Some of a batch's records, and what gives the events that they cause."""

    records: Sequence[Record]
    finish: Callable[[], Awaitable[list[Message]]]
    on_delivered: Callable[[], None] = lambda: None


class Agent:
    """`start` waits for room, sets the work going, and gives the batch's parts.

    The first parts are delivered in the batches' order. The others follow when they are ready, and hold up no batch.
    """

    def __init__(
        self,
        start: Callable[[Batch], Awaitable[list[Part]]],
        publish: Publish,
        on_delivered: Callable[[Sequence[Record]], None] = lambda _: None,
    ) -> None:
        self._start = start
        self._publish = publish
        self._on_delivered = on_delivered
        self._open: set[Batch] = set()
        self._closed_one = asyncio.Event()

    async def consume(self, stream: StreamT[Any]) -> None:
        """Takes the next batch while earlier ones are scored, so that the model is never idle.

        A failure crashes the app. Left to Faust, the agent would restart with its commits stuck.
        """
        latest = None  # the delivery of the last batch's first part
        try:
            async with asyncio.TaskGroup() as tasks:
                async for event in cast(Stream[Any], stream).noack().events():
                    batch = cast(Batch, event.message.value)
                    await self._make_room(batch)
                    first, *others = await self._start(batch)
                    latest = tasks.create_task(self._deliver(first, latest))
                    late = [tasks.create_task(self._deliver(part, latest)) for part in others]
                    tasks.create_task(self._close(event, batch, [latest, *late]))
        except ExceptionGroup as failures:
            await stream.app.crash(failures.exceptions[0])

    async def _make_room(self, batch: Batch) -> None:
        while len(self._open) >= _OPEN_BATCHES or sum(each.size for each in self._open) >= _OPEN_BYTES:
            self._closed_one.clear()
            await self._closed_one.wait()
        self._open.add(batch)

    async def _deliver(self, part: Part, earlier: Awaitable[None] | None) -> None:
        if earlier:
            await earlier  # keeps the order, so a deletion never overtakes its post
        messages = await part.finish()  # waits for the scores, and decides
        with metrics.timed("publish"):
            await self._publish(messages)
        part.on_delivered()
        self._on_delivered(part.records)

    async def _close(self, event: EventT[Any], batch: Batch, deliveries: list[asyncio.Task[None]]) -> None:
        for delivery in deliveries:
            await delivery
        batch.finish()
        event.ack()
        self._open.remove(batch)
        self._closed_one.set()
