"""The feed's latest posts, kept in Redis for half an hour in case a flagged post replies to one of them."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

import orjson
from redis import Redis

from hatesift_stream.db.keys import author_key, parent_key
from hatesift_stream.events.decisions import Decided
from hatesift_stream.events.shapes import DeletionEvent
from hatesift_stream.sources.platforms import SOURCES

PERIOD_SECONDS = 600
MOST_IN_A_PERIOD = 20_000  # which also bounds what a busy feed pays for this
LONGEST = 1000  # characters of each text
_PERIODS = 3
_MOST_WANTED = 10_000


class RecentPost(NamedTuple):
    source: str
    id: str
    author: str | None
    text: str
    at: float  # the record's time


class Changes(NamedTuple):
    """What one worker has seen since it last told Redis."""

    posts: list[RecentPost]
    wanted: set[str]  # the keys of the posts that flagged ones reply to
    deletions: list[DeletionEvent]


class RecentPosts:
    """Each period has a hash of posts, and a sorted set in which an author's posts stand together."""

    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis = redis
        self._prefix = f"{prefix}recent:"
        self._changes = Changes([], set(), [])
        self._kept = {0: 0}  # how many posts the current period is known to hold

    def add(self, posts: Sequence[Decided]) -> None:
        room = MOST_IN_A_PERIOD - self._kept.get(_period(), 0) - len(self._changes.posts)
        for each in posts[: max(room, 0)]:
            post = each.post
            self._changes.posts.append(RecentPost(post.source, post.id, post.author, post.text[:LONGEST], each.at))
        replies = (each.post for each in posts if each.decision.reason and each.post.reply_to)
        self._changes.wanted.update(parent_key(reply.source, str(reply.reply_to)) for reply in replies)

    def add_deletions(self, deletions: Iterable[DeletionEvent]) -> None:
        self._changes.deletions.extend(deletions)

    def take(self) -> Changes:
        changes = self._changes
        self._changes = Changes([], set(), [])
        return changes

    def send(self, changes: Changes) -> None:
        if changes.posts:
            self._keep(changes.posts)
        self.erase(changes.deletions)
        if changes.wanted:
            commands = self._redis.pipeline(transaction=False)
            commands.rpush(f"{self._prefix}wanted", *changes.wanted)
            commands.ltrim(f"{self._prefix}wanted", -_MOST_WANTED, -1)
            commands.expire(f"{self._prefix}wanted", PERIOD_SECONDS)
            commands.execute()

    def take_wanted(self) -> list[RecentPost]:
        """The posts that flagged ones have replied to since the last time, as far as they are kept."""
        wanted = cast(list[bytes] | None, self._redis.lpop(f"{self._prefix}wanted", _MOST_WANTED))
        if not wanted:
            return []
        commands = self._redis.pipeline(transaction=False)
        for posts in self._hashes():
            commands.hmget(posts, list(set(wanted)))
        return [RecentPost(*orjson.loads(value)) for values in commands.execute() for value in values if value]

    def erase(self, deletions: Sequence[DeletionEvent]) -> None:
        keys: list[str | bytes] = []
        for deletion in deletions:
            for source in [deletion.source] if deletion.source else SOURCES:
                if deletion.id:
                    keys.append(parent_key(source, deletion.id))
                else:
                    keys += self._keys_by(author_key(source, str(deletion.author)))
        if keys:
            commands = self._redis.pipeline(transaction=False)
            for posts in self._hashes():
                commands.hdel(posts, *keys)
            commands.execute()

    def _keep(self, posts: list[RecentPost]) -> None:
        period = _period()
        name = f"{self._prefix}{period}"
        by_key = {parent_key(post.source, post.id): post for post in posts}
        by_author = {author_key(post.source, post.author) + key: 0 for key, post in by_key.items() if post.author}
        commands = self._redis.pipeline(transaction=False)
        commands.hset(name, mapping={key: orjson.dumps(tuple(post)) for key, post in by_key.items()})
        if by_author:
            commands.zadd(f"{name}:authors", by_author)
        for key in (name, f"{name}:authors"):
            commands.expireat(key, (period + _PERIODS) * PERIOD_SECONDS)
        commands.hlen(name)
        self._kept = {period: commands.execute()[-1]}

    def _keys_by(self, author: str) -> list[bytes]:
        commands = self._redis.pipeline(transaction=False)
        for posts in self._hashes():
            commands.zrangebylex(f"{posts}:authors", f"[{author}", f"({author}~")
        return [member[len(author) :] for members in commands.execute() for member in members]

    def _hashes(self) -> list[str]:
        """Oldest first, so that an edit comes after its post."""
        return [f"{self._prefix}{_period() - age}" for age in reversed(range(_PERIODS))]


def _period() -> int:
    return int(time.time() // PERIOD_SECONDS)
