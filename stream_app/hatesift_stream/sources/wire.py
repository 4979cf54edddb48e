"""A connection as a series of frames, each one record's bytes. An empty frame is a keep-alive.

A frame is read only when it is asked for. So a slow consumer holds the server back, and its pauses are no stall.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from importlib.metadata import version
from typing import TypeVar

import orjson
from aiohttp import (
    ClientHandlerType,
    ClientRequest,
    ClientResponse,
    ClientSession,
    ClientTimeout,
    ClientWSTimeout,
    DummyCookieJar,
    WSMsgType,
)
from yarl import URL

from hatesift_files.records import MAX_RECORD_BYTES
from hatesift_stream.sources.refusals import RefusedError

T = TypeVar("T")

_KEPT_BYTES = MAX_RECORD_BYTES + 1  # enough for the reader to refuse it as too large


@asynccontextmanager
async def open_wire(stall_seconds: float) -> AsyncIterator["Wire"]:
    async with ClientSession(
        headers={"User-Agent": f"hatesift/{version('hatesift')}"},
        timeout=ClientTimeout(),
        cookie_jar=DummyCookieJar(),
        middlewares=[_raise_refusals],
    ) as session:
        yield Wire(session, stall_seconds)


class Wire:
    """Each method raises `RefusedError` for an error's status, and `TimeoutError` after a silence that is too long."""

    MAX_MESSAGE_BYTES = 16 << 20

    def __init__(self, session: ClientSession, stall_seconds: float) -> None:
        self._session = session
        self._stall_seconds = stall_seconds

    async def messages(self, url: URL, headers: dict[str, str], *, pings: bool) -> AsyncGenerator[bytes, None]:
        """From a WebSocket. With `pings`, the server's pings count as keep-alives."""
        connecting = self._session.ws_connect(
            url,
            headers=headers,
            timeout=ClientWSTimeout(ws_close=min(self._stall_seconds, 1)),
            autoping=not pings,
            max_msg_size=self.MAX_MESSAGE_BYTES,
            decode_text=False,
        )
        async with await asyncio.wait_for(connecting, self._stall_seconds) as socket:
            while True:
                message = await self._unless_stalled(socket.receive)
                if message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                    yield message.data[:_KEPT_BYTES]
                elif message.type is WSMsgType.PING:
                    await socket.pong(message.data)
                    yield b""
                elif message.type is not WSMsgType.PONG:
                    return

    async def lines(self, url: URL, headers: dict[str, str]) -> AsyncGenerator[bytes, None]:
        """From an endless response. A line that the connection's end cuts off is no record."""
        async with await asyncio.wait_for(self._session.get(url, headers=headers), self._stall_seconds) as response:
            line = bytearray()
            while received := await self._unless_stalled(response.content.readany):
                *ends, start = received.split(b"\n")
                for end in ends:
                    yield bytes(line + end).removesuffix(b"\r")[:_KEPT_BYTES]
                    line.clear()
                line += start[: _KEPT_BYTES - len(line)]

    async def server_sent_events(self, url: URL, headers: dict[str, str]) -> AsyncGenerator[bytes, None]:
        """Each event as a JSON object with its `event` and, as a string, its `payload`."""
        event = b""
        data = bytearray()
        async with aclosing(self.lines(url, headers)) as lines:
            async for line in lines:
                field, _, value = line.partition(b":")
                if field == b"event":
                    event = value.strip()
                elif field == b"data":
                    data += (value.removeprefix(b" ") + b"\n")[: _KEPT_BYTES - len(data)]
                elif line.startswith(b":"):
                    yield b""
                elif not line and (event or data):
                    payload = data.removesuffix(b"\n").decode(errors="replace")
                    yield orjson.dumps({"stream": [], "event": event.decode(errors="replace"), "payload": payload})
                    event = b""
                    data.clear()

    async def document(self, url: URL, headers: dict[str, str]) -> object:
        """One JSON answer, or None if it is not JSON. Only the server's own word counts: no redirect is followed."""
        body = b""
        timeout = ClientTimeout(self._stall_seconds)
        async with self._session.get(url, headers=headers, allow_redirects=False, timeout=timeout) as answer:
            while len(body) <= MAX_RECORD_BYTES and not answer.content.at_eof():
                body += await answer.content.readany()
        try:
            return orjson.loads(body)
        except orjson.JSONDecodeError:
            return None

    async def _unless_stalled(self, read: Callable[[], Awaitable[T]]) -> T:
        """There are two waits, since one can run out while this process is busy and the data has long arrived."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._stall_seconds / 2):
                return await read()
        async with asyncio.timeout(self._stall_seconds / 2):
            return await read()


async def _raise_refusals(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """This is a middleware because a failed WebSocket handshake would hide the answer's body, which names the cause."""
    response = await send(request)
    if response.status < 400:
        return response
    async with response:
        detail = (await response.content.read(4096)).decode(errors="replace")
    wait = response.headers.get("Retry-After", "")
    tokenless = None if "Authorization" in request.headers else request.url.origin()
    raise RefusedError(response.status, detail, wait=float(wait) if wait.isdecimal() else 0, tokenless=tokenless)
