"""What a record can be. Whatever is neither a post nor a deletion becomes a dead letter that says why."""

from typing import Any

from msgspec import Struct


class UserReport(Struct, frozen=True):
    """A user's complaint about a post."""

    reporter: str
    reason: str | None = None


class Post(Struct, frozen=True, gc=False):
    id: str
    text: str
    author: str | None = None
    created_at: str | None = None
    lang: str | None = None
    followers: int | None = None
    following: int | None = None
    url: str | None = None
    reply_to: str | None = None
    source: str = "plain"
    incomplete: bool = False  # the feed cut the text and sent no full copy
    extra: dict[str, Any] | None = None  # the values of the `pass_through` paths
    original: str | None = None  # the post that a retweet or boost copies
    replaces: tuple[str, ...] = ()  # the earlier ids of an edit on X
    from_file: bool = False  # its record's time is only that of the reading
    community: str | None = None  # the forum, room or channel that it was posted in
    cid: str | None = None  # on Bluesky, the hash that names this version of the post
    instance: str | None = None  # on Mastodon, the followed server, on which alone the ids are valid
    report: UserReport | None = None  # set when the record is a complaint about the post, and not the post's arrival


# The fields of a post that users write themselves. The others come from a platform's payload or from the reading.
PLAIN_FIELDS = ("id", "text", "author", "community", "created_at", "lang", "followers", "following", "url", "reply_to")


class Deletion(Struct, frozen=True):
    """Without an id, the author's whole account is gone."""

    id: str | None
    author: str | None = None
    source: str = "plain"


class DeadLetter(Struct, frozen=True):
    reason: str
    place: dict[str, str | int]
    raw: bytes


Input = Post | Deletion | DeadLetter
