"""What a platform's module provides: a `Platform` that reads its payloads, and an `Endpoint` that follows it."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from pydantic import SecretStr
from yarl import URL

from hatesift_files.errors import HatesiftError
from hatesift_stream.events.posts import DeadLetter, Deletion, Input, Post
from hatesift_stream.settings.sources import SourceSettings
from hatesift_stream.sources.refusals import RefusedError
from hatesift_stream.sources.values import Fields

if TYPE_CHECKING:
    from hatesift_stream.sources.wire import Wire  # it imports aiohttp, which reading a file does not need

Frames = AsyncGenerator[bytes, None]

_URL = re.compile(r"(?:wss?|https?)://", re.IGNORECASE)


@dataclass(frozen=True)
class Platform:
    source: str  # its name in events
    recognises: Callable[[Fields], bool]
    read: Callable[[Fields], Post | Deletion | None]
    find_endpoint: Callable[[str, SourceSettings], "Endpoint | None"]  # from a source as the user writes it
    paths: str  # those of its live feeds, for the message about an unknown address
    has_text_field: bool = False  # whether a payload may have a `text` at its top, as a plain post does


class Backoff(NamedTuple):
    first: float
    longest: float
    doubles: bool = True

    def seconds(self, failures: int) -> float:
        factor = 2 ** min(failures - 1, 30) if self.doubles else failures
        return float(min(self.first * factor, self.longest))


class Endpoint(ABC):
    """One live feed's address: how it is asked, where it resumes, and what its notices mean."""

    name: ClassVar[str]
    token_setting: ClassVar[str | None] = None
    stall_seconds: ClassVar[float]
    after_drop: ClassVar[Backoff] = Backoff(1, 60)
    after_error: ClassVar[Backoff] = Backoff(5, 320)
    after_rate_limit: ClassVar[Backoff] = Backoff(60, 960)

    former_url: URL | None = None  # what the source's name stood for in an earlier release

    def __init__(self, url: URL, token: SecretStr | None = None) -> None:
        self.url = url
        self._token = token.get_secret_value().strip() if token else ""
        if not (self._token.isascii() and self._token.isprintable()):
            raise HatesiftError(f"{self.token_setting} holds a character that no token has.")
        # The header goes with each request, since aiohttp then drops it when a redirect leaves the origin.
        self._headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}

    @abstractmethod
    def frames(self, wire: "Wire", position: int | None) -> Frames:
        """Connects, and resumes at `position` where there is one."""

    @abstractmethod
    def heed(self, record: Fields) -> None:
        """Logs a notice, or raises if it ends the connection."""

    def position(self, record: Fields, item: Input | None) -> int | None:
        """Where a new connection would go on after this record. None if the feed cannot resume."""
        return None

    def identity(self, position: int, item: Input) -> object:
        """Equal for an event and its replay. A saved cursor holds hashes of these, so they must stay as they are."""
        if isinstance(item, DeadLetter):
            return item.raw
        if isinstance(item, Post):
            return item.id, item.text, item.author
        return item.id, item.author, "delete"

    def completed(self, post: Post) -> Post:
        """The post with whatever only the connection knows about it."""
        return post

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
        text = str(said).replace(self._token, "[token]") if self._token else str(said)
        return "".join(filter(str.isprintable, " ".join(text.split())))[:300]


def parse_address(address: str) -> URL | None:
    """None for anything but a URL. No message quotes the address, which may hold a secret."""
    if not _URL.match(address):
        return None
    try:
        url = URL(address)
        if not url.host:
            raise ValueError
    except ValueError:
        raise HatesiftError("The feed's address has no valid host and port.") from None
    if url.user or url.password or "access_token" in url.query:
        raise HatesiftError("Keep secrets out of the address: set HATESIFT_X_TOKEN or HATESIFT_MASTODON_TOKEN.")
    return url


def is_websocket(url: URL) -> bool:
    return url.scheme in ("ws", "wss")


def words(value: object) -> str:
    """A notice's field may hold anything, and spelling out a deeply nested value would raise."""
    return value if isinstance(value, str) else ""
