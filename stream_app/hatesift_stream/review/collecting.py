"""What the scoring workers leave in Redis for the desk: their counts, and the parents of flagged replies."""

import asyncio
import logging
from collections.abc import Sequence

from redis import Redis, RedisError
from sqlalchemy import Engine

from hatesift_stream.db.clock import running_time
from hatesift_stream.db.database import OUTAGES, describe_outage, insert_new, writing
from hatesift_stream.db.keys import parent_key
from hatesift_stream.db.redis_errors import ClusterModeError
from hatesift_stream.db.schema import parents
from hatesift_stream.review.erasure import Name, Trail, admit
from hatesift_stream.review.recent import RecentPost, RecentPosts
from hatesift_stream.review.traffic_log import collect_notes

ROUND_SECONDS = 1.0
_RETRY_SECONDS = 10.0

log = logging.getLogger(__name__)


async def keep_collecting(engine: Engine, redis: Redis, prefix: str) -> None:
    """For ever. The queue works without any of this, so an outage only makes it pause."""
    while True:
        pause = _RETRY_SECONDS
        try:
            await asyncio.to_thread(collect, engine, redis, prefix)
            pause = ROUND_SECONDS
        except OUTAGES as error:
            log.warning("The feed's counts wait for the database: %s", describe_outage(error))
        except (RedisError, ClusterModeError) as error:
            log.warning("The feed's counts wait for Redis, which gave %s", type(error).__name__)
        await asyncio.sleep(pause)


def collect(engine: Engine, redis: Redis, prefix: str) -> None:
    collect_notes(engine, redis, prefix)
    store_parents(engine, RecentPosts(redis, prefix).take_wanted())


def store_parents(engine: Engine, found: Sequence[RecentPost]) -> None:
    """They expire like unreviewed posts, and an erasure finds them in the same way."""
    by_event = {parent_key(post.source, post.id): post for post in found}
    if not by_event:
        return
    with writing(engine) as connection:
        admitted = admit(connection, [_trail(event, post) for event, post in by_event.items()])
        now = running_time(connection)
        rows = [{"event": key, "at": now, "post": [by_event[key].text, by_event[key].author]} for key in admitted]
        insert_new(connection, parents, rows)


def _trail(event: str, post: RecentPost) -> Trail:
    author = Name.of("author", post.source, post.author) if post.author else None
    return Trail(event, [Name.of("post", post.source, post.id)], author=author, stamp=post.at, scored=post.at)
