"""Events of Bluesky's Jetstream, in both of its wire formats."""

from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.sources.native import body, detail, link, part, parts, required, text, time
from hatesift_stream.sources.plain import Fields

SOURCE = "bluesky"
POSTS = "app.bsky.feed.post"
V2_METHOD = "network.bsky.jetstream.subscribeEvents"


def is_event(record: Fields) -> bool:
    match record:
        case {"did": str(), "time_us": _, "kind": str()} | {"$type": "error"}:
            return True
        case {"$type": str(), "payload": {"$type": str(kind)}}:
            return kind.startswith(V2_METHOD)
    return False


def read(record: Fields) -> Post | Deletion | None:
    if "kind" in record:
        event, kind, commit = record, record["kind"], part(record, "commit")
    else:
        event = commit = part(record, "payload")
        kind = (detail(event.get("$type")) or "").removeprefix(f"{V2_METHOD}#")
    if kind == "commit" and commit.get("collection") == POSTS:
        return _commit(required(event.get("did"), "did"), commit)
    # A takedown or a deactivation can be undone, so neither erases anything.
    if kind == "account" and (part(event, "account") or event).get("status") == "deleted":
        return Deletion(id=None, author=required(event.get("did"), "did"), source=SOURCE)
    return None


def _commit(did: str, commit: Fields) -> Post | Deletion | None:
    key, operation = required(commit.get("rkey"), "rkey"), commit.get("operation")
    post_id = required(f"at://{did}/{POSTS}/{key}", "id")
    if operation == "delete":
        return Deletion(id=post_id, author=did, source=SOURCE)
    if operation not in ("create", "update"):
        return None
    post = part(commit, "record")
    media, languages = part(post, "embed", "media") or part(post, "embed"), post.get("langs")
    described = [media, *parts(media.get("images")), *parts(media.get("items"))]
    return Post(
        id=post_id,
        text=text([body(post.get("text")), *[entry.get("alt") for entry in described]]),
        author=did,
        created_at=time(post.get("createdAt")),
        lang=detail(languages[0]) if languages and isinstance(languages, list) else None,
        url=link(f"https://bsky.app/profile/{did}/post/{key}"),
        reply_to=detail(part(post, "reply", "parent").get("uri")),
        source=SOURCE,
        cid=detail(commit.get("cid")),
    )
