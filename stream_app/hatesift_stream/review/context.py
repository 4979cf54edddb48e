"""What a moderator needs to know beside a post's text."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import Connection, exists, select

from hatesift_stream.db.keys import parent_key
from hatesift_stream.db.schema import handles, moderators, parents, posts, verdicts
from hatesift_stream.events.shapes import Alert
from hatesift_stream.review.erasure import Name
from hatesift_stream.review.reports import Reports, reports_on
from hatesift_stream.review.search import record_of
from hatesift_stream.review.stored import STORED_POSTS, StoredPost, read_posts
from hatesift_stream.review.versions import last_seen

VERSIONS_SHOWN = 5


class Parent(NamedTuple):
    text: str
    author: str | None


class Precedent(NamedTuple):
    """The latest verdict that stands on another post with the same text."""

    label: str
    moderator: str
    at: float
    post_key: str


class Context(NamedTuple):
    post: StoredPost
    parent: Parent | None
    reports: Reports
    earlier_versions: list[StoredPost]  # newest first
    has_unseen_edit: bool
    record: Counter[str]  # of the author's other posts
    precedent: Precedent | None


def context_of(connection: Connection, post: StoredPost, is_blind: bool = False) -> Context:
    """A second review is blind, so it is shown no verdict on the same text."""
    return Context(
        post=post,
        parent=parent_of(connection, post.alert),
        reports=reports_on(connection, post.event),
        earlier_versions=_earlier_versions(connection, post),
        has_unseen_edit=has_unseen_edit(connection, post),
        record=record_of(connection, post.author_key, but=post.post_key) if post.author_key else Counter(),
        precedent=None if is_blind else _precedent(connection, post),
    )


def stored_under(connection: Connection, source: str, ids: list[str], most: int) -> list[StoredPost]:
    """The current versions of the posts with these ids, newest first."""
    names = [Name.of("post", source, post_id) for post_id in ids]
    events = select(handles.c.event).where(handles.c.key.in_([name.key for name in names]), handles.c.own)
    query = STORED_POSTS.where(posts.c.event.in_(events), ~posts.c.superseded).order_by(posts.c.id.desc())
    return [post for post in read_posts(connection, query.limit(most)) if post.alert.source == source]


def has_unseen_edit(connection: Connection, post: StoredPost) -> bool:
    """Whether the post has a later version that raised no alert, and whose text is therefore not stored."""
    if not post.alert.id:
        return False
    name = Name.of("post", post.alert.source, post.alert.id)
    seen = last_seen(connection, [post.event]).get(post.event, post.alert.seconds)
    later = exists().where(
        handles.c.key == name.key,
        handles.c.source == name.source,
        handles.c.own,
        handles.c.stamp >= seen,
        ~exists().where(posts.c.event == handles.c.event),
        ~exists().where(parents.c.event == handles.c.event),
    )
    return bool(connection.scalar(select(later)))


def parent_of(connection: Connection, reply: Alert) -> Parent | None:
    if not reply.reply_to:
        return None
    for flagged in stored_under(connection, reply.source, [reply.reply_to], VERSIONS_SHOWN):
        return Parent(flagged.alert.text or "", flagged.alert.author)
    kept = connection.scalar(select(parents.c.post).where(parents.c.event == parent_key(reply.source, reply.reply_to)))
    return Parent(*kept) if kept else None


def _earlier_versions(connection: Connection, post: StoredPost) -> list[StoredPost]:
    if post.post_key is None:
        return []
    query = STORED_POSTS.where(posts.c.post_key == post.post_key, posts.c.superseded, posts.c.id != post.id)
    return read_posts(connection, query.order_by(posts.c.id.desc()).limit(VERSIONS_SHOWN))


def _precedent(connection: Connection, post: StoredPost) -> Precedent | None:
    judged = select(posts.c.event).where(posts.c.text_key == post.text_key, posts.c.judged, posts.c.id != post.id)
    latest = judged.order_by(posts.c.id.desc()).limit(1).scalar_subquery()
    query = select(verdicts.c.label, moderators.c.name, verdicts.c.at, verdicts.c.post_key)
    query = query.join_from(verdicts, moderators, moderators.c.id == verdicts.c.moderator)
    row = connection.execute(query.where(verdicts.c.event == latest, verdicts.c.standing, ~verdicts.c.unread)).first()
    return Precedent(*row) if row else None
