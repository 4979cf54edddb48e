"""Following a live feed: connect, read, and reconnect for as long as that can help."""

import asyncio
import hashlib
import logging
import time
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import NamedTuple

from aiohttp import ClientConnectorError, ClientError, ClientSession, ClientTimeout, DummyCookieJar
from aiohttp.http import HttpProcessingError
from msgspec.structs import replace
from yarl import URL

from hatesift_files.records import BadRecordError, decode_object
from hatesift_models.errors import HatesiftError
from hatesift_stream import metrics
from hatesift_stream.events.posts import DeadLetter, Input, Post
from hatesift_stream.settings import Settings
from hatesift_stream.sources.addresses import find_service
from hatesift_stream.sources.plain import Fields
from hatesift_stream.sources.reader import Reader
from hatesift_stream.sources.resume import Cursor, Progress, ResumePoint
from hatesift_stream.sources.services import RATE_LIMITED, Backoff, Mastodon, Service
from hatesift_stream.sources.wire import DroppedError, RefusedError, raise_refusals

log = logging.getLogger(__name__)

CHUNK_BYTES = 256 << 10
_ENVELOPE_BYTES = 256  # what a message adds to a frame, so that tiny ones too fill a chunk
_LONGEST_WAIT = 3600
_PASSING = (408, 425, *RATE_LIMITED)


class Chunk(NamedTuple):
    items: list[Input]
    cursor: Cursor


class Timing(NamedTuple):
    stall: float | None = None  # by default the service's own
    gather: float = 0.05  # how long a chunk's first item waits for company
    steady: float = 25  # a connection that lasts this long ends the back-off, even if it brings no post
    quiet: float = 600  # this long without a post is worth a warning
    sleep: Callable[[float], Awaitable[object]] = asyncio.sleep  # between connections


def open_feed(source: str, settings: Settings, timing: Timing | None = None) -> "Feed | None":
    """None when `source` is a file's name. Nothing connects before `chunks` is read."""
    service = find_service(source, settings)
    return Feed(service, settings, timing or Timing()) if service else None


class Feed:
    def __init__(self, service: Service, settings: Settings, timing: Timing) -> None:
        self.name, self.url = service.name, service.url
        self._service, self._timing = service, timing
        self._reader = Reader(pass_through=settings.pass_through)
        self._folder = settings.home / "feeds"
        former_path = self._path(service.former_url) if service.former_url else None
        self._resume_point = ResumePoint(self._path(service.url), former_path)
        self._delivered = self._resume_point.cursor

    async def chunks(self) -> AsyncGenerator[Chunk, None]:
        """Never empty. Ends only with a `HatesiftError`, after all that came before it. Close it to disconnect."""
        follower = _Follower(self._service, self._reader, self._timing, Progress(self._delivered))
        following = asyncio.create_task(follower.run())
        following.add_done_callback(lambda _: follower.has_news.set())
        try:
            while follower.items or not following.done():
                await follower.has_news.wait()
                if follower.has_room.is_set():
                    await asyncio.sleep(self._timing.gather)
                if self._resume_point.cursor.position is None and follower.first_position is not None:
                    # Otherwise a process that dies before its first chunk is safe would start from now again.
                    self._resume_point.move(Cursor(follower.first_position))
                await self._resume_point.until_saved(self._timing.sleep)
                if (chunk := follower.take()).items:
                    self._delivered = chunk.cursor
                    yield chunk
            following.result()
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)

    def save(self, chunk: Chunk) -> None:
        """Call it, in order, once the chunk and all before it are safe. The next process goes on from there."""
        if chunk.cursor.position is not None:
            self._resume_point.move(chunk.cursor)

    def _path(self, url: URL) -> Path:
        digest = hashlib.blake2b(str(url).encode(), digest_size=8).hexdigest()
        return self._folder / f"{self.name}-{digest}.json"


class _Follower:
    """Reads at most one chunk ahead of the consumer."""

    def __init__(self, service: Service, reader: Reader, timing: Timing, progress: Progress) -> None:
        self._service, self._reader, self._timing, self._progress = service, reader, timing, progress
        self._stall = timing.stall or service.stall_seconds
        self._failures: Counter[Backoff] = Counter()
        self._numbers = count(1)
        self._was_well = False
        self._bytes = 0
        self._last_post = time.monotonic()
        self._warned_of_quiet = self._last_post
        metrics.FEED_QUIET.set_function(lambda: time.monotonic() - self._last_post)
        self.first_position: int | None = None
        self.items: list[Input] = []
        self.has_news, self.has_room = asyncio.Event(), asyncio.Event()
        self.has_room.set()

    def take(self) -> Chunk:
        chunk, self.items, self._bytes = Chunk(self.items, self._progress.cursor()), [], 0
        self.has_news.clear()
        self.has_room.set()
        return chunk

    async def run(self) -> None:
        async with ClientSession(
            headers={"User-Agent": f"hatesift/{version('hatesift')}"},
            timeout=ClientTimeout(),
            cookie_jar=DummyCookieJar(),
            middlewares=[raise_refusals],
        ) as session:
            while True:
                cause, seconds = await self._connect_once(session)
                log.warning("%s: %s. Connecting again in %g s.", self._service.name, cause, seconds)
                await self._timing.sleep(seconds)

    async def _connect_once(self, session: ClientSession) -> tuple[str, float]:
        """Why the connection ended, and how long to wait."""
        service, start, cause = self._service, time.monotonic(), "the server closed the connection"
        try:
            await self._read(session)
        except RefusedError as refusal:
            return self._judge(refusal)
        except DroppedError as notice:
            cause = f"the server ended the stream ({service.quote(notice)})"
        except TimeoutError:
            cause = f"nothing arrived for {self._stall:g} s"
        except ClientConnectorError as error:
            cause = service.quote(error)
        except (ClientError, HttpProcessingError, OSError) as error:
            cause = f"the connection failed ({type(error).__name__})"  # its message may quote a post
        self._was_well |= time.monotonic() - start > self._timing.steady
        return cause, self._next_wait(service.after_drop, may_be_at_once=True)

    async def _read(self, session: ClientSession) -> None:
        async with aclosing(self._service.frames(session, self._progress.position, self._stall)) as frames:
            async for frame in frames:
                self._was_well |= self._accept(frame)
                self._warn_if_quiet()
                await self.has_room.wait()

    def _warn_if_quiet(self) -> None:
        """Heartbeats and deletions keep a connection alive on which the server sends no post."""
        now = time.monotonic()
        if now - max(self._last_post, self._warned_of_quiet) > self._timing.quiet:
            minutes = (now - self._last_post) / 60
            log.warning("%s: connected, but no post has come for %.0f minutes.", self._service.name, minutes)
            self._warned_of_quiet = now

    def _accept(self, frame: bytes) -> bool:
        """Whether the frame brought a new post or deletion."""
        service, number = self._service, next(self._numbers)
        item = self._reader.record(frame, service.name, 0, number)
        record: Fields = {}
        with suppress(BadRecordError):
            record = decode_object(frame)
        if (position := service.position(record, item)) is not None:
            self._progress.position = position
            self.first_position = self.first_position or position
        if isinstance(item, Post):
            self._last_post = time.monotonic()
        if item is None:
            metrics.SKIPPED.inc()
            service.heed(record)
            return False
        if position is not None and not self._progress.is_new(service.identity(position, item)):
            return False
        if isinstance(item, DeadLetter):
            item = replace(item, place={"feed": service.name, "record": number})
        if isinstance(item, Post) and isinstance(service, Mastodon):
            item = replace(item, instance=service.url.host)
        self.items.append(item)
        self._bytes += len(frame) + _ENVELOPE_BYTES
        self.has_news.set()
        if self._bytes >= CHUNK_BYTES:
            self.has_room.clear()
        return not isinstance(item, DeadLetter)

    def _judge(self, refusal: RefusedError) -> tuple[str, float]:
        service = self._service
        cause = f"the server answered {refusal.status} {service.quote(refusal.detail)}".rstrip(". ")
        if service.ask_for_less(refusal):
            return cause, 0
        if 400 <= refusal.status < 500 and refusal.status not in _PASSING:
            raise HatesiftError(f"Cannot follow {service.name}: {cause}. {service.advice(refusal)}") from None
        backoff = service.after_rate_limit if refusal.status in RATE_LIMITED else service.after_error
        return cause, max(self._next_wait(backoff, may_be_at_once=False), min(refusal.wait, _LONGEST_WAIT))

    def _next_wait(self, backoff: Backoff, *, may_be_at_once: bool) -> float:
        """Only a connection that worked is retried at once, so a server that hangs up on everyone is not hammered."""
        was_well, self._was_well = self._was_well, False
        if was_well:
            self._failures.clear()
            if may_be_at_once:
                return 0
        self._failures[backoff] += 1
        return backoff.seconds(self._failures[backoff])
