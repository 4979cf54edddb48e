"""Scores of recent texts, so that a retweet costs a lookup. It holds hashes, never text."""

import hashlib
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import orjson
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from hatesift_models.errors import HatesiftError
from hatesift_models.scorer import Probabilities
from hatesift_stream import metrics

KEY = "hatesift:scores"
_IDLE_SECONDS = 24 * 3600
_TIMEOUT_SECONDS = 0.1
_PAUSE_SECONDS = 10
_DIGEST_BYTES = 16

log = logging.getLogger(__name__)


def connect(url: str | None) -> redis.Redis:
    """Without a URL, a Redis that lives in this process."""
    if url is None:
        import fakeredis

        return fakeredis.FakeRedis()
    try:
        return redis.Redis.from_url(
            url if "://" in url else f"redis://{url}",
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
        )
    except ValueError as error:
        raise HatesiftError("Bad setting redis: give a URL such as redis://127.0.0.1:6379/0.") from error


class ScoreCache:
    """One Redis hash with a fixed number of slots, so it is bounded whatever the server's eviction policy.

    A slot holds the digest of model and text next to the scores; a newer text in the same slot replaces it.
    """

    def __init__(self, client: redis.Redis, model: str, slots: int) -> None:
        self._client, self._slots = client, slots
        self._model = hashlib.blake2b(model.encode(), digest_size=_DIGEST_BYTES)
        self._paused_until = 0.0

    def get(self, texts: Sequence[str]) -> dict[str, Probabilities]:
        if not self._paused():
            digests = [self._digest(text) for text in texts]
            with self._pausing_on_failure():
                values = self._client.hmget(KEY, [self._slot(digest) for digest in digests])
                found = {
                    text: orjson.loads(value[_DIGEST_BYTES:])
                    for text, digest, value in zip(texts, digests, values, strict=True)
                    if isinstance(value, bytes) and value.startswith(digest)
                }
                metrics.CACHE.labels("hit").inc(len(found))
                metrics.CACHE.labels("miss").inc(len(texts) - len(found))
                return found
        metrics.CACHE.labels("unavailable").inc(len(texts))
        return {}

    def put(self, scored: dict[str, Probabilities]) -> None:
        if not self._paused():
            entries = (self._digest(text) + orjson.dumps(row) for text, row in scored.items())
            with self._pausing_on_failure(), self._client.pipeline(transaction=False) as commands:
                commands.hset(KEY, mapping={self._slot(entry): entry for entry in entries})
                commands.expire(KEY, _IDLE_SECONDS)
                commands.execute()

    def _digest(self, text: str) -> bytes:
        digest = self._model.copy()
        digest.update(text.encode())
        return digest.digest()

    def _slot(self, digest: bytes) -> str:
        return str(int.from_bytes(digest[:8]) % self._slots)

    def _paused(self) -> bool:
        return time.monotonic() < self._paused_until

    @contextmanager
    def _pausing_on_failure(self) -> Iterator[None]:
        try:
            with metrics.timed("cache"):
                yield
        except redis.RedisError as error:
            log.warning("Scoring without the cache for %d s: Redis gave %s", _PAUSE_SECONDS, type(error).__name__)
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
