"""A small, expiring sample of recent posts that raised no alert, for an alarm to ask moderators about."""

import time
from collections.abc import Iterable, Sequence

import msgspec
import orjson
from redis import Redis

from hatesift_stream.db.tombstones import Tombstones
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.shapes import Alert, DeletionEvent

KEPT = 1000
KEPT_SECONDS = 24 * 3600


class Sample(msgspec.Struct, array_like=True):
    alert: Alert
    sketch: list[float]


class Samples:
    """Each has a key that expires. The index holds the hashed names under which it can be erased."""

    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis = redis
        self._index = f"{prefix}drift:samples"
        self._tombstones = Tombstones(redis, f"{self._index}:erased")

    def add(self, samples: Sequence[Sample]) -> None:
        if not samples:
            return
        # An entry of the index is the event id and then the names, with spaces between.
        entries = [" ".join([sample.alert.event_id, *_names(sample.alert)]) for sample in samples]
        commands = self._redis.pipeline()
        for entry, sample in zip(entries, samples, strict=True):
            commands.set(self._key(entry), orjson.dumps(msgspec.to_builtins(sample)), ex=KEPT_SECONDS)
        commands.zadd(self._index, dict.fromkeys(entries, time.time()))
        commands.expire(self._index, KEPT_SECONDS)
        commands.zrange(self._index, 0, -KEPT - 1)
        oldest = commands.execute()[-1]
        # After the write, so that no erasure can fall between the check and the write.
        erased = self._tombstones.among([name for entry in entries for name in entry.split()[1:]])
        overtaken = [entry for entry in entries if not erased.isdisjoint(entry.split())]
        self._drop([entry.decode() for entry in oldest] + overtaken)

    def all(self) -> list[Sample]:
        keys = [self._key(entry) for entry in self._entries()]
        values = self._redis.mget(keys) if keys else []
        return [msgspec.convert(orjson.loads(value), Sample) for value in values if value]

    def erase(self, deletions: Iterable[DeletionEvent]) -> int:
        """Gives the number of samples that the deletions reached."""
        names = {
            _name("post", each.source, each.id) if each.id else _name("author", each.source, each.author)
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
    deletions = []
    if post:
        deletions.append(DeletionEvent(event_id="", source=source, id=post))
    if author:
        deletions.append(DeletionEvent(event_id="", source=source, author=author))
    return Samples(redis, prefix).erase(deletions)


def _names(alert: Alert) -> list[str]:
    """Each is there with and without the source, since a deletion need not name one."""
    posts = [post for post in (alert.id, alert.original, *(alert.replaces or ())) if post]
    names = []
    for source in (alert.source, None):
        names += [_name("post", source, post) for post in posts]
        if alert.author:
            names.append(_name("author", source, alert.author))
    return names


def _name(kind: str, source: str | None, name: str | None) -> str:
    return stable_hash(kind, source, name)[:16]
