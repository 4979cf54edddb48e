"""What the benchmarks share: stopwatches for processes and functions, and tables."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil
from confluent_kafka import Producer

from benchmarks.posts import write_posts

HATESIFT = [sys.executable, "-m", "hatesift_stream"]


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    printed: str


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def environment(**settings: object) -> dict[str, str]:
    return os.environ | {f"HATESIFT_{name.upper()}": str(value) for name, value in settings.items()}


def measure(*command: object, **settings: object) -> Usage:
    """From start to exit. The memory is the peak of the process and its children together."""
    start = time.perf_counter()
    cpu_before = _children_cpu_seconds()
    peak = 0
    with tempfile.TemporaryFile("w+") as printed:
        with psutil.Popen(list(map(str, command)), stdout=printed, env=environment(**settings)) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(member.memory_info().rss for member in family))
                with suppress(psutil.TimeoutExpired):
                    process.wait(0.2)
        if process.returncode:
            sys.exit(f"Failed: {command}")
        seconds = time.perf_counter() - start
        printed.seek(0)
        return Usage(seconds, _children_cpu_seconds() - cpu_before, peak, printed.read())


def label_all(command: str, texts: list[str]) -> Usage:
    """`hatesift score` or `hatesift run` on the texts, with the cache off."""
    prepare_the_model()
    with scratch() as folder:
        posts = write_posts(folder / "posts.jsonl", texts)
        labeled = folder / "labeled.jsonl"
        usage = measure(*HATESIFT, command, posts, "--out", labeled if command == "score" else folder, cache_size=0)
        if labeled.read_bytes().count(b"\n") != len(texts):
            sys.exit(f"hatesift {command} did not label every post once")
    return usage


@contextmanager
def started(*arguments: object, **settings: object) -> Iterator[psutil.Popen]:
    """A command of Hatesift's that runs until the block ends."""
    command = [*HATESIFT, *map(str, arguments)]
    with psutil.Popen(command, env=environment(**settings), stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()


def producer(broker: str, linger_ms: int = 5) -> Producer:
    """It holds any number of posts."""
    options = {"log_level": 0, "linger.ms": linger_ms, "queue.buffering.max.messages": 0}
    return Producer({"bootstrap.servers": broker, **options})


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def median_seconds(work: Callable[[], object], runs: int, clock: Callable[[], float] = time.process_time) -> float:
    return statistics.median(timeit.repeat(work, timer=clock, number=1, repeat=runs))


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"


def table(header: Iterable[str], *rows: Iterable[object]) -> None:
    """In Markdown, as the manual has them."""
    titles = list(header)
    alignment = ["---", *["---:"] * (len(titles) - 1)]
    print()
    for row in (titles, alignment, *rows):
        cells = (f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


@cache
def prepare_the_model() -> None:
    measure(*HATESIFT, "score", "--text", "A model's first use builds its CPU form, which is not to be timed.")


def _children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
