"""`/v1/score` against `score`, per CPU-second of the server, and a lone request's latency."""

import asyncio
import time
from collections.abc import Iterator

import aiohttp
import numpy as np
import psutil

from benchmarks.measuring import cpu_seconds, label_all, scratch, started, table
from benchmarks.posts import announced_texts, as_post, posts_parser
from tests.services.servers import free_port

CLIENTS = 64
LONE_REQUESTS = 300


def main() -> None:
    parser = posts_parser(__doc__)
    parser.set_defaults(count=12_800)
    arguments = parser.parse_args()
    texts = announced_texts(arguments.posts, arguments.count)
    baseline = len(texts) / label_all("score", texts).cpu_seconds
    port = free_port()
    with (
        scratch() as folder,
        started("serve", "--port", port, cache_size=0, database=f"sqlite:///{folder}/api.db") as server,
    ):
        rows = asyncio.run(load(f"http://127.0.0.1:{port}", server, texts, baseline))
    table(["`/v1/score`", ""], *rows)


async def load(address: str, server: psutil.Process, texts: list[str], baseline: float) -> list[tuple[str, str]]:
    async def ask(batch: list[str]) -> float:
        start = time.perf_counter()
        async with session.post("/v1/score", json={"posts": [as_post(*each) for each in enumerate(batch)]}) as response:
            assert len((await response.json())["results"]) == len(batch)
        return time.perf_counter() - start

    async def client(batches: Iterator[list[str]]) -> None:
        for batch in batches:
            await ask(batch)

    rows = []
    async with aiohttp.ClientSession(address) as session:
        while not any(connection.status == "LISTEN" for connection in server.net_connections()):
            await asyncio.sleep(0.1)
        await ask(texts[-100:])
        for size in (1, 100):
            batches = (texts[first : first + size] for first in range(0, len(texts), size))
            before = cpu_seconds(server)
            await asyncio.gather(*(client(batches) for _ in range(CLIENTS)))
            rate = len(texts) / (cpu_seconds(server) - before)
            rows.append((f"{CLIENTS} clients, posts a request: {size}. Against `score`", f"{rate / baseline:.0%}"))
        waits = [await ask([text]) for text in texts[:LONE_REQUESTS]]
    median, slow = np.percentile(waits, [50, 95]) * 1000
    return [*rows, ("A lone request: median; p95", f"{median:.1f} ms; {slow:.1f} ms")]
