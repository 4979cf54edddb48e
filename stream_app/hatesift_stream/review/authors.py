"""Each author's recent hateful or threatening posts, and the alert when there are too many.

An author's record is a sorted set of post ids. Whether a post belongs there follows from the facts about it: what the
model and the moderators said of each version, and whether it was deleted. So events may come in any order,
and a repeat changes nothing.
"""

from bisect import bisect_left
from typing import NamedTuple

import orjson
from redis import Redis
from redis.client import Pipeline

from hatesift_stream.db.tombstones import Tombstones
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.reading import read_events
from hatesift_stream.events.routing import Message, Topic, message
from hatesift_stream.events.shapes import Alert, AuthorAlert, DeletionEvent, Event, Verdict
from hatesift_stream.events.times import seconds_of, stamp
from hatesift_stream.settings import Settings
from hatesift_stream.sources.platforms import SOURCES

_DATED_BY_THE_SERVICE = ("plain", "x")  # elsewhere, authors could backdate their posts out of the window
_KEPT = 100
_NAMED = 20

AuthorRecord = list[tuple[bytes, float]]  # post ids with their times, oldest first
Facts = dict[bytes, bytes]


class RecordEntry(NamedTuple):
    """A flagged post's place in its author's record."""

    record: str  # the key
    source: str
    post: str  # an edit is the same post, also on X, where it gets a new id
    time: float  # in the window
    stamp: float  # the record's time, to compare with that of an account's deletion


class AuthorRecords:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._prefix = settings.topic_prefix
        self._limit = settings.author_limit
        self._window = settings.author_window_hours * 3600
        self._kept_seconds = int(2 * self._window) + 60
        self._tombstones = Tombstones(redis, f"{self._prefix}authors:deleted")

    def other_hate(self, alerts: list[Alert], deletions: list[DeletionEvent]) -> list[int]:
        """For each alert, its author's other hateful posts in the window before it.

        The deletions of the same batch are noted first, since the role may get them only after these alerts.
        """
        self._take_deletions(deletions)
        counts = []
        for alert, record in zip(alerts, self._note(alerts), strict=True):
            entry = self._entry(alert)
            counts.append(sum(time <= entry.time and post.decode() != entry.post for post, time in record))
        return counts

    def take(self, topic: Topic, events: list[Event]) -> list[Message]:
        if topic is Topic.DELETIONS:
            self._take_deletions(read_events(DeletionEvent, events))
            return []
        if topic is Topic.VERDICTS:
            self._take_verdicts(read_events(Verdict, events))
            return []
        return self._take_alerts([alert for alert in read_events(Alert, events) if alert.author and alert.id])

    def _take_alerts(self, alerts: list[Alert]) -> list[Message]:
        """An author is alerted on once a window."""
        messages = []
        for alert, record in zip(alerts, self._note(alerts), strict=True):
            entry = self._entry(alert)
            is_counted = any(post.decode() == entry.post for post, _ in record)
            posts = self._densest(record)
            if is_counted and len(posts) >= self._limit and self._wins(entry):
                messages.append(message(Topic.AUTHOR, str(alert.author), self._event(alert, entry, posts)))
        return messages

    def _take_verdicts(self, verdicts: list[Verdict]) -> None:
        entries = self._find([(verdict.source, str(verdict.id)) for verdict in verdicts])
        commands = self._redis.pipeline(transaction=False)
        for verdict, entry in zip(verdicts, entries, strict=True):
            key = self._facts_key(verdict.source, entry.post if entry else str(verdict.id))
            commands.hset(key, f"verdict:{stable_hash(verdict.post_event_id)}", verdict.label or "")
            commands.expire(key, self._kept_seconds)
        commands.execute()
        self._update([entry for entry in entries if entry])

    def _take_deletions(self, deletions: list[DeletionEvent]) -> None:
        posts = []
        for deletion in deletions:
            for source in [deletion.source] if deletion.source else SOURCES:
                if deletion.id:
                    posts.append((source, deletion.id))
                else:
                    self._forget_account(_key(self._prefix, source, str(deletion.author)), deletion.seconds)
        self._tombstones.add([stable_hash(source, post) for source, post in posts])
        entries = [entry for entry in self._find(posts) if entry]
        commands = self._redis.pipeline(transaction=False)
        for entry in entries:
            self._mark_deleted(commands, entry)
        commands.execute()

    def _forget_account(self, record: str, deleted_at: float) -> None:
        """Its later posts count like anyone's."""
        commands = self._redis.pipeline(transaction=False)
        commands.zadd(f"{record}:deleted", {"at": deleted_at}, gt=True)
        commands.expire(f"{record}:deleted", self._kept_seconds)
        commands.zremrangebyscore(record, "-inf", deleted_at)
        commands.zremrangebyscore(f"{record}:alerted", "-inf", deleted_at)
        commands.execute()

    def _note(self, alerts: list[Alert]) -> list[AuthorRecord]:
        """Gives each alert its author's hateful posts within a window either way."""
        entries = [self._entry(alert) for alert in alerts]
        deleted = self._tombstones.among([stable_hash(alert.source, alert.id) for alert in alerts])
        commands = self._redis.pipeline(transaction=False)
        for alert, entry in zip(alerts, entries, strict=True):
            finding = "threat" if alert.reason == "threat" else alert.label or ""
            commands.hsetnx(self._facts_key(entry.source, entry.post), f"model:{alert.key}", finding)
            for version in {entry.post, str(alert.id)}:
                commands.hsetnx(self._facts_key(entry.source, version), "entry", orjson.dumps(tuple(entry)))
                commands.expire(self._facts_key(entry.source, version), self._kept_seconds)
            if stable_hash(alert.source, alert.id) in deleted:
                self._mark_deleted(commands, entry)
        commands.execute()
        return self._update(entries)

    def _update(self, entries: list[RecordEntry]) -> list[AuthorRecord]:
        """Puts each post into its author's record or takes it out, and gives the record around it."""
        reads = self._redis.pipeline(transaction=False)
        for entry in entries:
            reads.hgetall(self._facts_key(entry.source, entry.post))
            reads.zscore(f"{entry.record}:deleted", "at")
        found = reads.execute()

        commands = self._redis.pipeline(transaction=False)
        answers = []
        for entry, facts, account_deleted_at in zip(entries, found[::2], found[1::2], strict=True):
            if _counts(facts) and entry.stamp > (account_deleted_at or 0):
                self._add(commands, entry.record, entry)
            else:
                commands.zrem(entry.record, entry.post)
            answers.append(len(commands))
            commands.zrangebyscore(entry.record, *self._around(entry), withscores=True)
        results = commands.execute()
        return [results[n] for n in answers]

    def _find(self, posts: list[tuple[str, str]]) -> list[RecordEntry | None]:
        """By source and id. Neither a verdict nor most deletions name the author."""
        commands = self._redis.pipeline(transaction=False)
        for source, post in posts:
            commands.hget(self._facts_key(source, post), "entry")
        return [RecordEntry(*orjson.loads(value)) if value else None for value in commands.execute()]

    def _mark_deleted(self, commands: Pipeline, entry: RecordEntry) -> None:
        commands.hset(self._facts_key(entry.source, entry.post), "deleted", "")
        commands.expire(self._facts_key(entry.source, entry.post), self._kept_seconds)
        commands.zrem(entry.record, entry.post)

    def _add(self, commands: Pipeline, key: str, entry: RecordEntry) -> None:
        commands.zadd(key, {entry.post: entry.time}, nx=True)
        commands.zremrangebyrank(key, 0, -max(_KEPT, self._limit) - 1)
        commands.expire(key, self._kept_seconds)

    def _around(self, entry: RecordEntry) -> tuple[str, str]:
        return f"({entry.time - self._window}", f"({entry.time + self._window}"

    def _densest(self, record: AuthorRecord) -> list[str]:
        """Partitions deliver out of order, so the post at hand may be anywhere in its window."""
        times = [time for _, time in record]
        runs = (record[first : bisect_left(times, time + self._window)] for first, time in enumerate(times))
        return [post.decode() for post, _ in max(runs, key=len, default=[])]

    def _wins(self, entry: RecordEntry) -> bool:
        """Whether this post is its window's one. It stays so, since its alert may not have reached the broker."""
        key = f"{entry.record}:alerted"
        winners: list[object] = []

        def claim(commands: Pipeline) -> None:
            winners[:] = commands.zrangebyscore(key, *self._around(entry))
            commands.multi()
            if not winners:
                self._add(commands, key, entry)

        self._redis.transaction(claim, key)
        return not winners or entry.post.encode() in winners

    def _entry(self, alert: Alert) -> RecordEntry:
        time = alert.seconds
        if alert.created_at and alert.source in _DATED_BY_THE_SERVICE:
            time = min(seconds_of(alert.created_at), time)
        post = alert.replaces[0] if alert.replaces else str(alert.id)
        return RecordEntry(_key(self._prefix, alert.source, str(alert.author)), alert.source, post, time, alert.seconds)

    def _facts_key(self, source: str, post: str) -> str:
        return f"{self._prefix}flagged:{stable_hash(source, post)}"

    def _event(self, alert: Alert, entry: RecordEntry, posts: list[str]) -> AuthorAlert:
        return AuthorAlert(
            event_id=stable_hash("repeated", alert.source, alert.author, entry.post),
            source=alert.source,
            author=alert.author,
            community=alert.community,
            instance=alert.instance,
            count=len(posts),
            window_hours=self._window / 3600,
            ids=posts[-_NAMED:],
            at=stamp(alert.seconds),
            priority=alert.priority,
        )


def _counts(facts: Facts) -> bool:
    """Whether any version of the post does."""
    versions = [name.removeprefix(b"model:") for name in facts if name.startswith(b"model:")]
    opinions = [(facts[b"model:" + version], facts.get(b"verdict:" + version)) for version in versions]
    return b"deleted" not in facts and any(_version_counts(finding, verdict) for finding, verdict in opinions)


def _version_counts(finding: bytes, verdict: bytes | None) -> bool:
    """A verdict outranks the model, until it is undone. A real threat that is not hate is judged offensive."""
    if not verdict:
        return finding in (b"hate", b"threat")
    return verdict == b"hate" or (verdict == b"offensive" and finding == b"threat")


def _key(prefix: str, source: str, author: str) -> str:
    return f"{prefix}author:{stable_hash(source, author)}"
