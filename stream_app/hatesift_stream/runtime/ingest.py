"""A file or a live feed as parcels for the posts topic, and `hatesift ingest`, which sends them there."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace
from redis import Redis

from hatesift_models.batches import batches
from hatesift_models.progress import note, progress
from hatesift_stream import metrics
from hatesift_stream.db.redis_client import BestEffort, connect
from hatesift_stream.events.posts import DeadLetter, Input, Post
from hatesift_stream.events.routing import Message, Publish, Topic
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import create_topics
from hatesift_stream.review.traffic import TrafficCounter
from hatesift_stream.settings import Settings
from hatesift_stream.sources.live import CHUNK_BYTES, LiveFeed
from hatesift_stream.sources.routing import route_input


class Parcel(NamedTuple):
    """Messages that are sent together. `on_safe` moves a live feed's cursor past them."""

    messages: list[Message]
    on_safe: Callable[[], None] = lambda: None


Parcels = AsyncGenerator[Parcel, None]


def size(message: Message) -> int:
    return len(message.key) + len(message.value)


def in_pieces(messages: Iterable[Message], most_bytes: int) -> Iterator[list[Message]]:
    """Keeps their order. A message that is larger than the limit makes a piece of its own."""
    piece: list[Message] = []
    piece_bytes = 0
    for message in messages:
        message_bytes = size(message)
        if piece and piece_bytes + message_bytes > most_bytes:
            yield piece
            piece = []
            piece_bytes = 0
        piece.append(message)
        piece_bytes += message_bytes
    if piece:
        yield piece


def naming_first_fault(inputs: Iterable[Input | None]) -> Iterator[Input | None]:
    """A file in the wrong encoding, say, would otherwise show only as a count of dead letters."""
    is_first = True
    for each in inputs:
        if is_first and isinstance(each, DeadLetter):
            note(f"The first dead letter is {each.place['file']}, line {each.place['line']}: {each.reason}")
            is_first = False
        yield each


async def from_items(inputs: Iterable[Input | None]) -> Parcels:
    """Reads in a thread, since the inputs may be slow to come."""
    groups = batches(map(route_input, _without_skipped(inputs)), size, CHUNK_BYTES, idle=0.25)
    while True:
        group = await asyncio.to_thread(next, groups, None)
        if group is None:
            return
        if group:
            yield Parcel(group)


def from_file(inputs: Iterable[Input | None]) -> Parcels:
    marked = (replace(each, from_file=True) if isinstance(each, Post) else each for each in inputs)
    return from_items(naming_first_fault(marked))


async def from_list(inputs: Iterable[Input]) -> Parcels:
    """For inputs that are all at hand. Unlike `from_items`, it leaves no thread behind if it is abandoned."""
    for piece in in_pieces(map(route_input, inputs), CHUNK_BYTES):
        yield Parcel(piece)


async def from_feed(feed: LiveFeed) -> Parcels:
    async with aclosing(feed.arrivals()) as stream:
        async for arrivals in stream:
            yield Parcel(list(map(route_input, arrivals.items)), partial(feed.save, arrivals))


async def counting_dead_letters(parcels: Parcels, redis: Redis, prefix: str) -> Parcels:
    """A file's or a feed's broken records pass no worker, so they are counted for the Overview here."""
    counter = TrafficCounter(redis, prefix)
    best_effort = BestEffort("the count of dead letters")
    async with aclosing(parcels):
        async for parcel in parcels:
            counter.add_dead_letters(sum(message.topic is Topic.DEAD_LETTER for message in parcel.messages))
            counts = counter.take()
            if counts:
                await asyncio.to_thread(best_effort, partial(counter.send, counts))
            yield parcel


async def enqueue(publish: Publish, inputs: Iterable[Input]) -> None:
    await publish(list(map(route_input, inputs)))


async def ingest(parcels: Parcels, publish: Publish) -> Counter[Topic]:
    sent: Counter[Topic] = Counter()
    async with aclosing(parcels):
        with progress(None, "Ingesting", unit="record") as bar:
            async for parcel in parcels:
                await publish(parcel.messages)
                parcel.on_safe()
                sent.update(message.topic for message in parcel.messages)
                bar.update(len(parcel.messages))
    return sent


async def ingest_into_kafka(parcels: Parcels, settings: Settings) -> Counter[Topic]:
    await create_topics(settings)
    async with Publisher.connect(settings) as publisher:
        if settings.redis is None:  # No other process could read the count of dead letters.
            return await ingest(parcels, publisher.publish)
        with connect(settings) as redis:
            return await ingest(counting_dead_letters(parcels, redis, settings.topic_prefix), publisher.publish)


def _without_skipped(inputs: Iterable[Input | None]) -> Iterator[Input]:
    for each in inputs:
        if each is None:
            metrics.SKIPPED.inc()
        else:
            yield each
