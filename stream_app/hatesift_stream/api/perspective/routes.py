"""Perspective's three routes: one comment, a batch of them, and the document that describes both."""

from functools import partial

from fastapi import APIRouter, Request, Response

from hatesift_files.records import MAX_RECORD_BYTES
from hatesift_stream.api import openapi
from hatesift_stream.api.errors import json_response
from hatesift_stream.api.guard import MAX_BODY_BYTES, read_body
from hatesift_stream.api.perspective.analysis import analyze
from hatesift_stream.api.perspective.batch import answer_batch
from hatesift_stream.api.perspective.discovery import ANALYZE_PATH, BATCH_PATH, discovery_document
from hatesift_stream.scoring.batcher import Batcher
from hatesift_stream.settings import Settings


def perspective_routes(settings: Settings, batcher: Batcher) -> APIRouter:
    router = APIRouter(tags=["Perspective"])

    @router.post(f"/{ANALYZE_PATH}", name="analyze", openapi_extra=openapi.operation(settings, openapi.ANALYZE))
    async def one_comment(request: Request) -> Response:
        """TOXICITY and IDENTITY_ATTACK with any model, and the others with one that has them."""
        return json_response(await analyze(batcher, await read_body(request, MAX_RECORD_BYTES)))

    @router.post(f"/{BATCH_PATH}", include_in_schema=False)
    async def batch(request: Request) -> Response:
        body = await read_body(request, MAX_BODY_BYTES)
        return await answer_batch(request, body, settings.token, partial(analyze, batcher))

    @router.get("/$discovery/rest", include_in_schema=False)
    async def discovery(request: Request) -> Response:
        """Google's clients post to the root that the document gives, so it must name this server."""
        root = settings.public_url or str(request.base_url)
        return json_response(discovery_document(root.rstrip("/") + "/"))

    return router
