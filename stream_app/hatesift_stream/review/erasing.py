"""An erasure by hand, in every store that the settings name. One that is down does not stop the others."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from aiokafka.errors import KafkaError
from redis import Redis, RedisError
from sqlalchemy import Engine

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.database import empty_log, missing_file, using_database, writing
from hatesift_stream.db.redis_client import connect
from hatesift_stream.drift.samples import erase_samples
from hatesift_stream.events.outputs import deletion_event
from hatesift_stream.events.posts import Deletion
from hatesift_stream.events.routing import Topic, route_deletion
from hatesift_stream.events.shapes import DeletionEvent, as_event
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.review import audit
from hatesift_stream.review.authors import AuthorRecords
from hatesift_stream.review.erasure import Erased, Name, count_erasable, erase, reach_of
from hatesift_stream.review.recent import RecentPosts
from hatesift_stream.settings import Settings
from hatesift_stream.sources.platforms import SOURCES

OUT_OF_REACH = (
    "Kafka topics, until their retention ends (7 days for those with text)",
    "webhooks and actions that were already delivered",
    "exported files, and the files that `run` and `score` read or wrote",
    "backups, and PostgreSQL's own log and old row versions until it recycles them",
    "the new words and example ids of a drift alarm, for 90 days",
    "the sample of your training files that `train` keeps in the registry's folder `samples`",
    "what a model has already learnt from a label",
)


class ErasureRequest(NamedTuple):
    posts: Sequence[str]
    authors: Sequence[str]
    source: str | None

    @property
    def names(self) -> dict[Name, str]:
        """Each with the words for it."""
        posts = {Name.of("post", self.source, post): f"the post {post}" for post in self.posts}
        return posts | {Name.of("author", self.source, author): f"the author {author}" for author in self.authors}

    @property
    def deletions(self) -> list[DeletionEvent]:
        found = []
        for source in [self.source] if self.source else SOURCES:
            found += [Deletion(id=post, source=source) for post in self.posts]
            found += [Deletion(id=None, author=author, source=source) for author in self.authors]
        return [deletion_event(deletion, time.time()) for deletion in found]


class StoreOutcome(NamedTuple):
    store: str
    message: str
    failed: bool = False


class Receipt(NamedTuple):
    number: int | None  # in the audit log, unless the database could not be used
    outcomes: list[StoreOutcome]
    unmatched: list[str]  # the posts and authors of which the database held nothing


def preview(engine: Engine, request: ErasureRequest) -> Erased:
    with engine.connect() as connection:
        return count_erasable(connection, reach_of(connection, request.names).events)


def erase_everywhere(
    settings: Settings, request: ErasureRequest, actor: audit.Actor = audit.COMMAND_LINE, redis: Redis | None = None
) -> Receipt:
    """`redis` is that of a running server, which may live in its process."""
    if request.source not in (None, *SOURCES):
        raise HatesiftError(f"The source is one of {', '.join(SOURCES)}.")
    others = [
        _attempt("Redis", partial(_erase_in_redis, settings, request, redis)),
        _attempt("Kafka", partial(_publish_deletions, settings, request)),
    ]
    try:
        return _erase_in_database(settings, request, actor, others)
    except (HatesiftError, OSError) as error:
        return Receipt(None, [StoreOutcome("Database", str(error), failed=True), *others], [])


def _attempt(store: str, step: Callable[[], str]) -> StoreOutcome:
    try:
        return StoreOutcome(store, step())
    except (HatesiftError, RedisError, KafkaError, OSError) as error:
        return StoreOutcome(store, str(error), failed=True)


def _erase_in_database(
    settings: Settings, request: ErasureRequest, actor: audit.Actor, others: list[StoreOutcome]
) -> Receipt:
    """It comes last, so that its entry in the audit log can tell how the other stores fared."""
    path = missing_file(settings)
    if path:
        # Without a broker nothing else could hold the post, so the home is most likely misspelt.
        absent = StoreOutcome(
            "Database", f"there is none at {path}. Check HATESIFT_HOME.", failed=settings.broker is None
        )
        return Receipt(None, [absent, *others], [])

    with using_database(settings) as engine:
        with writing(engine) as connection:
            matched = reach_of(connection, request.names).matched
            erased = erase(connection, request.names, lasting=True)
            facts = {
                "fingerprints": [name.key for name in request.names],
                "erased": erased._asdict(),
                "failed": [outcome.store for outcome in others if outcome.failed],
            }
            number = audit.record(connection, actor, "erasure", **facts)
        is_overwritten = any(empty_log(engine) for _ in range(10))

    counts = (
        f"alerts erased: {erased.posts}, imported labels: {erased.labels}, unsent webhooks: {erased.deliveries}, "
        f"reports: {erased.reports}, parents of replies: {erased.parents}, in {engine.url.database}."
    )
    if not is_overwritten:
        counts += " Another program is reading the file, so its write-ahead log still holds the text."
    unmatched = [words for name, words in request.names.items() if name not in matched]
    return Receipt(number, [StoreOutcome("Database", counts, failed=not is_overwritten), *others], unmatched)


def _erase_in_redis(settings: Settings, request: ErasureRequest, redis: Redis | None) -> str:
    if redis is None:
        if settings.redis is None:
            return "none is set. A running `up` keeps recent posts and authors' counts in memory until they expire."
        with connect(settings) as own:
            return _erase_in_redis(settings, request, own)
    prefix = settings.topic_prefix
    count = sum(erase_samples(redis, prefix, request.source, post, None) for post in request.posts)
    count += sum(erase_samples(redis, prefix, request.source, None, author) for author in request.authors)
    AuthorRecords(redis, settings).take(Topic.DELETIONS, list(map(as_event, request.deletions)))
    RecentPosts(redis, prefix).erase(request.deletions)
    return f"drift samples erased: {count}."


def _publish_deletions(settings: Settings, request: ErasureRequest) -> str:
    if settings.broker is None:
        return "no broker is set, so no deletion was published."
    messages = [route_deletion(each) for each in request.deletions]

    async def publish() -> None:
        async with Publisher.connect(settings) as publisher:
            await publisher.publish(messages)

    asyncio.run(publish())
    return f"deletions published on {settings.topic_prefix}{Topic.DELETIONS}: {len(messages)}."
