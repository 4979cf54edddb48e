"""Scores of recent texts, so that a retweet costs a lookup. It holds hashes, never text."""

import hashlib
from collections.abc import Sequence
from copy import copy

import orjson
import redis

from hatesift_models.scorer import Findings
from hatesift_stream import metrics
from hatesift_stream.db.redis_client import BestEffort

KEY = "hatesift:scores"
_LAYOUT = b"3"  # raise it when `Findings` changes, since workers of two releases may share one Redis
_IDLE_SECONDS = 24 * 3600
_HASH_BYTES = 16


class ScoreCache:
    """One Redis hash with a fixed number of slots, so it is bounded whatever the server's eviction policy.

    A slot holds the hash of model and text next to the scores; a newer text in the same slot replaces it.
    """

    def __init__(self, client: redis.Redis, model: str, slots: int) -> None:
        self._client = client
        self._slots = slots
        self._model = hashlib.blake2b(model.encode(), digest_size=_HASH_BYTES, person=_LAYOUT)
        self._best_effort = BestEffort("the cache")

    def within(self, scope: str) -> "ScoreCache":
        narrower = copy(self)
        narrower._model = self._model.copy()
        narrower._model.update(f"{len(scope)}:{scope}".encode())
        return narrower

    def get(self, texts: Sequence[str]) -> dict[str, Findings]:
        with metrics.timed("cache"):
            hashes = [self._hash(text) for text in texts]
            values = self._best_effort(lambda: self._client.hmget(KEY, [self._slot(hashed) for hashed in hashes]))
            if values is None:
                metrics.CACHE.labels("unavailable").inc(len(texts))
                return {}
            found = {
                text: orjson.loads(value[_HASH_BYTES:])
                for text, hashed, value in zip(texts, hashes, values, strict=True)
                if isinstance(value, bytes) and value.startswith(hashed)
            }
        metrics.CACHE.labels("hit").inc(len(found))
        metrics.CACHE.labels("miss").inc(len(texts) - len(found))
        return found

    def put(self, scored: dict[str, Findings]) -> None:
        with metrics.timed("cache"):
            entries = (self._hash(text) + orjson.dumps(findings) for text, findings in scored.items())
            commands = self._client.pipeline(transaction=False)
            commands.hset(KEY, mapping={self._slot(entry): entry for entry in entries})
            commands.expire(KEY, _IDLE_SECONDS)
            self._best_effort(commands.execute)

    def _hash(self, text: str) -> bytes:
        hasher = self._model.copy()
        hasher.update(text.encode())
        return hasher.digest()

    def _slot(self, hashed: bytes) -> str:
        return str(int.from_bytes(hashed[:8]) % self._slots)
