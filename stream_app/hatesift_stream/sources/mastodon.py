"""Frames of Mastodon's streaming API, and statuses on their own."""

from hatesift_files.records import decode_object
from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.sources.markup import visible_text
from hatesift_stream.sources.native import body, detail, link, part, parts, required, text, time
from hatesift_stream.sources.plain import Fields, count

SOURCE = "mastodon"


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
    event, payload = frame.get("event"), frame.get("payload")
    if event == "delete":
        return Deletion(id=required(payload, "payload"), source=SOURCE)
    if event not in ("update", "status.update"):
        return None
    return read_status(decode_object(payload.encode()) if isinstance(payload, str) else part(payload))


def read_status(status: Fields) -> Post:
    post_id, account, original = required(status.get("id"), "id"), part(status, "account"), part(status, "reblog")
    written = original or status
    pieces = [
        written.get("spoiler_text"),
        visible_text(body(written.get("content")), has_quote=bool(written.get("quote"))),
        *[option.get("title") for option in parts(part(written, "poll").get("options"))],
        *[media.get("description") for media in parts(written.get("media_attachments"))],
    ]
    return Post(
        id=post_id,
        text=text(pieces),
        author=detail(account.get("id")),
        created_at=time(status.get("created_at")),
        lang=detail(written.get("language")),
        followers=count(account.get("followers_count")),
        following=count(account.get("following_count")),
        url=link(status.get("url")) or link(written.get("url")) or link(status.get("uri")),
        reply_to=detail(status.get("in_reply_to_id")),
        source=SOURCE,
        original=detail(original.get("id")),
    )
