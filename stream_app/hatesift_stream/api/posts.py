"""`/v1/score`, `/v1/posts` and `/v1/reports`. Bodies go to the same reader as records do, which is the fastest way."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response

from hatesift_files.records import MAX_RECORD_BYTES, TOO_LARGE, BadRecordError, decode_exactly
from hatesift_models.errors import HatesiftError
from hatesift_stream.api import openapi
from hatesift_stream.api.errors import ApiError, json_response
from hatesift_stream.api.guard import MAX_BODY_BYTES, read_body
from hatesift_stream.events.outputs import labeled_event
from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.events.shapes import as_event
from hatesift_stream.events.times import now
from hatesift_stream.scoring.batcher import Batcher
from hatesift_stream.settings import Settings
from hatesift_stream.sources.marked import encode
from hatesift_stream.sources.reader import Reader

Enqueue = Callable[[list[Post | Deletion]], Awaitable[None]]
Items = list[Post | Deletion | None]
T = TypeVar("T")
_ENQUEUE_SECONDS = 10
_INLINE_BYTES = 256 << 10  # reading more than this could hold the event loop up
_MOST_BRACKETS = 1_000_000  # an empty list is three bytes of a body, and twenty times as many in memory
_large_bodies = ThreadPoolExecutor(1, "bodies")


def post_routes(settings: Settings, batcher: Batcher, enqueue: Enqueue | None) -> APIRouter:
    router = APIRouter(tags=["Posts"])
    reader = Reader.of(settings)

    @router.post("/v1/score", openapi_extra=openapi.operation(settings, openapi.SCORE))
    async def score(request: Request) -> Response:
        """One labeled event per post, in order. Nothing is stored, and no alert is raised."""
        posts = []
        for n, item in enumerate(await _read(request, partial(_posts, reader))):
            if not isinstance(item, Post):
                raise ApiError(400, f"posts[{n}]: a deletion or a feed's notice has nothing to score.")
            posts.append(item)
        scores = await _unless_abandoned(request, batcher.score([post.text for post in posts]))
        scored_at = now()
        results = [as_event(labeled_event(post, score, scored_at)) for post, score in zip(posts, scores, strict=True)]
        return json_response({"results": results})

    @router.post("/v1/posts", status_code=202, openapi_extra=openapi.operation(settings, openapi.ENQUEUE))
    async def posts(request: Request) -> Response:
        """Puts posts and deletions on the posts topic, and answers once the broker has them all."""
        return await _accept(await _read(request, partial(_posts, reader)), enqueue)

    @router.post("/v1/reports", status_code=202, openapi_extra=openapi.operation(settings, openapi.REPORT))
    async def reports(request: Request) -> Response:
        """Puts posts that users have reported in the moderators' queue, whatever their scores."""
        return await _accept(await _read(request, partial(_reports, reader)), enqueue)

    return router


async def _accept(items: Items, enqueue: Enqueue | None) -> Response:
    await put_on_topic(enqueue, [item for item in items if item])
    return json_response({"ids": [item and item.id for item in items]}, 202)


async def put_on_topic(enqueue: Enqueue | None, items: list[Post | Deletion]) -> None:
    if enqueue is None:
        raise ApiError(503, "There is no broker: set HATESIFT_BROKER, or use /v1/score.")
    try:
        await asyncio.wait_for(enqueue(items), _ENQUEUE_SECONDS)
    except (HatesiftError, TimeoutError):
        raise ApiError(503, "The broker did not take the posts. Send them again.") from None


async def _unless_abandoned(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """The server lets a handler run on after its client has gone. Once the body is read, that is the only news."""
    working = asyncio.create_task(work)
    leaving = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ApiError(499, "The client left before the answer.")  # nginx's code, which only the metrics see
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


async def _read(request: Request, parse: Callable[[bytes], Items]) -> Items:
    body = await read_body(request, MAX_BODY_BYTES)
    if len(body) <= _INLINE_BYTES:
        return parse(body)
    return await asyncio.get_running_loop().run_in_executor(_large_bodies, parse, body)


def _posts(reader: Reader, body: bytes) -> Items:
    match _document(body):
        case {"posts": list(records)}:
            return _items(reader, records, "post", len(body))
    raise ApiError(400, 'The body must be {"posts": [{"text": "…"}, …]}.')


def _reports(reader: Reader, body: bytes) -> Items:
    match _document(body):
        case {"reports": list(records)}:
            pass
        case dict(single) if "reports" not in single:
            records = [single]
        case _:
            raise ApiError(400, 'The body must be a report, or {"reports": [{"id": …, "text": …, "reporter": …}, …]}.')
    marked = [record | {"op": "report"} if isinstance(record, dict) else record for record in records]
    return _items(reader, marked, "report", len(body))


def _document(body: bytes) -> object:
    if body.count(b"[") + body.count(b"{") > _MOST_BRACKETS:
        raise ApiError(400, f"The body opens more than {_MOST_BRACKETS:,} brackets. Send fewer posts at a time.")
    try:
        return decode_exactly(body)
    except BadRecordError as error:
        raise ApiError(400, f"Cannot read the body: {error}.") from None


def _items(reader: Reader, records: list[object], noun: str, body_bytes: int) -> Items:
    """All or none, so that a client never has to work out which part to send again."""
    if len(records) > openapi.MAX_POSTS:
        raise ApiError(400, f"A request may hold {openapi.MAX_POSTS:,} {noun}s, and this one has {len(records):,}.")
    items = []
    for n, record in enumerate(records):
        try:
            if not isinstance(record, dict):
                raise BadRecordError(f"a {noun} must be a JSON object")
            item = reader.payload(record, secrets.token_hex(12))
            may_be_too_large = body_bytes > MAX_RECORD_BYTES // 2  # small bodies are spared the encoding
            if item and may_be_too_large and len(encode(item)) > MAX_RECORD_BYTES:
                raise BadRecordError(TOO_LARGE)
        except BadRecordError as error:
            raise ApiError(400, f"{noun}s[{n}]: {error}.") from None
        items.append(item)
    return items
