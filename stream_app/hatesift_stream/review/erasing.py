"""An erasure by hand, in every store that the settings name. One that is down does not stop the others."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from aiokafka.errors import KafkaError
from redis import RedisError

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.database import empty_log, using_database, writing
from hatesift_stream.db.redis_client import connect
from hatesift_stream.drift.samples import erase_samples
from hatesift_stream.events.outputs import deletion_event
from hatesift_stream.events.posts import Deletion
from hatesift_stream.events.routing import Topic, message
from hatesift_stream.events.shapes import Event, as_event
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.review.authors import AuthorRecords
from hatesift_stream.review.erasure import Name, erase
from hatesift_stream.settings import Settings
from hatesift_stream.sources.platforms import SOURCES

OUT_OF_REACH = (
    "Kafka topics, until their retention ends (7 days for those with text)",
    "webhooks that were already delivered",
    "exported files, and the files that `run` and `score` read or wrote",
    "backups, and PostgreSQL's own log and old row versions until it recycles them",
    "the new words and example ids of a drift alarm, for 90 days",
    "the sample of your training files that `train` keeps in the registry's folder `samples`",
    "what a model has already learnt from a label",
)


class Request(NamedTuple):
    posts: Sequence[str]
    authors: Sequence[str]
    source: str | None


class Outcome(NamedTuple):
    store: str
    message: str
    failed: bool = False


def erase_everywhere(settings: Settings, request: Request) -> Iterator[Outcome]:
    if request.source not in (None, *SOURCES):
        raise HatesiftError(f"--source is one of {', '.join(SOURCES)}.")
    steps: dict[str, Callable[[Settings, Request], str]] = {"Database": _database, "Redis": _redis, "Kafka": _kafka}
    for store, step in steps.items():
        try:
            yield Outcome(store, step(settings, request))
        except (HatesiftError, RedisError, KafkaError, OSError) as error:
            yield Outcome(store, str(error), failed=True)


def _database(settings: Settings, request: Request) -> str:
    names = [Name.of("post", request.source, post) for post in request.posts]
    names += [Name.of("author", request.source, author) for author in request.authors]
    with using_database(settings) as engine:
        with writing(engine) as connection:
            erased = erase(connection, names, lasting=True)
        if not any(empty_log(engine) for _ in range(10)):
            raise HatesiftError("Another program is reading the file, so its write-ahead log still holds the text.")
    counts = f"alerts erased: {erased.posts}, imported labels: {erased.labels}, unsent webhooks: {erased.deliveries}"
    return f"{counts}, in {engine.url.database}."


def _redis(settings: Settings, request: Request) -> str:
    if settings.redis is None:
        return "none is set. A running `up` keeps drift samples and authors' counts in memory until they expire."
    prefix, source = settings.topic_prefix, request.source
    with connect(settings) as redis:
        count = sum(erase_samples(redis, prefix, source, post, None) for post in request.posts)
        count += sum(erase_samples(redis, prefix, source, None, author) for author in request.authors)
        AuthorRecords(redis, settings).take(Topic.DELETIONS, _deletions(request))
    return f"drift samples erased: {count}."


def _kafka(settings: Settings, request: Request) -> str:
    if settings.broker is None:
        return "no broker is set, so no deletion was published."
    messages = [message(Topic.DELETIONS, event["id"] or event["author"], event) for event in _deletions(request)]

    async def publish() -> None:
        async with Publisher.connect(settings) as publisher:
            await publisher.publish(messages)

    asyncio.run(publish())
    return f"deletions published on {settings.topic_prefix}{Topic.DELETIONS}: {len(messages)}."


def _deletions(request: Request) -> list[Event]:
    pairs = [*((post, None) for post in request.posts), *((None, author) for author in request.authors)]
    return [
        as_event(deletion_event(Deletion(id=post, author=author, source=source), time.time()))
        for post, author in pairs
        for source in ([request.source] if request.source else SOURCES)
    ]
