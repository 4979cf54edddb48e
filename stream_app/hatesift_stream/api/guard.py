"""Who may ask, and how much."""

import asyncio
import hmac
import re
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import Request
from pydantic import SecretStr
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hatesift_stream import metrics
from hatesift_stream.api.errors import OVERLOADED, ApiError
from hatesift_stream.loopback import is_loopback
from hatesift_stream.settings.http import HttpSettings

MAX_BODY_BYTES = 16 << 20
_OPEN_BYTES = 8 * MAX_BODY_BYTES
_OPEN_REQUESTS = 2048
_BODY_SECONDS = 30
_PUBLIC_BODY_BYTES = 2 << 20  # room for the desk's largest form
_PROBES = ("/healthz", "/readyz")
_PUBLIC_PATHS = re.compile(r"/(|docs|openapi\.json|static-offline-docs/.*|desk|desk/.*|v1/webhooks/mastodon)")
# The discovery document is no secret, and a batch has its key checked in each of its parts.
_PERSPECTIVE_PUBLIC_PATHS = ("/$discovery/rest", "/batch")
_LOCAL_ONLY = "Without HATESIFT_TOKEN, only programs on this machine may call, by a loopback name and with no proxy."
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")
_HOST = re.compile(r"\[(.*)\](?::\d*)?|([^:]*)(?::\d*)?")


class Guard:
    """Routes that need no token have a capacity of their own, so that strangers cannot crowd the API out."""

    def __init__(self, app: ASGIApp, settings: HttpSettings) -> None:
        self._app = app
        self._token = settings.token
        self._api_capacity = _Capacity()
        self._public_capacity = _Capacity()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in _PROBES:  # they read no body, and a busy process is not a dead one
            await self._app(scope, receive, send)
        elif _PUBLIC_PATHS.fullmatch(scope["path"]) or scope["path"] in _PERSPECTIVE_PUBLIC_PATHS:
            await self._serve_public(scope, receive, send)
        else:
            await self._serve_api(scope, receive, send)

    async def _serve_public(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The desk has a sign-in, and Mastodon a signature. They get a request only once the whole body is here."""
        try:
            with self._public_capacity.admit(receive) as metered:
                body = await read_body(Request(scope, metered), _PUBLIC_BODY_BYTES)
                await self._app(scope, _replaying(body, receive), send)
        except ApiError as refusal:
            await refusal.response()(scope, receive, send)

    async def _serve_api(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def counted(message: Message) -> None:
            if "status" in message and scope["path"] != "/metrics":
                metrics.REQUESTS.labels(message["status"]).inc()
            await send(message)

        try:
            check_caller(Request(scope), self._token)
            with self._api_capacity.admit(receive) as metered:
                await self._app(scope, metered, counted)
        except ApiError as refusal:
            await refusal.response()(scope, receive, counted)


def check_caller(request: Request, token: SecretStr | None) -> None:
    needs_local_caller = not token and request.scope["path"] != "/metrics"
    if needs_local_caller and (_is_from_a_web_page(request) or _is_relayed(request)):
        raise ApiError(403, _LOCAL_ONLY)
    if token and not hmac.compare_digest(_token(request).encode(), token.get_secret_value().encode()):
        raise ApiError(401, "Send the token as Authorization: Bearer, or on Perspective's routes as ?key=.")


class _Capacity:
    """Bounds the requests that are open at once, and the bytes of their bodies."""

    def __init__(self) -> None:
        self._requests = 0
        self._bytes = 0

    @contextmanager
    def admit(self, receive: Receive) -> Iterator[Receive]:
        if self._requests >= _OPEN_REQUESTS:
            raise ApiError(429, OVERLOADED)
        held = 0

        async def metered() -> Message:
            nonlocal held
            message = await receive()
            size = len(message.get("body", b""))
            held += size
            self._bytes += size
            if self._bytes > _OPEN_BYTES:
                raise ApiError(429, OVERLOADED)
            return message

        self._requests += 1
        try:
            yield metered
        finally:
            self._requests -= 1
            self._bytes -= held


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _token(request: Request) -> str:
    key = request.query_params.get("key", request.headers.get("x-goog-api-key"))
    if key is not None and request.scope["path"].startswith("/v1alpha1/"):
        return key
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _is_from_a_web_page(request: Request) -> bool:
    """A browser names the page's origin in every POST. A page whose name points at loopback shows in `Host`."""
    host = request.headers.get("host", "localhost")
    name = _HOST.fullmatch(host)
    is_local = name is not None and is_loopback(name[1] or name[2] or "")
    return not is_local or request.headers.get("origin") not in (None, f"http://{host}")


def _is_relayed(request: Request) -> bool:
    """A proxy on this machine makes every stranger look local, but most proxies say whom they speak for."""
    return any(header in request.headers for header in _PROXY_HEADERS)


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
