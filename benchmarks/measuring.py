"""What the benchmarks share: distinct posts, a stopwatch for processes, and tables."""

import html
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import orjson
import psutil

from hatesift_files.rows import InputFile
from hatesift_models.text.normalise import normalise
from hatesift_stream.events.posts import Post
from hatesift_stream.sources.reader import Reader

HATESIFT = [sys.executable, "-m", "hatesift_stream"]


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    printed: str


def distinct_texts(path: Path) -> list[str]:
    """In a seeded order, and distinct as the model sees them, so that nothing can be looked up.

    Entities are decoded, since a peer would otherwise pay for tokens that Hatesift never sees.
    """
    posts = (item for item in Reader().file(InputFile(path)) if isinstance(item, Post))
    texts = list({normalise(post.text): html.unescape(post.text) for post in posts}.values())
    random.Random(0).shuffle(texts)
    return texts


def extended(texts: list[str], count: int) -> list[str]:
    """Where the real posts run out, one's first half is joined to another's second."""
    draw, more = random.Random(0), dict.fromkeys(texts[:count])
    while len(more) < count:
        first, second = (text.split() for text in draw.sample(texts, 2))
        more[" ".join(first[: len(first) // 2] + second[len(second) // 2 :])] = None
    return list(more)


def as_post(n: int, text: str) -> dict[str, str]:
    return {"id": str(10**18 + n), "text": text, "author": str(n % 9973), "lang": "en"}


def write_posts(path: Path, texts: Iterable[str]) -> Path:
    path.write_bytes(b"".join(orjson.dumps(as_post(n, text)) + b"\n" for n, text in enumerate(texts)))
    return path


def measure(*command: object) -> Usage:
    """From start to exit. The memory is the peak of the process and its children."""
    start, before, peak = time.perf_counter(), os.times(), 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True))))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.2)
        if process.returncode:
            sys.exit(f"Failed: {command}")
        seconds, after = time.perf_counter() - start, os.times()
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        return Usage(seconds, cpu, peak / 1e6, process.stdout.read())


@contextmanager
def started(*arguments: object, **settings: object) -> Iterator[psutil.Popen]:
    own = {f"HATESIFT_{name.upper()}": str(value) for name, value in settings.items()}
    with psutil.Popen([*HATESIFT, *map(str, arguments)], env=os.environ | own, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def table(header: Iterable[str], *rows: Iterable[object]) -> None:
    lines = [list(header), *([f"{cell:,.1f}" if isinstance(cell, float) else cell for cell in row] for row in rows)]
    lines.insert(1, ["---", *["---:"] * (len(lines[0]) - 1)])
    print("", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)
