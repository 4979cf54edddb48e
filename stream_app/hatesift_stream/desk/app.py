"""The desk as an application, to be mounted at /desk."""

import logging
from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from redis import Redis
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.exceptions import HTTPException

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.database import OUTAGES, describe_outage
from hatesift_stream.desk import actions, door, models, overview, review, team
from hatesift_stream.desk.visit import Desk, ScoreTexts, SignInError, Visit, go
from hatesift_stream.review.reviewing import ConflictError
from hatesift_stream.scoring.batcher import OverloadedError
from hatesift_stream.settings import Settings

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-opener-policy": "same-origin",
}

log = logging.getLogger(__name__)


def create_desk(settings: Settings, engine: Engine, score: ScoreTexts, redis: Redis) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.desk = Desk(settings, engine, score, redis)
    for pages in (door, review, team, overview, models, actions):
        app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    app.middleware("http")(_protect)
    for kind in (SignInError, HTTPException, RequestValidationError, HatesiftError, OverloadedError, *OUTAGES):
        app.add_exception_handler(kind, _explain)
    return app


async def _protect(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await answer(request)
    # Erased text must not live on in a browser's cache.
    response.headers.update(_HEADERS | {"cache-control": "no-cache" if "etag" in response.headers else "no-store"})
    return response


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case SignInError():
            return go("/sign-in")
        case HTTPException():
            status, message = error.status_code, error.detail
        case RequestValidationError():
            status, message = 400, "That address is not one of the desk's."
        case OverloadedError():
            status, message = 503, "The model is busy. Try again in a moment."
        case DBAPIError() | PoolTimeoutError():
            log.warning("The desk cannot use the database: %s", describe_outage(error))
            status, message = 503, "The database does not answer. Try again in a moment."
        case _:
            status, message = 409 if isinstance(error, ConflictError) else 400, str(error)
    visit: Visit = getattr(request.state, "visit", None) or Visit.of(request)
    view = getattr(request.state, "view", {})
    return visit.page("problem", status, message=message, is_conflict=status == 409, view=view)
