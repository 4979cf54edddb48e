"""The worker's HTTP port: metrics and health."""

import errno
import hmac
import ipaddress
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from hatesift_models.errors import HatesiftError
from hatesift_stream.settings import Settings

log = logging.getLogger(__name__)


def check_exposure(settings: Settings) -> None:
    try:
        loopback = ipaddress.ip_address(settings.host).is_loopback
    except ValueError:
        loopback = settings.host == "localhost"
    if not loopback and not settings.token:
        raise HatesiftError(f"Listening on {settings.host} needs a token: set HATESIFT_TOKEN.")


@asynccontextmanager
async def monitoring(settings: Settings, is_ready: Callable[[], bool]) -> AsyncIterator[int]:
    """Yields the port."""

    async def metrics(request: web.Request) -> web.Response:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if settings.token and not hmac.compare_digest(given, f"Bearer {settings.token.get_secret_value()}".encode()):
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"})
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def health(request: web.Request) -> web.Response:
        ok = request.path == "/healthz" or is_ready()
        return web.Response(text="ok\n" if ok else "not ready\n", status=200 if ok else 503)

    app = web.Application()
    app.add_routes([web.get("/metrics", metrics), web.get("/healthz", health), web.get("/readyz", health)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.metrics_port).start()
        except OSError as error:
            # A second worker on one host should just start, unless the user asked for this very port.
            if error.errno != errno.EADDRINUSE or "metrics_port" in settings.model_fields_set:
                raise HatesiftError(f"Cannot listen on {settings.host}:{settings.metrics_port}: {error}") from error
            await web.TCPSite(runner, settings.host, 0).start()
        port = runner.addresses[0][1]
        log.info("Metrics at http://%s:%d/metrics", settings.host, port)
        yield port
    finally:
        await runner.cleanup()
