"""Listening on a port, inside a process that has other work too."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.types import ASGIApp

from hatesift_models.errors import HatesiftError
from hatesift_stream.api.connections import LimitedConnection
from hatesift_stream.loopback import is_loopback
from hatesift_stream.settings.http import HttpSettings

_LAST_REQUESTS_SECONDS = 4


def check_exposure(settings: HttpSettings) -> None:
    if not is_loopback(settings.host) and not settings.token:
        raise HatesiftError(f"Listening on {settings.host} needs a token: set HATESIFT_TOKEN.")


def bind(settings: HttpSettings, port: int, or_any: bool = False) -> socket.socket:
    """Before the model loads, so that a mistake is named at once. `or_any` takes a free port if this one is not."""
    check_exposure(settings)
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server((settings.host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE and or_any:
            return bind(settings, 0)
        raise HatesiftError(f"Cannot listen on {settings.host}:{port}: {error.strerror}.") from error
    # asyncio sets this only on sockets of its own making. Without it, every answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the command's to handle


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[str]:
    """Yields the address."""
    config = uvicorn.Config(
        app,
        access_log=False,  # it would hold `?key=` and sign-in links
        http=LimitedConnection,
        log_config=None,
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=_LAST_REQUESTS_SECONDS,
    )
    server = _Server(config)
    host, port, *_ = listener.getsockname()
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    finally:
        server.should_exit = True
        await task
