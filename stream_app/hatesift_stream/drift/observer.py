"""The scoring worker's half: its posts go to Redis in parts, eight of which make a window."""

import random
from collections import deque
from collections.abc import Sequence

import orjson
import safetensors.numpy
from msgspec.structs import replace
from redis import Redis

from hatesift_models.arrays import Array
from hatesift_stream.drift.samples import KEPT_SECONDS, Sample, Samples
from hatesift_stream.drift.summary import summarise
from hatesift_stream.events.decisions import PASS, Decided, Decision
from hatesift_stream.events.outputs import alert_event
from hatesift_stream.events.shapes import Event
from hatesift_stream.policy.decide import priority
from hatesift_stream.settings.drift import DriftSettings

PART_POSTS = 250
WINDOW_PARTS = 8
_SAMPLED = 60  # of a part, so that the samples span the two windows that confirm a change
_WAITING_PARTS = 256


def pack(header: Event, tables: dict[str, Array]) -> bytes:
    return orjson.dumps(header) + b"\n" + safetensors.numpy.save(tables)


def unpack(data: bytes) -> tuple[Event, dict[str, Array]]:
    header, _, tables = data.partition(b"\n")
    return orjson.loads(header), dict(safetensors.numpy.load(tables))


def parts_key(prefix: str) -> str:
    return f"{prefix}drift:parts"


def posts_waiting(redis: Redis, prefix: str) -> int:
    """How many posts the next window has so far."""
    parts = redis.llen(parts_key(prefix))
    return min(parts, WINDOW_PARTS) * PART_POSTS


class Observer:
    """Record time is divided into slots, each for one part from whichever worker comes first.

    So a window spans `drift_minutes` however fast the feed is. With 0 minutes, every post counts. So do a
    file's posts, which arrive all at once however long they took to write.
    """

    def __init__(self, redis: Redis, settings: DriftSettings) -> None:
        self._redis = redis
        self._prefix = settings.topic_prefix
        self._slot_seconds = settings.drift_minutes * 60 / WINDOW_PARTS
        self._samples = Samples(redis, settings.topic_prefix)
        self._filling: list[Decided] = []
        self._ready: deque[list[Decided]] = deque(maxlen=_WAITING_PARTS)
        self._tried: deque[int | None] = deque(maxlen=64)

    def add(self, posts: Sequence[Decided]) -> None:
        self._filling += posts
        while len(self._filling) >= PART_POSTS:
            part = self._filling[:PART_POSTS]
            del self._filling[:PART_POSTS]
            slot = self._slot(part)
            if slot is None or slot not in self._tried:
                self._tried.append(slot)
                self._ready.append(part)

    def send(self) -> None:
        while self._ready:
            part = self._ready.popleft()
            slot = self._slot(part)
            if slot is None or self._claim(slot):
                self._send(part)

    def _claim(self, slot: int) -> bool:
        """Whether this worker is the first with a part for the slot."""
        return bool(self._redis.set(f"{self._prefix}drift:slot:{slot}", b"", ex=KEPT_SECONDS, nx=True))

    def _send(self, posts: list[Decided]) -> None:
        unasked = [each for each in posts if each.score.sketch and each.decision == PASS]
        drawn = random.Random(0).sample(unasked, min(_SAMPLED, len(unasked)))
        self._samples.add([_sample(each) for each in drawn])

        manifest = posts[-1].score.manifest
        about = {"at": posts[-1].at, "model": manifest.version, "aspects": manifest.aspects}
        summary = summarise([each.post.text for each in posts], [each.score for each in posts])
        key = parts_key(self._prefix)
        commands = self._redis.pipeline()
        commands.rpush(key, pack(about, summary))
        commands.ltrim(key, -_WAITING_PARTS, -1)
        commands.expire(key, 30 * KEPT_SECONDS)
        commands.execute()

    def _slot(self, part: list[Decided]) -> int | None:
        if not self._slot_seconds or any(each.post.from_file for each in part):
            return None
        return int(part[-1].at // self._slot_seconds)


def _sample(decided: Decided) -> Sample:
    """With the alert that it gets if an alarm asks about it."""
    asked = replace(decided, decision=Decision(outcome="review", reason="drift"))
    urgency = priority(decided.score, "drift", decided.post.followers, 0)
    return Sample(alert=alert_event(asked, urgency), sketch=decided.score.sketch or [])
