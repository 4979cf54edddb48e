"""Each author's recent hateful posts, and the alert when there are too many. Repeats change nothing."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime

from redis import Redis
from redis.client import Pipeline

from hatesift_stream.events.outputs import SCHEMA, Event, digest
from hatesift_stream.events.routing import Message, Topic, message
from hatesift_stream.feeds.plain import SOURCES
from hatesift_stream.settings import Settings

_DATED_BY_THE_SERVICE = ("plain", "x")  # elsewhere, authors could backdate their posts out of the window
_KEPT, _NAMED = 100, 20

Record = list[tuple[bytes, float]]  # post ids with their times, oldest first


class AuthorRecords:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis, self._prefix, self._limit = redis, settings.topic_prefix, settings.author_limit
        self._window = settings.author_window_hours * 3600

    def other_hate(self, alerts: Sequence[Event]) -> list[int]:
        """For each alert, its author's other hateful posts in the window before it."""
        return [
            sum(time <= _time(alert) and post.decode() != _post(alert) for post, time in record)
            for alert, record in zip(alerts, self._note(alerts), strict=True)
        ]

    def take(self, topic: Topic, events: list[Event]) -> list[Message]:
        """An author is alerted on once a window."""
        if topic is Topic.DELETIONS:
            for account in (event for event in events if event["id"] is None):
                forget_author(self._redis, self._prefix, account["source"], account["author"])
            return []
        hateful = [event for event in events if event["label"] == "hate" and event["author"]]
        messages = []
        for alert, record in zip(hateful, self._note(hateful), strict=True):
            if len(posts := self._densest(record)) >= self._limit and self._wins(alert):
                messages.append(message(Topic.AUTHOR, alert["author"], self._event(alert, posts)))
        return messages

    def _note(self, alerts: Sequence[Event]) -> list[Record]:
        """Adds the hateful ones, and gives each alert its author's posts within a window either way."""
        commands, answers = self._redis.pipeline(transaction=False), []
        for alert in alerts:
            key, time = _key(self._prefix, alert["source"], alert["author"]), _time(alert)
            if alert["label"] == "hate":
                self._add(commands, key, alert)
            answers.append(len(commands))
            commands.zrangebyscore(key, f"({time - self._window}", f"({time + self._window}", withscores=True)
        results = commands.execute()
        return [results[n] for n in answers]

    def _add(self, commands: Pipeline, key: str, alert: Event) -> None:
        commands.zadd(key, {_post(alert): _time(alert)}, nx=True)
        commands.zremrangebyrank(key, 0, -max(_KEPT, self._limit) - 1)
        commands.expire(key, int(2 * self._window) + 60)

    def _densest(self, record: Record) -> list[str]:
        """Partitions deliver out of order, so the post at hand may be anywhere in its window."""
        times = [time for _, time in record]
        runs = (record[first : bisect_left(times, time + self._window)] for first, time in enumerate(times))
        return [post.decode() for post, _ in max(runs, key=len, default=[])]

    def _wins(self, alert: Event) -> bool:
        """Whether this post is its window's one. It stays so, since its alert may not have reached the broker."""
        key, time = _key(self._prefix, alert["source"], alert["author"]) + ":alerted", _time(alert)
        winners: list[object] = []

        def claim(commands: Pipeline) -> None:
            winners[:] = commands.zrangebyscore(key, f"({time - self._window}", f"({time + self._window}")
            commands.multi()
            if not winners:
                self._add(commands, key, alert)

        self._redis.transaction(claim, key)
        return not winners or _post(alert).encode() in winners

    def _event(self, alert: Event, posts: list[str]) -> Event:
        return {
            "schema": SCHEMA,
            "event_id": digest("repeated", alert["source"], alert["author"], _post(alert)),
            "source": alert["source"],
            "author": alert["author"],
            "count": len(posts),
            "window_hours": self._window / 3600,
            "ids": posts[-_NAMED:],
            "at": alert["at"],
            "priority": alert["priority"],
            "reason": "repeated",
        }


def forget_author(redis: Redis, prefix: str, source: str | None, author: str) -> None:
    keys = [_key(prefix, each, author) for each in ([source] if source else SOURCES)]
    redis.delete(*keys, *(f"{key}:alerted" for key in keys))


def _key(prefix: str, source: str, author: str) -> str:
    return f"{prefix}author:{digest(source, author)}"


def _post(alert: Event) -> str:
    """An edit is the same post, also on X, where it gets a new id."""
    return str((alert.get("replaces") or [alert["id"]])[0])


def _time(alert: Event) -> float:
    received = datetime.fromisoformat(alert["at"]).timestamp()
    if alert["created_at"] and alert["source"] in _DATED_BY_THE_SERVICE:
        return min(datetime.fromisoformat(alert["created_at"]).timestamp(), received)
    return received
