"""The search, a post's page and an author's page."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from hatesift_stream.actions.log import actions_on
from hatesift_stream.desk.visit import Key, Number, SignedIn
from hatesift_stream.review import history, search

LONGEST_QUERY = 2048  # as long as an id may be

router = APIRouter()


@router.get("/search")
def find(visit: SignedIn, q: Annotated[str, Query(max_length=LONGEST_QUERY)] = "", before: Number = None) -> Response:
    query = q.strip()
    found = search.search(visit.engine, query, before) if query else None
    return visit.page("search", query=query, found=found, longest=LONGEST_QUERY)


@router.get("/posts/{post_key}")
def post(visit: SignedIn, post_key: Key, ruled: bool = False) -> Response:
    story = history.story_of(visit.engine, visit.me, post_key)
    if not story.versions and not story.verdicts:
        raise HTTPException(404, "That post is not stored. It was erased, or it has expired.")
    events = {version.post.event for version in story.versions} | {verdict.event for verdict in story.verdicts}
    actions = actions_on(visit.engine, events) if visit.me.lead else []  # an action gives away a blind verdict
    return visit.page("post", story=story, actions=actions, ruled=ruled)


@router.get("/authors/{author_key}")
def author(visit: SignedIn, author_key: Key, before: Number = None) -> Response:
    found = search.author(visit.engine, author_key, before)
    if found is None:
        raise HTTPException(404, "Nothing is stored of that author.")
    return visit.page("author", author=found, author_key=author_key, counted=search.RECORD_POSTS)
