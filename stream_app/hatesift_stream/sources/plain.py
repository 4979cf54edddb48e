"""The plain form: a flat object with a `text`, or with the `op` of a deletion."""

import logging
from functools import cache

from msgspec.structs import replace

from hatesift_files.records import BadRecordError
from hatesift_models.scorer import MAX_TEXT_CHARACTERS
from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.events.times import read_time
from hatesift_stream.sources.values import MAX_FIELD_CHARACTERS, Fields, bad_text, count, name

Place = tuple[str | int, ...]  # where a record lies, which stands in for a missing id

MARK = "$hatesift"  # a record that has it was read once already, so no mapping applies to it again

# Sites put these in the place of an author. They are not one person, who could then be reported for repeats.
_PLACEHOLDERS = ("[deleted]", "[removed]", "[unknown]", "<deleted>", "deleted user", "deleted account", "anonymous")
_NOBODY = frozenset(spell(word) for word in _PLACEHOLDERS for spell in (str.lower, str.capitalize, str.title))
# The names that exported files have for two of the fields, the most telling first.
_OTHER_NAMES = {
    "author": ("author_id", "authorid", "authorchannelid", "from_id", "sender_id", "user_id", "attributedto", "user"),
    "created_at": ("created_utc", "createdat", "date_unixtime", "timestamp", "published", "publishedat", "date"),
}
_ALL_OTHER_NAMES = frozenset(other for others in _OTHER_NAMES.values() for other in others)

log = logging.getLogger(__name__)


def read(fields: Fields, place: Place) -> Post | Deletion:
    """Every post comes this way. So a usual value passes one inline check, and only the others cost a call."""
    post_id = fields.get("id")
    if type(post_id) is not str or not 0 < len(post_id) <= MAX_FIELD_CHARACTERS:
        post_id = name(post_id, "id")
    author = fields.get("author")
    if type(author) is not str or not 0 < len(author) <= MAX_FIELD_CHARACTERS:
        author = _optional(author, "author")
    if "op" in fields and deletes(fields["op"]):
        return _deletion(fields, post_id, author)

    text = fields.get("text")
    if type(text) is not str or len(text) > MAX_TEXT_CHARACTERS:
        raise bad_text(text) if "text" in fields else BadRecordError("there is no text field")
    lang = fields.get("lang")
    if lang is not None and (type(lang) is not str or not 0 < len(lang) <= MAX_FIELD_CHARACTERS):
        lang = None
    return Post(
        id=post_id or ":".join(map(str, place)),
        text=text,
        author=None if author in _NOBODY else author,
        community=_optional(fields["community"], "community") if "community" in fields else None,
        created_at=_time(fields["created_at"]) if "created_at" in fields else None,
        lang=lang,
        followers=count(fields["followers"]) if "followers" in fields else None,
        following=count(fields["following"]) if "following" in fields else None,
        url=_optional(fields["url"], "url") if "url" in fields else None,
        reply_to=_optional(fields["reply_to"], "reply_to") if "reply_to" in fields else None,
    )


def deletes(op: object) -> bool:
    return isinstance(op, str) and op.strip().lower() in ("delete", "deleted")


def with_other_names(post: Post, fields: Fields) -> Post:
    """A post from a file, with the author and the time that its row has under another name."""
    if _ALL_OTHER_NAMES.isdisjoint(fields):
        return post
    found = {
        field: next((fields[other] for other in others if other in fields), None)
        for field, others in _OTHER_NAMES.items()
        if field not in fields
    }
    author = post.author or _optional(found.get("author"), "author")
    created_at = post.created_at or _time(found.get("created_at"))
    return replace(post, author=None if author in _NOBODY else author, created_at=created_at)


@cache
def warn_once(cause: str) -> None:
    log.warning("A post is scored without one of its fields, because %s. This is said only once.", cause)


def _deletion(fields: Fields, post_id: str | None, author: str | None) -> Deletion:
    # An account is erased for good, so a deletion whose id merely went astray must not pass for one.
    if post_id is None and (author is None or fields.keys() - {"op", "author", MARK}):
        raise BadRecordError("a deletion needs an id, or an author and no other field")
    return Deletion(id=post_id, author=author)


def _optional(value: object, field: str) -> str | None:
    try:
        return name(value, field)
    except BadRecordError as error:
        warn_once(str(error))
        return None


def _time(value: object) -> str | None:
    if value is None or value == "":
        return None
    try:
        return read_time(value)
    except BadRecordError as error:
        warn_once(str(error))
        return None
