"""The latest deletions, for a post that its own deletion has overtaken."""

import time
from collections.abc import Collection, Sequence

from redis import Redis

KEPT = 20_000  # an hour of Bluesky's deletions, where the race that they decide lasts seconds
_KEPT_SECONDS = 24 * 3600


class Tombstones:
    """One sorted set of hashed names, which does not grow with the feed."""

    def __init__(self, redis: Redis, key: str) -> None:
        self._redis = redis
        self._key = key

    def add(self, names: Collection[str]) -> None:
        if not names:
            return
        now = time.time()
        commands = self._redis.pipeline(transaction=False)
        commands.zadd(self._key, dict.fromkeys(names, now))
        commands.zremrangebyscore(self._key, 0, now - _KEPT_SECONDS)
        commands.zremrangebyrank(self._key, 0, -KEPT - 1)
        commands.expire(self._key, _KEPT_SECONDS)
        commands.execute()

    def among(self, names: Sequence[str]) -> set[str]:
        if not names:
            return set()
        times = self._redis.zmscore(self._key, list(names))
        return {name for name, deleted_at in zip(names, times, strict=True) if deleted_at is not None}
