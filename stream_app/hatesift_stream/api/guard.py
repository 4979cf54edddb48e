"""Who may ask, and how much."""

import asyncio
import hmac
import re

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hatesift_stream import metrics
from hatesift_stream.api.errors import OVERLOADED, ApiError
from hatesift_stream.api.server import is_loopback
from hatesift_stream.settings import Settings

MAX_BODY_BYTES = 16 << 20
_OPEN_BYTES, _OPEN_REQUESTS = 8 * MAX_BODY_BYTES, 2048
_BODY_SECONDS = 30
_OPEN_PATHS = re.compile(r"/(|healthz|readyz|docs|openapi\.json|static-offline-docs/.*|desk|desk/.*)")
_PERSPECTIVE = ("/v1alpha1/", "/$discovery/")
_HOST = re.compile(r"\[(.*)\](?::\d*)?|([^:]*)(?::\d*)?")


class Guard:
    """The desk has a sign-in of its own."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._token = settings.token.get_secret_value().encode() if settings.token else None
        self._open_requests = self._open_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if _OPEN_PATHS.fullmatch(path):
            return await self._app(scope, receive, send)
        held = 0

        async def metered() -> Message:
            nonlocal held
            message = await receive()
            held += (count := len(message.get("body", b"")))
            self._open_bytes += count
            if self._open_bytes > _OPEN_BYTES:
                raise ApiError(429, OVERLOADED)
            return message

        async def counted(message: Message) -> None:
            if "status" in message and path != "/metrics":
                metrics.REQUESTS.labels(message["status"]).inc()
            await send(message)

        self._open_requests += 1
        try:
            refusal = self._refusal(Request(scope))
            await (refusal.response() if refusal else self._app)(scope, metered, counted)
        finally:
            self._open_requests -= 1
            self._open_bytes -= held

    def _refusal(self, request: Request) -> ApiError | None:
        if self._token is None and request.scope["path"] != "/metrics" and _is_from_a_web_page(request):
            return ApiError(403, "Without HATESIFT_TOKEN, only programs on this machine may call, by a loopback name.")
        if self._token and not hmac.compare_digest(_token(request).encode(), self._token):
            return ApiError(401, "Send the token as Authorization: Bearer, or on Perspective's routes as ?key=.")
        return ApiError(429, OVERLOADED) if self._open_requests > _OPEN_REQUESTS else None


def _token(request: Request) -> str:
    key = request.query_params.get("key", request.headers.get("x-goog-api-key"))
    if key is not None and request.scope["path"].startswith(_PERSPECTIVE):
        return key
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _is_from_a_web_page(request: Request) -> bool:
    """A browser names the page's origin in every POST. A page whose name points at loopback shows in `Host`."""
    host = request.headers.get("host", "localhost")
    name = _HOST.fullmatch(host)
    is_local = name is not None and is_loopback(name[1] or name[2] or "")
    return not is_local or request.headers.get("origin") not in (None, f"http://{host}")


async def read_body(request: Request, limit: int) -> bytes:
    too_large = ApiError(413, f"The request is larger than {limit >> 20} MiB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    if request.headers.get("content-encoding", "identity") != "identity":
        raise ApiError(415, "Send the body without compression.")
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for part in request.stream():
                body += part
                if len(body) > limit:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise ApiError(408, f"The body did not arrive within {_BODY_SECONDS} s.") from None
    return bytes(body)
