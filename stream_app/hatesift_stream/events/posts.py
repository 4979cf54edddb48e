"""What a record can be. Whatever is neither a post nor a deletion becomes a dead letter that says why."""

from typing import Any, NamedTuple


class Post(NamedTuple):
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


class Deletion(NamedTuple):
    """Without an id, the author's whole account is gone."""

    id: str | None
    author: str | None = None
    op: str = "delete"
    source: str = "plain"


class DeadLetter(NamedTuple):
    reason: str
    place: dict[str, str | int]
    raw: bytes


Item = Post | Deletion | DeadLetter
