"""`hatesift ingest`: items into the posts topic, and what cannot be read into the dead letters."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable

from hatesift_models.batches import batches
from hatesift_models.progress import progress
from hatesift_stream.events.posts import Item
from hatesift_stream.events.routing import Message, Topic, route_input
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import create_topics
from hatesift_stream.settings import Settings

_CHUNK_BYTES = 256 << 10


def size(message: Message) -> int:
    return len(message.key) + len(message.value)


async def chunks(items: Iterable[Item]) -> AsyncIterator[list[Message]]:
    groups = batches(map(route_input, items), size, _CHUNK_BYTES)
    while chunk := await asyncio.to_thread(next, groups, None):
        yield chunk


async def ingest(items: Iterable[Item], settings: Settings) -> Counter[Topic]:
    await create_topics(settings)
    sent: Counter[Topic] = Counter()
    async with Publisher.connect(settings) as publisher:
        with progress(None, "Ingesting", unit="record") as bar:
            async for chunk in chunks(items):
                await publisher.publish(chunk)
                sent.update(message.topic for message in chunk)
                bar.update(len(chunk))
    return sent
