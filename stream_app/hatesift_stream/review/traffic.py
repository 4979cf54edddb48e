"""How many posts the workers have scored, and with which model.

A worker that scores needs no database. It leaves a note in Redis, and the queue role saves the notes.
"""

import os
import socket
import time
from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec
from redis import Redis

from hatesift_stream.events.decisions import Decided

_MOST_NOTES = 2000  # that wait while the queue role is away. A busy worker leaves one a second


class TrafficNote(msgspec.Struct):
    worker: str
    at: float
    model: str | None = None
    counts: dict[str, int] = {}
    # A file may be read again, so its posts are listed under what they count for, and each is counted once.
    from_files: dict[str, list[int]] = {}


class TrafficCounter:
    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis = redis
        self._key = notes_key(prefix)
        self._model: str | None = None
        self._counts: Counter[str] = Counter()
        self._from_files: defaultdict[str, list[int]] = defaultdict(list)

    def add(self, posts: Sequence[Decided], over_budget: int = 0) -> None:
        self._model = posts[-1].score.manifest.version
        self._counts["scored"] += len(posts)
        self._counts["lag_ms"] += int(max(time.time() - posts[-1].at, 0) * 1000) * len(posts)
        self._counts["over_budget"] += over_budget
        for each in posts:
            names = f"{each.score.label} threats" if each.score.has("threat") else each.score.label
            if each.post.from_file:
                self._from_files[names].append(int(each.event_id[:15], 16))
            else:
                self._counts[names] += 1

    def add_dead_letters(self, count: int) -> None:
        if count:
            self._counts["dead_letters"] += count

    def take(self) -> TrafficNote | None:
        """What has been counted since the last time."""
        if not self._counts:
            return None
        worker = f"{socket.gethostname()}:{os.getpid()}"
        note = TrafficNote(worker, time.time(), self._model, dict(self._counts), dict(self._from_files))
        self._counts.clear()
        self._from_files.clear()
        return note

    def send(self, note: TrafficNote) -> None:
        commands = self._redis.pipeline(transaction=False)
        commands.rpush(self._key, msgspec.msgpack.encode(note))
        commands.ltrim(self._key, -_MOST_NOTES, -1)
        commands.expire(self._key, 86_400)
        commands.execute()


def notes_key(prefix: str) -> str:
    return f"{prefix}traffic"
