"""The desk as an application, to be mounted at /desk."""

import logging
from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from redis import Redis
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.exceptions import HTTPException

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.database import OUTAGES, describe_outage
from hatesift_stream.desk import (
    actions,
    finding,
    guidelines,
    items,
    models,
    overview,
    privacy,
    queue,
    records,
    sign_in,
    team,
    trying,
    verdicts,
)
from hatesift_stream.desk.visit import Desk, ScoreTexts, SignInError, Visit, go, is_from_script
from hatesift_stream.review.errors import ConflictError
from hatesift_stream.scoring.batcher import OverloadedError
from hatesift_stream.settings import Settings

PAGES = (queue, items, verdicts, finding, privacy, records, guidelines, team, overview, models, trying, actions)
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
    for pages in (sign_in, *PAGES):
        app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    app.middleware("http")(_protect)
    for kind in (SignInError, HTTPException, RequestValidationError, HatesiftError, OverloadedError, *OUTAGES):
        app.add_exception_handler(kind, _explain)
    return app


async def _protect(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await answer(request)
    if response.status_code == 303 and is_from_script(request):
        response = JSONResponse({"go": response.headers["location"]})
    # Erased text must not live on in a browser's cache.
    response.headers.update(_HEADERS | {"cache-control": "no-cache" if "etag" in response.headers else "no-store"})
    return response


async def _explain(request: Request, error: Exception) -> Response:
    """A page that says why nothing was done, and gives back the reason that was typed."""
    visit: Visit = getattr(request.state, "visit", None) or Visit.of(request)
    status, message = _describe(error)
    if is_from_script(request):
        return JSONResponse({"message": message}, status)
    is_verdict = any(name.startswith("label") or name == "reason" for name in visit.form)
    if isinstance(error, SignInError) and not is_verdict:
        return go("/sign-in")
    view = getattr(request.state, "view", {})
    return visit.page("problem", status, message=message, code=status, typed=visit.form.get("reason"), view=view)


def _describe(error: Exception) -> tuple[int, str]:
    match error:
        case SignInError():
            return 401, "Your session has ended."
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            return 400, "That address is not one of the desk's."
        case OverloadedError():
            return 503, "The model is busy. Try again in a moment."
        case DBAPIError() | PoolTimeoutError():
            log.warning("The desk cannot use the database: %s", describe_outage(error))
            return 503, "The database does not answer. Try again in a moment."
        case ConflictError():
            return 409, str(error)
    return 400, str(error)
