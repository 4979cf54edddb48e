"""Following a live feed: connect, read, and reconnect for as long as that can help."""

import asyncio
import hashlib
import logging
import time
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from aiohttp import ClientConnectorError, ClientError
from aiohttp.http import HttpProcessingError
from msgspec.structs import replace
from yarl import URL

from hatesift_files.records import BadRecordError, decode_object
from hatesift_models.errors import HatesiftError
from hatesift_stream import metrics
from hatesift_stream.events.posts import DeadLetter, Input, Post
from hatesift_stream.settings.sources import SourceSettings
from hatesift_stream.sources.endpoint import Backoff, Endpoint
from hatesift_stream.sources.platforms import find_endpoint
from hatesift_stream.sources.reader import Reader
from hatesift_stream.sources.refusals import DroppedError, RefusedError
from hatesift_stream.sources.resume import Cursor, Progress, ResumePoint
from hatesift_stream.sources.values import Fields
from hatesift_stream.sources.wire import Wire, open_wire

log = logging.getLogger(__name__)

CHUNK_BYTES = 256 << 10
_ENVELOPE_BYTES = 256  # what a message adds to a frame, so that tiny ones too fill a chunk
_LONGEST_WAIT = 3600
_RATE_LIMITED = (420, 429)
_PASSING = (408, 425, *_RATE_LIMITED)  # refusals that a later try may not meet


class Arrivals(NamedTuple):
    """What has come since the last time, and where the feed would go on after it."""

    items: list[Input]
    cursor: Cursor


class Timing(NamedTuple):
    stall: float | None = None  # by default the endpoint's own
    gather: float = 0.05  # how long the first post to arrive waits for company
    steady: float = 25  # a connection that lasts this long ends the back-off, even if it brings no post
    quiet: float = 600  # this long without a post is worth a warning
    sleep: Callable[[float], Awaitable[object]] = asyncio.sleep  # between connections


def open_feed(source: str, settings: SourceSettings, timing: Timing | None = None) -> "LiveFeed | None":
    """None when `source` is a file's name. Nothing connects before `arrivals` is read."""
    endpoint = find_endpoint(source, settings)
    return LiveFeed(endpoint, settings, timing or Timing()) if endpoint else None


class LiveFeed:
    def __init__(self, endpoint: Endpoint, settings: SourceSettings, timing: Timing) -> None:
        self.name = endpoint.name
        self.url = endpoint.url
        self._endpoint = endpoint
        self._timing = timing
        self._reader = Reader(pass_through=settings.pass_through)
        self._folder = settings.home / "feeds"
        former_path = self._path(endpoint.former_url) if endpoint.former_url else None
        self._resume_point = ResumePoint(self._path(endpoint.url), former_path)
        self._delivered = self._resume_point.cursor

    async def arrivals(self) -> AsyncGenerator[Arrivals, None]:
        """Never empty. Ends only with a `HatesiftError`, after all that came before it. Close it to disconnect."""
        follower = _Follower(self._endpoint, self._reader, self._timing, Progress(self._delivered))
        following = asyncio.create_task(follower.run())
        following.add_done_callback(lambda _: follower.has_news.set())
        try:
            while follower.items or not following.done():
                await follower.has_news.wait()
                if follower.has_room.is_set():
                    await asyncio.sleep(self._timing.gather)
                if self._resume_point.cursor.position is None and follower.first_position is not None:
                    # Otherwise a process that dies before its first posts are safe would start from now again.
                    self._resume_point.move(Cursor(follower.first_position))
                await self._resume_point.until_saved(self._timing.sleep)
                arrivals = follower.take()
                if arrivals.items:
                    self._delivered = arrivals.cursor
                    yield arrivals
            following.result()
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)

    def save(self, arrivals: Arrivals) -> None:
        """Call it, in order, once these and all before them are safe. The next process goes on from there."""
        if arrivals.cursor.position is not None:
            self._resume_point.move(arrivals.cursor)

    def _path(self, url: URL) -> Path:
        address_hash = hashlib.blake2b(str(url).encode(), digest_size=8).hexdigest()
        return self._folder / f"{self.name}-{address_hash}.json"


class _Follower:
    """Reads at most `CHUNK_BYTES` ahead of the consumer."""

    def __init__(self, endpoint: Endpoint, reader: Reader, timing: Timing, progress: Progress) -> None:
        self._endpoint = endpoint
        self._reader = reader
        self._timing = timing
        self._progress = progress
        self._stall = timing.stall or endpoint.stall_seconds
        self._failures: Counter[Backoff] = Counter()
        self._numbers = count(1)
        self._was_well = False
        self._bytes = 0
        self._last_post = time.monotonic()
        self._warned_of_quiet = self._last_post
        metrics.FEED_QUIET.set_function(lambda: time.monotonic() - self._last_post)
        self.first_position: int | None = None
        self.items: list[Input] = []
        self.has_news = asyncio.Event()
        self.has_room = asyncio.Event()
        self.has_room.set()

    def take(self) -> Arrivals:
        arrivals = Arrivals(self.items, self._progress.cursor())
        self.items = []
        self._bytes = 0
        self.has_news.clear()
        self.has_room.set()
        return arrivals

    async def run(self) -> None:
        async with open_wire(self._stall) as wire:
            while True:
                cause, seconds = await self._connect_once(wire)
                log.warning("%s: %s. Connecting again in %g s.", self._endpoint.name, cause, seconds)
                await self._timing.sleep(seconds)

    async def _connect_once(self, wire: Wire) -> tuple[str, float]:
        """Why the connection ended, and how long to wait."""
        endpoint = self._endpoint
        start = time.monotonic()
        cause = "the server closed the connection"
        try:
            await self._read(wire)
        except RefusedError as refusal:
            return self._judge(refusal)
        except DroppedError as notice:
            cause = f"the server ended the stream ({endpoint.quote(notice)})"
        except TimeoutError:
            cause = f"nothing arrived for {self._stall:g} s"
        except ClientConnectorError as error:
            cause = endpoint.quote(error)
        except (ClientError, HttpProcessingError, OSError) as error:
            cause = f"the connection failed ({type(error).__name__})"  # its message may quote a post
        self._was_well |= time.monotonic() - start > self._timing.steady
        return cause, self._next_wait(endpoint.after_drop, may_be_at_once=True)

    async def _read(self, wire: Wire) -> None:
        async with aclosing(self._endpoint.frames(wire, self._progress.position)) as frames:
            async for frame in frames:
                self._was_well |= self._accept(frame)
                self._warn_if_quiet()
                await self.has_room.wait()

    def _warn_if_quiet(self) -> None:
        """Heartbeats and deletions keep a connection alive on which the server sends no post."""
        now = time.monotonic()
        if now - max(self._last_post, self._warned_of_quiet) > self._timing.quiet:
            minutes = (now - self._last_post) / 60
            log.warning("%s: connected, but no post has come for %.0f minutes.", self._endpoint.name, minutes)
            self._warned_of_quiet = now

    def _accept(self, frame: bytes) -> bool:
        """Whether the frame brought a new post or deletion."""
        endpoint = self._endpoint
        number = next(self._numbers)
        item = self._reader.record(frame, endpoint.name, 0, number)
        record: Fields = {}
        with suppress(BadRecordError):
            record = decode_object(frame)
        position = endpoint.position(record, item)
        if position is not None:
            self._progress.position = position
            self.first_position = self.first_position or position
        if isinstance(item, Post):
            self._last_post = time.monotonic()
        if item is None:
            metrics.SKIPPED.inc()
            endpoint.heed(record)
            return False
        if position is not None and not self._progress.is_new(endpoint.identity(position, item)):
            return False
        if isinstance(item, DeadLetter):
            item = replace(item, place={"feed": endpoint.name, "record": number})
        elif isinstance(item, Post):
            item = endpoint.completed(item)
        self.items.append(item)
        self._bytes += len(frame) + _ENVELOPE_BYTES
        self.has_news.set()
        if self._bytes >= CHUNK_BYTES:
            self.has_room.clear()
        return not isinstance(item, DeadLetter)

    def _judge(self, refusal: RefusedError) -> tuple[str, float]:
        endpoint = self._endpoint
        cause = f"the server answered {refusal.status} {endpoint.quote(refusal.detail)}".rstrip(". ")
        if endpoint.ask_for_less(refusal):
            return cause, 0
        if 400 <= refusal.status < 500 and refusal.status not in _PASSING:
            raise HatesiftError(f"Cannot follow {endpoint.name}: {cause}. {endpoint.advice(refusal)}") from None
        backoff = endpoint.after_rate_limit if refusal.status in _RATE_LIMITED else endpoint.after_error
        return cause, max(self._next_wait(backoff, may_be_at_once=False), min(refusal.wait, _LONGEST_WAIT))

    def _next_wait(self, backoff: Backoff, *, may_be_at_once: bool) -> float:
        """Only a connection that worked is retried at once, so a server that hangs up on everyone is not hammered."""
        if self._was_well:
            self._was_well = False
            self._failures.clear()
            if may_be_at_once:
                return 0
        self._failures[backoff] += 1
        return backoff.seconds(self._failures[backoff])
