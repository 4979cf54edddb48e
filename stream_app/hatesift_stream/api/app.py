"""The API and the desk as one application."""

import logging
from importlib.metadata import version

from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from hatesift_stream.api.errors import explain_errors
from hatesift_stream.api.guard import Guard
from hatesift_stream.api.health import Health, health_routes
from hatesift_stream.api.mastodon import mastodon_routes
from hatesift_stream.api.openapi import SECURITY
from hatesift_stream.api.perspective.routes import perspective_routes
from hatesift_stream.api.posts import Enqueue, post_routes
from hatesift_stream.scoring.batcher import Batcher
from hatesift_stream.settings import Settings

_OPEN_TO_STRANGERS = (
    "HATESIFT_TOKEN is not set. If a proxy leads to this port, strangers may be able to send posts and deletions."
)

log = logging.getLogger(__name__)


def create_app(settings: Settings, batcher: Batcher, health: Health, enqueue: Enqueue | None, desk: ASGIApp) -> ASGIApp:
    if not settings.token and (settings.public_url or settings.mastodon_webhook_secret):
        log.warning(_OPEN_TO_STRANGERS)

    app = FastAPIOffline(title="Hatesift", version=version("hatesift"), redoc_url=None)
    app.include_router(post_routes(settings, batcher, enqueue))
    app.include_router(perspective_routes(settings, batcher))
    app.include_router(mastodon_routes(settings, enqueue))
    app.include_router(health_routes(settings, health))
    # Starlette's own redirect for a missing slash names the scheme, which behind a TLS proxy is the wrong one.
    for path in ("/", "/desk"):
        app.add_route(path, lambda _: RedirectResponse("/desk/"), include_in_schema=False)
    app.mount("/desk", desk)
    explain_errors(app)
    app.openapi().setdefault("components", {})["securitySchemes"] = SECURITY
    return Guard(app, settings)
