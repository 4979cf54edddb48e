"""Redis holds what can be rebuilt: cached scores, authors' records, drift windows and the tally."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.redis_errors import ClusterModeError, attentive
from hatesift_stream.settings.stores import StoreSettings

SCORING_TIMEOUT = 0.1
_PAUSE_SECONDS = 10

T = TypeVar("T")
log = logging.getLogger(__name__)


def connect(settings: StoreSettings, timeout: float = 3) -> redis.Redis:
    """Without a URL, a new Redis that lives in this process."""
    if settings.redis is None:
        import fakeredis

        return fakeredis.FakeRedis(server=fakeredis.FakeServer())
    url = settings.redis.get_secret_value()
    try:
        client = redis.Redis.from_url(
            url if "://" in url else f"redis://{url}",
            socket_timeout=timeout,
            socket_connect_timeout=timeout,
            retry=Retry(NoBackoff(), 0),
        )
    except ValueError:  # whose message could quote the password
        raise HatesiftError("Bad setting redis: give a URL such as redis://127.0.0.1:6379/0.") from None
    client.connection_pool.connection_class = attentive(client.connection_pool.connection_class)
    return client


def try_writing(settings: StoreSettings) -> None:
    """One transaction on keys that a cluster keeps apart, also one that hides behind a proxy."""
    with connect(settings) as client:
        commands = client.pipeline(transaction=True)
        for slot in ("{a}", "{b}"):
            commands.set(f"{settings.topic_prefix}probe:{slot}", b"", ex=1)
        commands.execute()


def refuse_cluster(settings: StoreSettings) -> None:
    """For a process's start. A Redis that is merely away must not stop the scoring."""
    if settings.redis:
        with suppress(redis.RedisError):
            try_writing(settings)


class BestEffort:
    """For what scoring can do without. After a failure, Redis is left alone for a while."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._paused_until = 0.0

    def __call__(self, attempt: Callable[[], T]) -> T | None:
        if time.monotonic() < self._paused_until:
            return None
        try:
            return attempt()
        except (redis.RedisError, ClusterModeError) as error:
            log.warning("Scoring without %s for %d s: Redis gave %s", self._what, _PAUSE_SECONDS, type(error).__name__)
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
            return None
