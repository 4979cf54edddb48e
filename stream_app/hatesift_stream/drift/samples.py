"""A small, expiring sample of recent posts that raised no alert, for an alarm to ask moderators about."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import orjson
from redis import Redis

from hatesift_stream.db.tombstones import Tombstones
from hatesift_stream.events.outputs import Event, digest

KEPT = 1000
KEPT_SECONDS = 24 * 3600


class Sample(NamedTuple):
    alert: Event
    sketch: list[float]


class Samples:
    """Each has a key that expires. The index holds the hashed names under which it can be erased."""

    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis, self._index = redis, f"{prefix}drift:samples"
        self._tombstones = Tombstones(redis, f"{self._index}:erased")

    def add(self, samples: Sequence[Sample]) -> None:
        if not samples:
            return
        entries = [" ".join([sample.alert["event_id"], *_names(sample.alert)]) for sample in samples]
        commands = self._redis.pipeline()
        for entry, sample in zip(entries, samples, strict=True):
            commands.set(self._key(entry), orjson.dumps(tuple(sample)), ex=KEPT_SECONDS)
        commands.zadd(self._index, dict.fromkeys(entries, time.time()))
        commands.expire(self._index, KEPT_SECONDS)
        commands.zrange(self._index, 0, -KEPT - 1)
        oldest = commands.execute()[-1]
        # After the write, so that no erasure can fall between the check and the write.
        erased = self._tombstones.among([name for entry in entries for name in entry.split()[1:]])
        self._drop([*map(bytes.decode, oldest), *(entry for entry in entries if not erased.isdisjoint(entry.split()))])

    def all(self) -> list[Sample]:
        values = self._redis.mget(keys) if (keys := [self._key(entry) for entry in self._entries()]) else []
        return [Sample(*orjson.loads(value)) for value in values if value]

    def erase(self, deletions: Iterable[Event]) -> int:
        """A deletion without a `source` stands for any."""
        names = {
            digest("post" if each["id"] else "author", each["source"], each["id"] or each["author"])[:16]
            for each in deletions
        }
        self._tombstones.add(names)
        return self._drop([entry for entry in self._entries() if not names.isdisjoint(entry.split())])

    def _entries(self) -> list[str]:
        return [entry.decode() for entry in self._redis.zrange(self._index, 0, -1)]  # type: ignore[union-attr]

    def _drop(self, entries: list[str]) -> int:
        if entries:
            self._redis.delete(*map(self._key, entries))
            self._redis.zrem(self._index, *entries)
        return len(entries)

    def _key(self, entry: str) -> str:
        return f"{self._index}:{entry.partition(' ')[0]}"


def erase_samples(redis: Redis, prefix: str, source: str | None, post: str | None, author: str | None) -> int:
    deletions = [{"source": source, "id": post, "author": None}, {"source": source, "id": None, "author": author}]
    return Samples(redis, prefix).erase(each for each in deletions if each["id"] or each["author"])


def _names(alert: Event) -> list[str]:
    names = [("post", post) for post in (alert["id"], alert["original"], *alert["replaces"])]
    names += [("author", alert["author"])]
    return [digest(kind, source, name)[:16] for kind, name in names if name for source in (alert["source"], None)]
