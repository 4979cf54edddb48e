"""Payloads of X's API, versions 1.1 and 2."""

import re
from typing import Any

from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.sources.native import body, detail, link, part, parts, required, text, time
from hatesift_stream.sources.plain import MAX_REPLACED, Fields, count

SOURCE = "x"
_V1_NOTICES = {"delete", "limit", "scrub_geo", "status_withheld", "user_withheld", "disconnect", "warning"}
_V1_TIME = re.compile(r"\w{3} (\w{3}) (\d\d) (\d\d:\d\d:\d\d) \+0000 (\d{4})")
_MONTHS = {month: n for n, month in enumerate("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(), 1)}
_NO_LANGUAGE = {"und", "zxx", "qme", "qam", "qht", "qct", "qst"}


def is_v1_post(record: Fields) -> bool:
    """The one native shape with a `text` at the top, so it takes two more marks to tell it from a plain post."""
    return "id_str" in record and "id_str" in part(record, "user") and "author" not in record


def is_v1_notice(record: Fields) -> bool:
    return len(record) == 1 and all(key in _V1_NOTICES and isinstance(record[key], dict) for key in record)


def is_v2(record: Fields) -> bool:
    data = part(record, "data")
    return (
        ("id" in data and "text" in data)
        or (len(data) == 1 and all("event_at" in part(event) for event in data.values()))
        or is_v2_error(record)
    )


def is_v2_error(record: Fields) -> bool:
    return "data" not in record and (
        "connection_issue" in record or any("title" in error for error in parts(record.get("errors")))
    )


def read_v1_post(tweet: Fields) -> Post:
    post_id, user, original = required(tweet["id_str"], "id_str"), tweet["user"], part(tweet, "retweeted_status")
    written = original or tweet
    whole = part(written, "extended_tweet").get("full_text") or written.get("full_text")
    return Post(
        id=post_id,
        text=_text(written.get("text") if whole is None else whole),
        author=detail(user["id_str"]),
        created_at=_v1_time(tweet.get("created_at")),
        lang=_language(written.get("lang")),
        followers=count(user.get("followers_count")),
        following=count(user.get("friends_count")),
        url=_link(post_id),
        reply_to=detail(tweet.get("in_reply_to_status_id_str")),
        source=SOURCE,
        incomplete=whole is None and written.get("truncated") is True,
        original=detail(original.get("id_str")),
        replaces=_earlier(part(tweet, "edit_history").get("edit_tweet_ids"), post_id),
    )


def read_v1_notice(record: Fields) -> Deletion | None:
    if not (status := part(record, "delete", "status")):
        return None
    return Deletion(
        id=required(status.get("id_str"), "id_str"), author=detail(status.get("user_id_str")), source=SOURCE
    )


def read_v2(record: Fields) -> Post | Deletion | None:
    data = part(record, "data")
    if "text" in data and "id" in data:
        return _v2_post(data, part(record, "includes"))
    if "delete" in data:
        tweet = part(_spelled(data["delete"], "{}"))
        return Deletion(id=required(tweet.get("id"), "id"), author=detail(tweet.get("author_id")), source=SOURCE)
    if "user_delete" in data:
        return Deletion(id=None, author=required(part(data, "user_delete", "user").get("id"), "id"), source=SOURCE)
    return None


def _v2_post(tweet: Fields, includes: Fields) -> Post:
    post_id, author = required(tweet["id"], "id"), detail(tweet.get("author_id"))
    references = {detail(r.get("type")): detail(r.get("id")) for r in parts(_spelled(tweet, "referenced_{}s"))}
    original = _included(_spelled(includes, "{}s"), references.get("retweeted"))
    written = original if "text" in original else tweet
    counts = part(_included(includes.get("users"), author), "public_metrics")
    return Post(
        id=post_id,
        text=_text(part(_spelled(written, "note_{}")).get("text") or written["text"]),
        author=author,
        created_at=time(tweet.get("created_at")),
        lang=_language(written.get("lang") or tweet.get("lang")),
        followers=count(counts.get("followers_count")),
        following=count(counts.get("following_count")),
        url=_link(post_id),
        reply_to=references.get("replied_to"),
        source=SOURCE,
        incomplete="retweeted" in references and written is tweet,
        original=references.get("retweeted"),
        replaces=_earlier(_spelled(tweet, "edit_history_{}_ids"), post_id),
    )


def _spelled(fields: Fields, pattern: str) -> Any:
    """X's guides say `tweet` where its OpenAPI document says `post`."""
    return fields.get(pattern.format("tweet")) or fields.get(pattern.format("post"))


def _included(entries: object, wanted: str | None) -> Fields:
    return next((entry for entry in parts(entries) if entry.get("id") == wanted), {}) if wanted else {}


def _earlier(history: object, post_id: str) -> tuple[str, ...]:
    """The history runs oldest first. That of an old version lists the later ones too."""
    ids = list(filter(None, map(detail, history))) if isinstance(history, list) else []
    return tuple(ids[: ids.index(post_id)][-MAX_REPLACED:]) if post_id in ids else ()


def _text(value: object) -> str:
    return text([body(value).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")])


def _language(value: object) -> str | None:
    return None if (tag := detail(value)) in _NO_LANGUAGE else tag


def _link(post_id: str) -> str | None:
    return link(f"https://x.com/i/web/status/{post_id}")


def _v1_time(value: object) -> str | None:
    """Respelled as ISO 8601, which is read a hundred times faster."""
    if isinstance(value, str) and (found := _V1_TIME.fullmatch(value)):
        month, day, clock, year = found.groups()
        value = f"{year}-{_MONTHS.get(month, 0):02}-{day}T{clock}Z"
    return time(value)
