"""No client holds the server's memory or its connections for long, on any route."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import pytest
from fastapi import FastAPI, Request
from fastapi.responses import Response

from hatesift_stream.api import connections, guard
from hatesift_stream.api.app import create_app
from hatesift_stream.api.health import Health
from hatesift_stream.api.server import bind, serving
from hatesift_stream.settings import Settings

LARGE = 64 << 20


@asynccontextmanager
async def server():
    """Yields what opens a connection and sends some bytes."""
    desk = FastAPI()
    writers = []

    @desk.post("/echo")
    async def echo(request: Request):
        return Response(await request.body())

    @desk.get("/large")
    async def large():
        return Response(bytes(LARGE))

    @desk.get("/slow")
    async def slow():
        await asyncio.sleep(1)

    async def send(data):
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(address).port)
        writers.append(writer)
        writer.write(data)
        return reader

    settings = Settings.load()
    async with serving(create_app(settings, None, Health(), None, desk), bind(settings, 0)) as address:
        async with asyncio.timeout(20):
            yield send
        for writer in writers:
            writer.transport.abort()


def post(path, body, length=None):
    return b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (
        path.encode(),
        length or len(body),
        body,
    )


def get(path):
    return b"GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n" % path.encode()


async def status(reader):
    return int((await reader.readuntil(b"\r\n\r\n")).split()[1])


async def bytes_until_closed(reader):
    count = 0
    with suppress(ConnectionError):
        while part := await reader.read(1 << 20):
            count += len(part)
    return count


async def test_a_whole_form_reaches_the_desk():
    form = b"a" * 1_300_000
    async with server() as send:
        reader = await send(post("/desk/echo", form))
        assert await status(reader) == 200
        assert await reader.readexactly(len(form)) == form


@pytest.mark.parametrize("path", ["/desk/echo", "/docs", "/v1/score"])
async def test_a_body_that_never_ends_is_refused(path, monkeypatch):
    monkeypatch.setattr(guard, "_BODY_SECONDS", 0.1)
    async with server() as send:
        assert await status(await send(post(path, b"token=", length=100))) == 408


async def test_a_form_past_the_limit_is_refused_unread():
    async with server() as send:
        assert await status(await send(post("/desk/echo", b"", length=3 << 20))) == 413


@pytest.mark.parametrize(("limit", "value"), [("_OPEN_REQUESTS", 1), ("_OPEN_BYTES", 100)])
async def test_open_forms_are_bounded_and_crowd_out_neither_the_api_nor_the_probes(limit, value, monkeypatch):
    monkeypatch.setattr(guard, limit, value)
    async with server() as send:
        readers = [await send(post("/desk/echo", b"a" * 60, length=99)) for _ in range(2)]
        refused, waiting = await asyncio.wait(
            map(asyncio.create_task, map(status, readers)), return_when="FIRST_COMPLETED"
        )
        assert [task.result() for task in refused] == [429]
        waiting.pop().cancel()
        assert [await status(await send(get(path))) for path in ("/metrics", "/healthz")] == [200, 200]


@pytest.mark.parametrize("sent", [b"", b"GET /desk/ HTTP/1.1\r\nCookie: a"], ids=["nothing", "half a head"])
async def test_a_head_that_never_ends_loses_its_connection(sent, monkeypatch):
    monkeypatch.setattr(connections, "_CLIENT_SECONDS", 0.1)
    async with server() as send:
        assert await bytes_until_closed(await send(sent)) == 0


async def test_a_head_past_the_limit_loses_its_connection():
    async with server() as send:
        assert await bytes_until_closed(await send(b"GET /healthz HTTP/1.1\r\nCookie: " + b"a" * 100_000)) == 0


async def test_a_client_that_does_not_read_loses_its_connection(monkeypatch):
    monkeypatch.setattr(connections, "_CLIENT_SECONDS", 0.5)
    async with server() as send:
        reader = await send(get("/desk/large"))
        assert await status(reader) == 200
        await asyncio.sleep(1)
        assert await bytes_until_closed(reader) < LARGE


async def test_a_slow_answer_is_not_the_clients_fault(monkeypatch):
    monkeypatch.setattr(connections, "_CLIENT_SECONDS", 0.5)
    async with server() as send:
        assert await status(await send(get("/desk/slow"))) == 200
