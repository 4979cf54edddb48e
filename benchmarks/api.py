"""The HTTP API of `hatesift up` against `score`, per CPU-second of the server, and a lone request's latency."""

import asyncio
import time
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import aiohttp
import numpy as np
import psutil

from benchmarks.measuring import cpu_seconds, label_all, scratch, started, table
from benchmarks.posts import announced_texts, as_post, posts_parser, write_posts
from hatesift_models.text.normalise import normalise
from tests.services.servers import free_port

CLIENTS = 64
LONE_REQUESTS = 200

Posts = list[dict[str, str]]


class Route(NamedTuple):
    path: str
    body: Callable[[Posts], object]
    sizes: tuple[int, ...] = (1, 100)  # posts a request


def as_comment(posts: Posts) -> object:
    (post,) = posts
    return {"comment": {"text": post["text"]}, "languages": ["en"], "requestedAttributes": {"TOXICITY": {}}}


ROUTES = (
    Route("/v1/score", lambda posts: {"posts": posts}),
    Route("/v1alpha1/comments:analyze", as_comment, sizes=(1,)),
    Route("/v1/reports", lambda posts: {"reports": [post | {"reporter": "52"} for post in posts]}),
)


def main() -> None:
    parser = posts_parser(__doc__)
    parser.set_defaults(count=6400)
    arguments = parser.parse_args()
    every = announced_texts(arguments.posts, arguments.count)
    texts = [text for text in every if normalise(text)]  # Perspective refuses an empty comment.
    start = label_all("score", texts[:1])
    baseline = len(texts) / (label_all("score", texts).cpu_seconds - start.cpu_seconds)
    port = free_port()
    with scratch() as folder:
        source = write_posts(folder / "posts.jsonl", texts[:1])
        with started("up", source, "--port", port, cache_size=0, home=folder / "home") as server:
            rows = asyncio.run(load(f"http://127.0.0.1:{port}", server, texts, baseline))
    table(["Route", "Posts a request", f"{CLIENTS} clients, against `score`", "A lone request: median; p95"], *rows)


async def load(address: str, server: psutil.Process, texts: list[str], baseline: float) -> list[list[object]]:
    ids = count(1)  # A report of a post that is stored already would cost less.

    async def ask(route: Route, batch: list[str]) -> float:
        body = route.body([as_post(next(ids), text) for text in batch])
        start = time.perf_counter()
        async with session.post(route.path, json=body) as response:
            await response.read()
        return time.perf_counter() - start

    async def client(route: Route, batches: Iterator[list[str]]) -> None:
        for batch in batches:
            await ask(route, batch)

    async def row(route: Route, size: int) -> list[object]:
        batches = [texts[first : first + size] for first in range(0, len(texts), size)]
        shared = iter(batches)
        before = cpu_seconds(server)
        await asyncio.gather(*(client(route, shared) for _ in range(CLIENTS)))
        rate = len(texts) / (cpu_seconds(server) - before)
        waits = [await ask(route, batch) for batch in batches[: max(LONE_REQUESTS // size, 10)]]
        median, slow = np.percentile(waits, [50, 95]) * 1000
        return [f"`{route.path}`", size, f"{rate / baseline:.0%}", f"{median:.1f} ms; {slow:.1f} ms"]

    async with aiohttp.ClientSession(address, raise_for_status=True) as session:
        while not any(connection.status == "LISTEN" for connection in server.net_connections()):
            await asyncio.sleep(0.1)
        await ask(ROUTES[0], texts[-100:])
        return [await row(route, size) for route in ROUTES for size in route.sizes]
