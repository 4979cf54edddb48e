"""How many posts the workers have scored, and with which model.

A worker that scores needs no database. It leaves a note in Redis, and the queue role saves the notes.
"""

import os
import socket
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import cast

import msgspec
import orjson
from msgspec.structs import replace
from redis import Redis

from hatesift_stream.events.decisions import Decided
from hatesift_stream.events.times import DAY

_MOST_NOTES = 2000  # that wait while the queue role is away. A busy worker leaves one a second

Sighting = tuple[int, int, str]  # a record's offset, its stamp, and what its post counts for


class TrafficNote(msgspec.Struct):
    worker: str
    at: float
    model: str | None = None
    counts: dict[str, int] = {}
    # A file may be read again, so its posts are listed under what they count for, and each is counted once.
    from_files: dict[str, list[int]] = {}
    # Kafka may deliver a record again, so its posts are listed by topic and partition until the note is sent.
    from_topics: dict[tuple[str, int], list[Sighting]] = {}


class TrafficCounter:
    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis = redis
        self._key = notes_key(prefix)
        self._marks_key = f"{prefix}counted"
        self._model: str | None = None
        self._counts: Counter[str] = Counter()
        self._from_files: defaultdict[str, list[int]] = defaultdict(list)
        self._from_topics: defaultdict[tuple[str, int], list[Sighting]] = defaultdict(list)

    def add(self, posts: Sequence[Decided], over_budget: int = 0) -> None:
        self._model = posts[-1].score.manifest.version
        self._counts["scored"] += len(posts)
        self._counts["lag_ms"] += int(max(time.time() - posts[-1].at, 0) * 1000) * len(posts)
        self._counts["over_budget"] += over_budget
        for each in posts:
            names = f"{each.score.label} threats" if each.score.has("threat") else each.score.label
            record = each.record
            if each.post.from_file:
                self._from_files[names].append(int(each.event_id[:15], 16))
            elif record is not None:
                self._from_topics[record.topic, record.partition].append((record.offset, record.timestamp or 0, names))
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
        note = TrafficNote(
            worker, time.time(), self._model, dict(self._counts), dict(self._from_files), dict(self._from_topics)
        )
        self._counts.clear()
        self._from_files.clear()
        self._from_topics.clear()
        return note

    def send(self, note: TrafficNote) -> None:
        """Redis keeps a mark for each partition: the last offset that any worker has counted, and the latest stamp."""
        counts = Counter(note.counts)
        marks = cast(dict[bytes, bytes], self._redis.hgetall(self._marks_key)) if note.from_topics else {}
        commands = self._redis.pipeline(transaction=False)
        for (topic, partition), sightings in note.from_topics.items():
            place = f"{topic}:{partition}"
            offset, stamp = orjson.loads(marks.get(place.encode(), b"[-1, 0]"))
            for its_offset, its_stamp, names in sightings:
                # A topic that was made afresh begins at 0 again, but with later stamps.
                if its_offset > offset or its_stamp > stamp:
                    counts[names] += 1
                    offset = its_offset
                    stamp = max(stamp, its_stamp)
            commands.hset(self._marks_key, place, orjson.dumps([offset, stamp]))
        commands.expire(self._marks_key, DAY)
        commands.rpush(self._key, msgspec.msgpack.encode(replace(note, counts=counts, from_topics={})))
        commands.ltrim(self._key, -_MOST_NOTES, -1)
        commands.expire(self._key, DAY)
        commands.execute()


def notes_key(prefix: str) -> str:
    return f"{prefix}traffic"
