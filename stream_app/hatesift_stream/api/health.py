"""Health and metrics: all that a worker serves, and a part of the API."""

from collections.abc import Callable
from typing import NamedTuple

from fastapi import APIRouter, FastAPI
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp

from hatesift_stream.api.guard import Guard
from hatesift_stream.settings.http import HttpSettings


class Health(NamedTuple):
    stalled_seconds: Callable[[], float] = lambda: 0
    is_ready: Callable[[], bool] = lambda: True


def health_routes(settings: HttpSettings, health: Health) -> APIRouter:
    router = APIRouter(tags=["Operation"], default_response_class=PlainTextResponse)

    @router.get("/healthz", responses={503: {"description": "Work has stalled: restart the process"}})
    async def healthy() -> PlainTextResponse:
        is_stalled = health.stalled_seconds() > settings.stall_seconds
        return PlainTextResponse("stalled\n", 503) if is_stalled else PlainTextResponse("ok\n")

    @router.get("/readyz", responses={503: {"description": "It has not joined its consumer group"}})
    async def ready() -> PlainTextResponse:
        return PlainTextResponse("ok\n") if health.is_ready() else PlainTextResponse("not ready\n", 503)

    guarded = {"security": [{"token": []}], "responses": {"401": {"description": "The token is missing or wrong"}}}

    @router.get("/metrics", openapi_extra=guarded if settings.token else None)
    async def metrics() -> PlainTextResponse:
        """For Prometheus."""
        return PlainTextResponse(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    return router


def monitoring_app(settings: HttpSettings, health: Health) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    app.include_router(health_routes(settings, health))
    return Guard(app, settings)
