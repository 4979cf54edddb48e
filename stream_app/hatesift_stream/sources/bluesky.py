"""Bluesky: the events of its Jetstream, in both wire formats, and how to follow them."""

import logging
import time
from typing import TYPE_CHECKING

from yarl import URL

from hatesift_files.errors import HatesiftError
from hatesift_stream.events.posts import Deletion, Input, Post
from hatesift_stream.settings.sources import SourceSettings
from hatesift_stream.sources.endpoint import Endpoint, Frames, Platform, is_websocket, parse_address, words
from hatesift_stream.sources.refusals import DroppedError, RefusedError
from hatesift_stream.sources.values import Fields, body, card_texts, detail, joined, link, moment, part, parts, required

if TYPE_CHECKING:
    from hatesift_stream.sources.wire import Wire

SOURCE = "bluesky"
POSTS = "app.bsky.feed.post"
V2_METHOD = "network.bsky.jetstream.subscribeEvents"
ADDRESS = f"wss://jetstream.us-east.bsky.network/xrpc/{V2_METHOD}"

# The cursors that were saved for this address are times, which the current service takes too.
_LEGACY_ADDRESS = URL("wss://jetstream1.us-east.bsky.network/subscribe")
_FIRST_TIME_CURSOR = 10**15  # Jetstream takes a smaller cursor for a sequence number
_LOOK_BACK_HOURS = 36

log = logging.getLogger(__name__)


def is_event(record: Fields) -> bool:
    match record:
        case {"did": str(), "time_us": _, "kind": str()} | {"$type": "error"}:
            return True
        case {"$type": str(), "payload": {"$type": str(kind)}}:
            return kind.startswith(V2_METHOD)
    return False


def read(record: Fields) -> Post | Deletion | None:
    if "kind" in record:
        event = record
        commit = part(record, "commit")
        kind = record["kind"]
    else:
        event = part(record, "payload")
        commit = event  # version 2 has the commit's fields in the event itself
        kind = (detail(event.get("$type")) or "").removeprefix(f"{V2_METHOD}#")
    if kind == "commit" and commit.get("collection") == POSTS:
        return _commit(required(event.get("did"), "did"), commit)
    # A takedown or a deactivation can be undone, so neither erases anything.
    if kind == "account" and (part(event, "account") or event).get("status") == "deleted":
        return Deletion(id=None, author=required(event.get("did"), "did"), source=SOURCE)
    return None


def _commit(did: str, commit: Fields) -> Post | Deletion | None:
    key = required(commit.get("rkey"), "rkey")
    operation = commit.get("operation")
    post_id = required(f"at://{did}/{POSTS}/{key}", "id")
    if operation == "delete":
        return Deletion(id=post_id, author=did, source=SOURCE)
    if operation not in ("create", "update"):
        return None
    post = part(commit, "record")
    languages = post.get("langs")
    media = part(post, "embed", "media") or part(post, "embed")
    described = [media, *parts(media.get("images")), *parts(media.get("items"))]
    alt_texts = [entry.get("alt") for entry in described]
    return Post(
        id=post_id,
        text=joined([body(post.get("text")), *alt_texts, *card_texts(part(media, "external"))]),
        author=did,
        created_at=moment(post.get("createdAt")),
        lang=detail(languages[0]) if languages and isinstance(languages, list) else None,
        url=link(f"https://bsky.app/profile/{did}/post/{key}"),
        reply_to=detail(part(post, "reply", "parent").get("uri")),
        source=SOURCE,
        cid=detail(commit.get("cid")),
    )


def find_endpoint(source: str, settings: SourceSettings) -> Endpoint | None:
    if source == "jetstream":
        return Jetstream(URL(ADDRESS), former_url=_LEGACY_ADDRESS)
    url = parse_address(source)
    if url is None or not is_websocket(url):
        return None
    path = url.path.rstrip("/")
    if not path.endswith(("/subscribe", f"/xrpc/{V2_METHOD}")):
        return None
    if url.query.get("compress") == "true" or "zstdDictionary" in url.query:
        raise HatesiftError("Jetstream's zstd frames cannot be read. Leave out compress and zstdDictionary.")
    return Jetstream(url.with_path(path, keep_query=True))


class Jetstream(Endpoint):
    name = "jetstream"
    stall_seconds = 30  # pings do not count: a server may keep them up after its events have stopped

    def __init__(self, url: URL, former_url: URL | None = None) -> None:
        super().__init__(url)
        self.former_url = former_url
        self._too_old = 0  # refusals in a row
        self._cursor: int | str | None = None

    def frames(self, wire: "Wire", position: int | None) -> Frames:
        url = self.url
        key = "collections" if url.name == V2_METHOD else "wantedCollections"
        if key not in url.query:
            url = url.extend_query({key: POSTS})
        # An event that is too large would end every connection that resumes before it.
        if "maxMessageSizeBytes" not in url.query:
            url = url.extend_query(maxMessageSizeBytes=wire.MAX_MESSAGE_BYTES - 1)
        oldest_kept = (time.time() - _LOOK_BACK_HOURS * 3600) * 1e6
        if position and _FIRST_TIME_CURSOR < position < oldest_kept:
            log.warning("jetstream: the resume point is over %d hours old. Posts may be missed.", _LOOK_BACK_HOURS)
        self._cursor = self._next_cursor(position)
        url = url.update_query(cursor=self._cursor) if self._cursor else url.without_query_params("cursor")
        return wire.messages(url, {}, pings=False)

    def _next_cursor(self, position: int | None) -> int | str | None:
        if self._too_old == 0:
            return position or self.url.query.get("cursor")
        # A sequence number that is too old is refused, but an early time is moved up to the server's oldest event.
        return _FIRST_TIME_CURSOR if self._too_old == 1 else None

    def heed(self, record: Fields) -> None:
        if record.get("$type") == "error":
            raise DroppedError(words(record.get("error")))
        notice = part(record, "payload")
        if notice.get("$type") == f"{V2_METHOD}#info":
            log.warning("jetstream: %s", self.quote(f"{words(notice.get('name'))}: {words(notice.get('message'))}"))

    def position(self, record: Fields, item: Input | None) -> int | None:
        position = record.get("time_us") or part(record, "payload").get("seq")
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


PLATFORM = Platform(
    source=SOURCE,
    recognises=is_event,
    read=read,
    find_endpoint=find_endpoint,
    paths=f"/subscribe or /xrpc/{V2_METHOD} (ws, wss)",
)
