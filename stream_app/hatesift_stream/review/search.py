"""Finding stored posts and their authors. Every query reads a bounded range of an index."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import Connection, Engine, exists, func, select

from hatesift_stream.db import keys
from hatesift_stream.db.schema import handles, posts, terms, verdicts
from hatesift_stream.review.erasure import Name
from hatesift_stream.review.stored import STORED_POSTS, StoredPost, read_posts
from hatesift_stream.sources.platforms import SOURCES

PAGE = 25
RECORD_POSTS = 200  # an author's record is counted over their latest posts
_MOST_WORDS = 8
_MOST_CANDIDATES = 2000  # that one page of a search for words looks at


class Page(NamedTuple):
    posts: list[StoredPost]  # newest first
    older: int | None  # where the next page begins, if there may be one


class Found(NamedTuple):
    named: list[StoredPost]  # by their id or URL
    erased: list[str]  # the keys of posts with that id, of which only verdicts are left
    authors: list[StoredPost]  # the latest alert of each author of that name
    by_words: Page


class Author(NamedTuple):
    latest: StoredPost  # it gives their name and source
    record: Counter[str]
    page: Page


def search(engine: Engine, query: str, before: int | None = None) -> Found:
    """The query is tried as an id, a URL, an author and words, so that nobody has to say which it is."""
    with engine.connect() as connection:
        by_words = _with_words(connection, query, before)
        if before is not None:
            return Found([], [], [], by_words)
        named = [*_with_id(connection, query), *_with_url(connection, query)]
        latest_versions = {post.post_key: post for post in sorted(named, key=lambda post: post.id)}
        erased = [key for key in _judged_with_id(connection, query) if key not in latest_versions]
        return Found(list(latest_versions.values()), erased, _authors_called(connection, query), by_words)


def author(engine: Engine, author_key: str, before: int | None = None) -> Author | None:
    theirs = STORED_POSTS.where(posts.c.author_key == author_key).order_by(posts.c.id.desc())
    with engine.connect() as connection:
        found = read_posts(connection, (theirs if before is None else theirs.where(posts.c.id < before)).limit(PAGE))
        latest = found or read_posts(connection, theirs.limit(1))
        if not latest:
            return None
        page = Page(found, found[-1].id if len(found) == PAGE else None)
        return Author(latest[0], record_of(connection, author_key), page)


def record_of(connection: Connection, author_key: str, but: str | None = None) -> Counter[str]:
    """The author's stored posts by the label that stands, or as `unjudged`. `but` is the key of one to leave out."""
    query = STORED_POSTS.with_only_columns(posts.c.post_key, posts.c.item, posts.c.superseded, verdicts.c.label)
    latest = query.where(posts.c.author_key == author_key).order_by(posts.c.id.desc()).limit(RECORD_POSTS)
    rows = [row for row in connection.execute(latest) if row.post_key not in (None, but)]
    return Counter(
        row.label if row.label and row.item is None else "unjudged" for row in rows if row.label or not row.superseded
    )


def _with_id(connection: Connection, post_id: str) -> list[StoredPost]:
    events = select(handles.c.event).where(handles.c.key == Name.of("post", None, post_id).key, handles.c.own)
    return read_posts(connection, STORED_POSTS.where(posts.c.event.in_(events.limit(PAGE))))


def _judged_with_id(connection: Connection, post_id: str) -> list[str]:
    candidates = (keys.post_key(source, post_id) for source in SOURCES)
    return [key for key in candidates if connection.scalar(select(exists().where(verdicts.c.post_key == key)))]


def _with_url(connection: Connection, url: str) -> list[StoredPost]:
    listed = select(terms.c.post).where(terms.c.term == keys.term_of(url)).order_by(terms.c.post.desc()).limit(PAGE)
    return [
        post for post in read_posts(connection, STORED_POSTS.where(posts.c.id.in_(listed))) if post.alert.url == url
    ]


def _authors_called(connection: Connection, name: str) -> list[StoredPost]:
    latest = STORED_POSTS.order_by(posts.c.id.desc()).limit(1)
    queries = (latest.where(posts.c.author_key == keys.author_key(source, name)) for source in SOURCES)
    return [post for query in queries for post in read_posts(connection, query)]


def _with_words(connection: Connection, query: str, before: int | None) -> Page:
    """Walks the posts that have the rarest of the words, and keeps those that have all of them."""
    words = keys.words_of(query)
    if not words:
        return Page([], None)
    longest = sorted(words, key=len, reverse=True)[:_MOST_WORDS]
    rarest, *others = sorted(map(keys.term_of, longest), key=lambda term: _uses(connection, term))

    listed = select(terms.c.post).where(terms.c.term == rarest)
    if before is not None:
        listed = listed.where(terms.c.post < before)
    listed = listed.order_by(terms.c.post.desc())
    candidates = listed.limit(_MOST_CANDIDATES).subquery()
    matching = select(candidates.c.post).order_by(candidates.c.post.desc()).limit(PAGE)
    for term in others:
        # As a value, and not with EXISTS, which PostgreSQL may turn into a scan of all the word's posts.
        its_row = select(terms.c.post).where(terms.c.term == term, terms.c.post == candidates.c.post)
        matching = matching.where(its_row.scalar_subquery().is_not(None))
    ids = connection.scalars(matching).all()
    older = ids[-1] if len(ids) == PAGE else connection.scalar(listed.offset(_MOST_CANDIDATES - 1).limit(1))

    # Words can share a term, so the text has the last word.
    found = read_posts(connection, STORED_POSTS.where(posts.c.id.in_(ids)).order_by(posts.c.id.desc()))
    return Page([post for post in found if set(words) <= set(keys.words_of(post.alert.text or ""))], older)


def _uses(connection: Connection, term: int) -> int:
    some = select(terms.c.post).where(terms.c.term == term).order_by(terms.c.post).limit(_MOST_CANDIDATES)
    return connection.execute(select(func.count()).select_from(some.subquery())).scalar_one()
