"""A file or a live feed as chunks for the posts topic, and `hatesift ingest`, which sends them there."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from hatesift_models.batches import batches
from hatesift_models.progress import note, progress
from hatesift_stream import metrics
from hatesift_stream.events.posts import DeadLetter, Input, Post
from hatesift_stream.events.routing import Message, Publish, Topic
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import create_topics
from hatesift_stream.settings import Settings
from hatesift_stream.sources.live import CHUNK_BYTES, LiveFeed
from hatesift_stream.sources.routing import route_input


class Chunk(NamedTuple):
    messages: list[Message]
    on_safe: Callable[[], None] = lambda: None  # moves a feed's cursor past them


Source = AsyncGenerator[Chunk, None]


def size(message: Message) -> int:
    return len(message.key) + len(message.value)


def naming_first_fault(items: Iterable[Input | None]) -> Iterator[Input | None]:
    """A file in the wrong encoding, say, would otherwise show only as a count of dead letters."""
    is_first = True
    for item in items:
        if is_first and isinstance(item, DeadLetter):
            note(f"The first dead letter is {item.place['file']}, line {item.place['line']}: {item.reason}")
            is_first = False
        yield item


async def from_items(items: Iterable[Input | None]) -> Source:
    groups = batches(map(route_input, _without_skipped(items)), size, CHUNK_BYTES, idle=0.25)
    while (group := await asyncio.to_thread(next, groups, None)) is not None:
        if group:
            yield Chunk(group)


def from_file(items: Iterable[Input | None]) -> Source:
    marked = (replace(item, from_file=True) if isinstance(item, Post) else item for item in items)
    return from_items(naming_first_fault(marked))


async def from_list(items: Iterable[Input]) -> Source:
    """For items that are all at hand. Unlike `from_items`, it leaves no thread behind if it is abandoned."""
    group: list[Message] = []
    spent = 0
    for message in map(route_input, items):
        group.append(message)
        spent += size(message)
        if spent >= CHUNK_BYTES:
            yield Chunk(group)
            group = []
            spent = 0
    if group:
        yield Chunk(group)


async def from_feed(feed: LiveFeed) -> Source:
    async with aclosing(feed.arrivals()) as stream:
        async for arrivals in stream:
            yield Chunk(list(map(route_input, arrivals.items)), partial(feed.save, arrivals))


async def ingest(source: Source, publish: Publish) -> Counter[Topic]:
    sent: Counter[Topic] = Counter()
    async with aclosing(source):
        with progress(None, "Ingesting", unit="record") as bar:
            async for messages, on_safe in source:
                await publish(messages)
                on_safe()
                sent.update(message.topic for message in messages)
                bar.update(len(messages))
    return sent


async def ingest_into_kafka(source: Source, settings: Settings) -> Counter[Topic]:
    await create_topics(settings)
    async with Publisher.connect(settings) as publisher:
        return await ingest(source, publisher.publish)


def _without_skipped(items: Iterable[Input | None]) -> Iterator[Input]:
    for item in items:
        if item is None:
            metrics.SKIPPED.inc()
        else:
            yield item
