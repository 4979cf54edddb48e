"""A connection as a series of frames, each one record's bytes. An empty frame is a keep-alive.

A frame is read only when it is asked for. So a slow consumer holds the server back, and its pauses are no stall.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import TypeVar

import orjson
from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, ClientSession, ClientWSTimeout, WSMsgType
from yarl import URL

from hatesift_files.records import MAX_RECORD_BYTES

T = TypeVar("T")
Frames = AsyncGenerator[bytes, None]

_KEPT_BYTES = MAX_RECORD_BYTES + 1  # enough for the reader to refuse it as too large
MAX_MESSAGE_BYTES = 16 << 20


class RefusedError(Exception):
    """The server's no, as an HTTP status or as a frame that stands for one."""

    def __init__(self, status: int, detail: str, *, wait: float = 0, tokenless: URL | None = None) -> None:
        self.status, self.detail, self.wait = status, detail, wait
        self.tokenless = tokenless  # the origin that was asked, if no token went there


class DroppedError(Exception):
    """The server announced that it ends the stream."""


async def raise_refusals(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """A middleware, since a failed WebSocket handshake would hide the answer's body, which names the cause."""
    response = await send(request)
    if response.status < 400:
        return response
    async with response:
        detail = (await response.content.read(4096)).decode(errors="replace")
    wait = response.headers.get("Retry-After", "")
    tokenless = None if "Authorization" in request.headers else request.url.origin()
    raise RefusedError(response.status, detail, wait=float(wait) if wait.isdecimal() else 0, tokenless=tokenless)


async def messages(session: ClientSession, url: URL, headers: dict[str, str], stall: float, *, pings: bool) -> Frames:
    """With `pings`, the server's pings count as keep-alives."""
    connecting = session.ws_connect(
        url,
        headers=headers,
        timeout=ClientWSTimeout(ws_close=min(stall, 1)),
        autoping=not pings,
        max_msg_size=MAX_MESSAGE_BYTES,
        decode_text=False,
    )
    async with await asyncio.wait_for(connecting, stall) as socket:
        while True:
            message = await _unless_stalled(socket.receive, stall)
            if message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                yield message.data[:_KEPT_BYTES]
            elif message.type is WSMsgType.PING:
                await socket.pong(message.data)
                yield b""
            elif message.type is not WSMsgType.PONG:
                return


async def lines(session: ClientSession, url: URL, headers: dict[str, str], stall: float) -> Frames:
    """A line that the connection's end cuts off is no record."""
    async with await asyncio.wait_for(session.get(url, headers=headers), stall) as response:
        line = bytearray()
        while received := await _unless_stalled(response.content.readany, stall):
            *ends, start = received.split(b"\n")
            for end in ends:
                yield bytes(line + end).removesuffix(b"\r")[:_KEPT_BYTES]
                line.clear()
            line += start[: _KEPT_BYTES - len(line)]


async def server_sent_events(stream: Frames) -> Frames:
    """Each event as the frame that Mastodon's WebSocket would send for it."""
    event, data = b"", bytearray()
    async with aclosing(stream):
        async for line in stream:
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
                event, data = b"", bytearray()


async def _unless_stalled(read: Callable[[], Awaitable[T]], seconds: float) -> T:
    """Two waits, since one can run out while this process is busy and the data has long arrived."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds / 2):
            return await read()
    async with asyncio.timeout(seconds / 2):
        return await read()
