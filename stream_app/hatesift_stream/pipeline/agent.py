"""The Faust agent: start on a batch, deliver what it causes, and only then let the offset move."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, cast

from faust import EventT, Stream, StreamT

from hatesift_stream import metrics
from hatesift_stream.events.routing import Message, Publish
from hatesift_stream.kafka.ledger import Batch

Finish = Callable[[], Awaitable[list[Message]]]
_OPEN_BATCHES = 64  # a slow broker stops consumption too, not only a slow model


class Agent:
    """`start` waits for room and sets the work going. What it returns is called in the batches' order."""

    def __init__(
        self,
        start: Callable[[Batch], Awaitable[Finish]],
        publish: Publish,
        on_done: Callable[[Batch], None] = lambda _: None,
    ) -> None:
        self._start, self._publish, self._on_done = start, publish, on_done
        self._room = asyncio.Semaphore(_OPEN_BATCHES)

    async def consume(self, stream: StreamT[Any]) -> None:
        """Takes the next batch while earlier ones are scored, so that the model is never idle.

        A failure crashes the app. Left to Faust, the agent would restart with its commits stuck.
        """
        latest = None
        try:
            async with asyncio.TaskGroup() as deliveries:
                async for event in cast(Stream[Any], stream).noack().events():
                    await self._room.acquire()
                    batch = cast(Batch, event.message.value)
                    latest = deliveries.create_task(self._deliver(event, await self._start(batch), latest))
        except ExceptionGroup as failures:
            await stream.app.crash(failures.exceptions[0])

    async def _deliver(self, event: EventT[Any], finish: Finish, earlier: Awaitable[None] | None) -> None:
        if earlier:
            await earlier  # keeps the order, so a deletion never overtakes its post
        messages = await finish()
        with metrics.timed("publish"):
            await self._publish(messages)
        batch = cast(Batch, event.message.value)
        batch.done = True
        event.ack()
        self._room.release()
        self._on_done(batch)
