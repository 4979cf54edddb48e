"""What sets the live services apart: how each is asked, where it resumes, and what its notices mean."""

import logging
import math
import time
from abc import ABC, abstractmethod
from contextlib import aclosing, suppress
from datetime import datetime
from typing import ClassVar, NamedTuple

from aiohttp import ClientSession
from pydantic import SecretStr
from yarl import URL

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.posts import DeadLetter, Input, Post
from hatesift_stream.sources import bluesky, mastodon, native, wire, x
from hatesift_stream.sources.instance import Instance
from hatesift_stream.sources.plain import Fields
from hatesift_stream.sources.wire import DroppedError, Frames, RefusedError

log = logging.getLogger(__name__)

MASTODON_PATH = "/api/v1/streaming"
RATE_LIMITED = (420, 429)
_FIRST_TIME_CURSOR = 10**15  # Jetstream takes a smaller cursor for a sequence number


class Backoff(NamedTuple):
    first: float
    longest: float
    doubles: bool = True

    def seconds(self, failures: int) -> float:
        return float(min(self.first * (2 ** min(failures - 1, 30) if self.doubles else failures), self.longest))


class Service(ABC):
    name: ClassVar[str]
    token_setting: ClassVar[str | None] = None
    stall_seconds: ClassVar[float]
    after_drop: ClassVar[Backoff] = Backoff(1, 60)
    after_error: ClassVar[Backoff] = Backoff(5, 320)
    after_rate_limit: ClassVar[Backoff] = Backoff(60, 960)

    former_url: URL | None = None  # what the source's name stood for in an earlier release

    def __init__(self, url: URL, token: SecretStr | None = None) -> None:
        self.url, self._token = url, token.get_secret_value().strip() if token else ""
        if not (self._token.isascii() and self._token.isprintable()):
            raise HatesiftError(f"{self.token_setting} holds a character that no token has.")
        # Sent per request: aiohttp then drops the header when a redirect leaves the origin.
        self._headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}

    @abstractmethod
    def frames(self, session: ClientSession, position: int | None, stall: float) -> Frames:
        """Connects, and resumes at `position` where there is one."""

    @abstractmethod
    def heed(self, record: Fields) -> None:
        """Logs a notice, or raises if it ends the connection."""

    def position(self, record: Fields, item: Input | None) -> int | None:
        """Where a new connection would go on after this record. None if the service cannot resume."""
        return None

    def identity(self, position: int, item: Input) -> object:
        """Equal for an event and its replay."""
        # A feed's saved cursor holds hashes of these, so they must stay as they are.
        if isinstance(item, DeadLetter):
            return item.raw
        if isinstance(item, Post):
            return item.id, item.text, item.author
        return item.id, item.author, "delete"

    def ask_for_less(self, refusal: RefusedError) -> bool:
        """Whether the next request will do without what was refused."""
        return False

    def advice(self, refusal: RefusedError) -> str:
        if refusal.status not in (401, 403) or self.token_setting is None:
            return "Check the address."
        if self._token and refusal.tokenless:
            return f"The token is not sent on after a redirect. If you trust {refusal.tokenless}, give its address."
        return f"Check {self.token_setting}."

    def quote(self, said: str | Exception) -> str:
        """The server's words, fit for a terminal."""
        words = str(said).replace(self._token, "[token]") if self._token else str(said)
        return "".join(filter(str.isprintable, " ".join(words.split())))[:300]


class Jetstream(Service):
    name = "jetstream"
    stall_seconds = 30  # pings do not count: a server may keep them up after its events have stopped
    _LOOK_BACK_HOURS = 36

    def __init__(self, url: URL, former_url: URL | None = None) -> None:
        super().__init__(url)
        self.former_url = former_url
        self._too_old = 0  # refusals in a row
        self._cursor: int | str | None = None

    def frames(self, session: ClientSession, position: int | None, stall: float) -> Frames:
        key = "collections" if self.url.name == bluesky.V2_METHOD else "wantedCollections"
        url = self.url if key in self.url.query else self.url.extend_query({key: bluesky.POSTS})
        if "maxMessageSizeBytes" not in url.query:  # a larger one would end every connection that resumes before it
            url = url.extend_query(maxMessageSizeBytes=wire.MAX_MESSAGE_BYTES - 1)
        # A time before all that the server keeps is moved up to its oldest event, where a sequence number is refused.
        self._cursor = (position or url.query.get("cursor"), _FIRST_TIME_CURSOR, None)[self._too_old]
        if position and _FIRST_TIME_CURSOR < position < (time.time() - self._LOOK_BACK_HOURS * 3600) * 1e6:
            log.warning("jetstream: the resume point is over %d hours old. Posts may be missed.", self._LOOK_BACK_HOURS)
        url = url.update_query(cursor=self._cursor) if self._cursor else url.without_query_params("cursor")
        return wire.messages(session, url, {}, stall, pings=False)

    def heed(self, record: Fields) -> None:
        if record.get("$type") == "error":
            raise DroppedError(_words(record.get("error")))
        if (notice := native.part(record, "payload")).get("$type") == f"{bluesky.V2_METHOD}#info":
            log.warning("jetstream: %s", self.quote(f"{_words(notice.get('name'))}: {_words(notice.get('message'))}"))

    def position(self, record: Fields, item: Input | None) -> int | None:
        position = record.get("time_us") or native.part(record, "payload").get("seq")
        if type(position) is not int or not 0 < position < 2**63:
            return None
        self._too_old = 0
        return position

    def identity(self, position: int, item: Input) -> object:
        return position, super().identity(position, item)  # an edit may bring back an earlier text

    def ask_for_less(self, refusal: RefusedError) -> bool:
        if not (self._cursor and refusal.status == 400 and "CursorTooOld" in refusal.detail):
            return False
        log.warning("jetstream: the resume point is too old. Posts that the server no longer keeps are missed.")
        self._too_old += 1
        return True


class X(Service):
    name = "x"
    token_setting = "HATESIFT_X_TOKEN"
    stall_seconds = 30  # a keep-alive is due every 20
    after_drop = Backoff(0.25, 16, doubles=False)
    _MOST_MINUTES = 5
    _DISORDER_SECONDS = 15
    _WANTED: ClassVar = {
        "tweet.fields": "created_at,lang,author_id,note_tweet,referenced_tweets",
        "expansions": "author_id,referenced_tweets.id",
        "user.fields": "public_metrics",
    }
    _ADVICE: ClassVar = {
        402: "The developer account has no credits left. Add some in X's developer console.",
        409: "The filtered stream has no rules. Add one with POST /2/tweets/search/stream/rules.",
    }

    def __init__(self, url: URL, token: SecretStr | None) -> None:
        super().__init__(url, token)
        self._may_backfill, self._backfills = True, False

    def frames(self, session: ClientSession, position: int | None, stall: float) -> Frames:
        url = self.url
        if "compliance" not in url.parts:
            for key, wanted in self._WANTED.items():
                names = filter(None, f"{wanted},{url.query.get(key, '')}".split(","))
                url = url.update_query({key: ",".join(dict.fromkeys(names))})
        self._backfills = self._may_backfill and position is not None
        if position is not None and self._backfills:
            minutes = math.ceil((max(time.time() - position, 0) + self._DISORDER_SECONDS) / 60)
            if minutes > self._MOST_MINUTES:
                log.warning("x: the last post is %d minutes old, and X replays only %d.", minutes, self._MOST_MINUTES)
            url = url.update_query(backfill_minutes=min(minutes, self._MOST_MINUTES))
        return wire.lines(session, url, self._headers, stall)

    def heed(self, record: Fields) -> None:
        if not x.is_v2_error(record):
            return
        for error in (record, *native.parts(record.get("errors"))):
            if error.get("connection_issue") == "TooManyConnections":
                raise RefusedError(429, "TooManyConnections")
            title = _words(error.get("title"))
            if "connection_issue" in error or "disconnect_type" in error or "disconnect" in title:
                raise DroppedError(title)
            if title:
                log.warning("x: %s", self.quote(title))

    def position(self, record: Fields, item: Input | None) -> int | None:
        """The post's own time, in seconds: it may have waited in a buffer, or be part of a backfill."""
        if isinstance(item, Post) and item.created_at:
            return int(min(datetime.fromisoformat(item.created_at).timestamp(), time.time()))
        return None if item is None else int(time.time())

    def ask_for_less(self, refusal: RefusedError) -> bool:
        if not (self._backfills and refusal.status in (400, 403)):
            return False
        log.warning("x: backfill was refused, as it is on most plans. Posts sent while disconnected are missed.")
        self._may_backfill = False
        return True

    def advice(self, refusal: RefusedError) -> str:
        return self._ADVICE.get(refusal.status) or super().advice(refusal)


class Mastodon(Service):
    name = "mastodon"
    token_setting = "HATESIFT_MASTODON_TOKEN"
    stall_seconds = 75  # a hashtag may be quiet for hours, so pings and heartbeats count

    async def frames(self, session: ClientSession, position: int | None, stall: float) -> Frames:
        url = await self._stream_address(session, stall)
        is_bare = url.path.rstrip("/").endswith(MASTODON_PATH)
        if url.scheme in ("ws", "wss"):
            url = url.extend_query(stream="public") if is_bare and "stream" not in url.query else url
            frames = wire.messages(session, url, self._headers, stall, pings=True)
        else:
            url = (url / "public").with_query(url.query) if is_bare and "stream" not in url.query else url
            frames = wire.server_sent_events(wire.lines(session, url, self._headers, stall))
        async with aclosing(frames):
            async for frame in frames:
                yield frame

    def heed(self, record: Fields) -> None:
        if mastodon.is_error(record):
            raise RefusedError(record["status"] if type(record["status"]) is int else 500, _words(record["error"]))

    async def _stream_address(self, session: ClientSession, seconds: float) -> URL:
        instance = Instance(session, self.url, self._headers, seconds)
        url = self.url
        if MASTODON_PATH in url.path:
            with suppress(RefusedError):  # a proxy in front of the stream need not pass anything else on
                await instance.describe()
        else:
            await instance.describe()
            url = instance.streaming_origin().with_path(MASTODON_PATH).with_query(url.query)
        named_in_path = url.path.partition(MASTODON_PATH)[2].strip("/").replace("/", ":")
        await instance.check_open(url.query.get("stream") or named_in_path or "public", url.query.get("tag", ""))
        return url


def _words(value: object) -> str:
    """A notice's field may hold anything, and spelling out a deeply nested value would raise."""
    return value if isinstance(value, str) else ""
