"""`/v1/score` and `/v1/posts`. Bodies go to the same reader as records do, which costs less than a model of them."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Request, Response

from hatesift_models.errors import HatesiftError
from hatesift_models.files.records import MAX_RECORD_BYTES, TOO_LARGE, BadRecordError, decode_exactly
from hatesift_stream.api import openapi
from hatesift_stream.api.errors import ApiError, json_response
from hatesift_stream.api.guard import MAX_BODY_BYTES, read_body
from hatesift_stream.events.outputs import labeled_event, now
from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.feeds.reader import Reader, encode
from hatesift_stream.scoring.batcher import Batcher
from hatesift_stream.settings import Settings

Enqueue = Callable[[list[Post | Deletion]], Awaitable[None]]
_ENQUEUE_SECONDS = 10


def post_routes(settings: Settings, batcher: Batcher, enqueue: Enqueue | None) -> APIRouter:
    router, reader = APIRouter(tags=["Posts"]), Reader.of(settings)

    @router.post("/v1/score", openapi_extra=openapi.operation(settings, openapi.SCORE))
    async def score(request: Request) -> Response:
        """One labeled event per post, in order. Nothing is stored, and no alert is raised."""
        posts = []
        for n, item in enumerate(await _read(request, reader)):
            if not isinstance(item, Post):
                raise ApiError(400, f"posts[{n}]: a deletion or a feed's notice has nothing to score.")
            posts.append(item)
        scores, scored_at = await batcher.score([post.text for post in posts]), now()
        results = [labeled_event(post, score, scored_at) for post, score in zip(posts, scores, strict=True)]
        return json_response({"results": results})

    @router.post("/v1/posts", status_code=202, openapi_extra=openapi.operation(settings, openapi.ENQUEUE))
    async def posts(request: Request) -> Response:
        """Puts posts and deletions on the posts topic, and answers once the broker has them all."""
        items = await _read(request, reader)
        if enqueue is None:
            raise ApiError(503, "There is no broker: set HATESIFT_BROKER, or use /v1/score.")
        try:
            await asyncio.wait_for(enqueue([item for item in items if item]), _ENQUEUE_SECONDS)
        except (HatesiftError, TimeoutError):
            raise ApiError(503, "The broker did not take the posts. Send them again.") from None
        return json_response({"ids": [item and item.id for item in items]}, 202)

    return router


async def _read(request: Request, reader: Reader) -> list[Post | Deletion | None]:
    """All or none, so that a client never has to work out which part to send again."""
    body = await read_body(request, MAX_BODY_BYTES)
    try:
        document = decode_exactly(body)
    except BadRecordError as error:
        raise ApiError(400, f"Cannot read the body: {error}.") from None
    records = document.get("posts") if isinstance(document, dict) else None
    if not isinstance(records, list):
        raise ApiError(400, 'The body must be {"posts": [{"text": "…"}, …]}.')
    if len(records) > openapi.MAX_POSTS:
        raise ApiError(400, f"A request may hold {openapi.MAX_POSTS:,} posts, and this one has {len(records):,}.")
    items = []
    for n, record in enumerate(records):
        try:
            if not isinstance(record, dict):
                raise BadRecordError("a post must be a JSON object")
            items.append(item := reader.payload(record, secrets.token_hex(12)))
            if item and len(body) > MAX_RECORD_BYTES // 2 and len(encode(item)) > MAX_RECORD_BYTES:
                raise BadRecordError(TOO_LARGE)
        except BadRecordError as error:
            raise ApiError(400, f"posts[{n}]: {error}.") from None
    return items
