"""X: the payloads of its API, versions 1.1 and 2, and how to follow its streams."""

import logging
import math
import re
import time
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import SecretStr
from yarl import URL

from hatesift_files.errors import HatesiftError
from hatesift_stream.events.posts import Deletion, Input, Post
from hatesift_stream.settings.sources import SourceSettings
from hatesift_stream.sources.endpoint import Backoff, Endpoint, Frames, Platform, is_websocket, parse_address, words
from hatesift_stream.sources.refusals import DroppedError, RefusedError
from hatesift_stream.sources.values import (
    MAX_REPLACED,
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

SOURCE = "x"
ADDRESS = "https://api.x.com/2/tweets/search/stream"

_STREAM_PATH = re.compile(r"/2/(?:tweets|users)/\w+/stream$")
_V1_NOTICES = {"delete", "limit", "scrub_geo", "status_withheld", "user_withheld", "disconnect", "warning"}
_V1_TIME = re.compile(r"\w{3} (\w{3}) (\d\d) (\d\d:\d\d:\d\d) \+0000 (\d{4})")
_MONTHS = {month: n for n, month in enumerate("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(), 1)}
_NO_LANGUAGE = {"und", "zxx", "qme", "qam", "qht", "qct", "qst"}

log = logging.getLogger(__name__)


def recognises(record: Fields) -> bool:
    if "id_str" in record and is_v1_post(record):
        return True
    return type(record.get("text")) is not str and (is_v2(record) or is_v1_notice(record))


def read(record: Fields) -> Post | Deletion | None:
    if is_v1_post(record):
        return read_v1_post(record)
    return read_v2(record) if is_v2(record) else read_v1_notice(record)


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
    post_id = required(tweet["id_str"], "id_str")
    user = tweet["user"]
    original = part(tweet, "retweeted_status")
    written = original or tweet
    whole = part(written, "extended_tweet").get("full_text") or written.get("full_text")
    media = parts(part(written, "extended_entities").get("media"))
    text = _unescaped(written.get("text") if whole is None else whole)
    pieces = [text, *[each.get("ext_alt_text") for each in media]]
    return Post(
        id=post_id,
        text=joined(pieces),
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
    status = part(record, "delete", "status")
    if not status:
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
    post_id = required(tweet["id"], "id")
    author = detail(tweet.get("author_id"))
    referenced = parts(_spelled(tweet, "referenced_{}s"))
    references = {detail(each.get("type")): detail(each.get("id")) for each in referenced}
    original = _included(_spelled(includes, "{}s"), references.get("retweeted"))
    written = original if "text" in original else tweet
    counts = part(_included(includes.get("users"), author), "public_metrics")
    return Post(
        id=post_id,
        text=_v2_text(written, includes),
        author=author,
        created_at=moment(tweet.get("created_at")),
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


def _v2_text(tweet: Fields, includes: Fields) -> str:
    pieces: list[object] = [_unescaped(part(_spelled(tweet, "note_{}")).get("text") or tweet["text"])]
    keys = part(tweet, "attachments").get("media_keys")
    if isinstance(keys, list):
        own_keys = set(filter(None, map(detail, keys)))
        own_media = [each for each in parts(includes.get("media")) if detail(each.get("media_key")) in own_keys]
        pieces += [each.get("alt_text") for each in own_media]
    for card in parts(part(tweet, "entities").get("urls")):
        pieces += card_texts(card)
    return joined(pieces)


def _spelled(fields: Fields, pattern: str) -> Any:
    """X's guides say `tweet` where its OpenAPI document says `post`."""
    return fields.get(pattern.format("tweet")) or fields.get(pattern.format("post"))


def _included(entries: object, wanted: str | None) -> Fields:
    return next((entry for entry in parts(entries) if entry.get("id") == wanted), {}) if wanted else {}


def _earlier(history: object, post_id: str) -> tuple[str, ...]:
    """The history runs oldest first. That of an old version lists the later ones too."""
    ids = list(filter(None, map(detail, history))) if isinstance(history, list) else []
    return tuple(ids[: ids.index(post_id)][-MAX_REPLACED:]) if post_id in ids else ()


def _unescaped(value: object) -> str:
    return body(value).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _language(value: object) -> str | None:
    tag = detail(value)
    return None if tag in _NO_LANGUAGE else tag


def _link(post_id: str) -> str | None:
    return link(f"https://x.com/i/web/status/{post_id}")


def _v1_time(value: object) -> str | None:
    """Respelled as ISO 8601, which is read a hundred times faster."""
    found = _V1_TIME.fullmatch(value) if isinstance(value, str) else None
    if found:
        month, day, clock, year = found.groups()
        value = f"{year}-{_MONTHS.get(month, 0):02}-{day}T{clock}Z"
    return moment(value)


def find_endpoint(source: str, settings: SourceSettings) -> Endpoint | None:
    if source == "x" and settings.x_token is None:
        raise HatesiftError(f"Set {X.token_setting} to your app's bearer token.")
    url = parse_address(ADDRESS if source == "x" else source)
    if url and not is_websocket(url) and _STREAM_PATH.search(url.path.rstrip("/")):
        return X(url, settings.x_token)
    return None


class X(Endpoint):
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
        self._may_backfill = True
        self._backfills = False  # whether the last request asked for a replay

    def frames(self, wire: "Wire", position: int | None) -> Frames:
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
        return wire.lines(url, self._headers)

    def heed(self, record: Fields) -> None:
        if not is_v2_error(record):
            return
        for error in (record, *parts(record.get("errors"))):
            if error.get("connection_issue") == "TooManyConnections":
                raise RefusedError(429, "TooManyConnections")
            title = words(error.get("title"))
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


PLATFORM = Platform(
    source=SOURCE,
    recognises=recognises,
    read=read,
    find_endpoint=find_endpoint,
    paths="/2/tweets/search/stream (http, https)",
    has_text_field=True,
)
