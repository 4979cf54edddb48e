"""Mastodon: its statuses, the frames of its streaming API, and how to follow them."""

from contextlib import aclosing, suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace
from yarl import URL

from hatesift_files.errors import HatesiftError
from hatesift_files.records import decode_object
from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.settings.sources import SourceSettings
from hatesift_stream.sources.endpoint import Endpoint, Frames, Platform, is_websocket, parse_address, words
from hatesift_stream.sources.markup import visible_text
from hatesift_stream.sources.mastodon_server import MastodonServer
from hatesift_stream.sources.refusals import RefusedError
from hatesift_stream.sources.values import (
    Fields,
    body,
    card_texts,
    count,
    detail,
    joined,
    link,
    moment,
    part,
    parts,
    required,
)

if TYPE_CHECKING:
    from hatesift_stream.sources.wire import Wire

SOURCE = "mastodon"
_STREAMING_PATH = "/api/v1/streaming"


def recognises(record: Fields) -> bool:
    return is_frame(record) or is_status(record)


def read(record: Fields) -> Post | Deletion | None:
    return read_frame(record) if is_frame(record) else read_status(record)


def is_frame(record: Fields) -> bool:
    match record:
        case {"event": str(), "stream": list()} | {"event": "update" | "status.update" | "delete", "payload": str()}:
            return True
    return is_error(record)


def is_error(record: Fields) -> bool:
    return record.keys() == {"error", "status"}


def is_status(record: Fields) -> bool:
    return "content" in record and "acct" in part(record, "account")


def read_frame(frame: Fields) -> Post | Deletion | None:
    event = frame.get("event")
    payload = frame.get("payload")
    if event == "delete":
        return Deletion(id=required(payload, "payload"), source=SOURCE)
    if event not in ("update", "status.update"):
        return None
    return read_status(decode_object(payload.encode()) if isinstance(payload, str) else part(payload))


def read_status(status: Fields) -> Post:
    post_id = required(status.get("id"), "id")
    account = part(status, "account")
    original = part(status, "reblog")
    written = original or status
    pieces = [
        written.get("spoiler_text"),
        visible_text(body(written.get("content")), has_quote=bool(written.get("quote"))),
        *[option.get("title") for option in parts(part(written, "poll").get("options"))],
        *[media.get("description") for media in parts(written.get("media_attachments"))],
        *card_texts(part(written, "card")),
    ]
    return Post(
        id=post_id,
        text=joined(pieces),
        author=detail(account.get("id")),
        created_at=moment(status.get("created_at")),
        lang=detail(written.get("language")),
        followers=count(account.get("followers_count")),
        following=count(account.get("following_count")),
        url=link(status.get("url")) or link(written.get("url")) or link(status.get("uri")),
        reply_to=detail(status.get("in_reply_to_id")),
        source=SOURCE,
        original=detail(original.get("id")),
    )


def on_instance(item: Post | Deletion | None, instance: str) -> Post | Deletion | None:
    """Names the server of a status that has none. One from a file is left out, since that may be any server's."""
    if isinstance(item, Post) and item.source == SOURCE and not item.instance and not item.from_file:
        return replace(item, instance=instance)
    return item


def find_endpoint(source: str, settings: SourceSettings) -> Endpoint | None:
    kind, _, instance = source.partition(":")
    if kind == "mastodon":
        if not instance.strip("/"):
            raise HatesiftError("Name the instance, as in mastodon:social.example.")
        url = parse_address(instance) or parse_address(f"https://{instance.lstrip('/')}")
    else:
        url = parse_address(source)
    if url and (kind == "mastodon" or _STREAMING_PATH in url.path):
        return MastodonStream(url, settings.mastodon_token)
    return None


class MastodonStream(Endpoint):
    name = "mastodon"
    token_setting = "HATESIFT_MASTODON_TOKEN"
    stall_seconds = 75  # a hashtag may be quiet for hours, so pings and heartbeats count

    async def frames(self, wire: "Wire", position: int | None) -> Frames:
        url = await self._stream_address(wire)
        names_no_stream = url.path.rstrip("/").endswith(_STREAMING_PATH) and "stream" not in url.query
        if is_websocket(url):
            url = url.extend_query(stream="public") if names_no_stream else url
            frames = wire.messages(url, self._headers, pings=True)
        else:
            url = (url / "public").with_query(url.query) if names_no_stream else url
            frames = wire.server_sent_events(url, self._headers)
        async with aclosing(frames):
            async for frame in frames:
                yield frame

    def heed(self, record: Fields) -> None:
        if is_error(record):
            raise RefusedError(record["status"] if type(record["status"]) is int else 500, words(record["error"]))

    def completed(self, post: Post) -> Post:
        return replace(post, instance=self.url.host)

    async def _stream_address(self, wire: "Wire") -> URL:
        server = MastodonServer(wire, self.url, self._headers)
        url = self.url
        if _STREAMING_PATH in url.path:
            with suppress(RefusedError):  # a proxy in front of the stream need not pass anything else on
                await server.describe()
        else:
            await server.describe()
            url = server.streaming_origin().with_path(_STREAMING_PATH).with_query(url.query)
        named_in_path = url.path.partition(_STREAMING_PATH)[2].strip("/").replace("/", ":")
        await server.check_open(url.query.get("stream") or named_in_path or "public", url.query.get("tag", ""))
        return url


PLATFORM = Platform(source=SOURCE, recognises=recognises, read=read, find_endpoint=find_endpoint, paths=_STREAMING_PATH)
