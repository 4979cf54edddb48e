"""The CUDA path. `--device cpu` tries the benchmark itself where there is no card."""

import multiprocessing
import os
import random
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from functools import partial
from threading import Barrier
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from benchmarks.host import text_to_event
from benchmarks.measuring import median_seconds, table
from benchmarks.posts import announced_texts, extended, posts_parser
from hatesift_models.bundle import Bundle
from hatesift_models.network.engine import resolve_device, usable_cores
from hatesift_models.registry import STARTER
from hatesift_models.scorer import Scorer
from hatesift_models.text.normalise import normalise

if TYPE_CHECKING:
    from hatesift_models.network.torch_engine import TorchEngine

T = TypeVar("T")
R = TypeVar("R")
_TIMINGS = 31
_POSTS = {"cuda": 200_000, "cpu": 200}
_BATCHES = 25  # The network is timed on batches so large that this many would hold all the posts.


def main() -> None:
    parser = posts_parser(__doc__)
    parser.add_argument("--device", choices=_POSTS)
    arguments = parser.parse_args()
    if arguments.device is None and resolve_device("auto") == "cpu":
        print("\nThere is no GPU, so CUDA is not measured.")
    else:
        measure_device(announced_texts(arguments.posts, arguments.count), arguments.device or "cuda")


def measure_device(texts: list[str], device: str) -> None:
    import torch

    posts = _POSTS[device]
    processes = max(usable_cores() - 2, 1) if device == "cuda" else 2
    engine = _engine(device)
    cut = Scorer(Bundle.open(STARTER), engine).windows([normalise(text) for text in texts[: posts // _BATCHES]])
    windows = [post[0].ids for post in cut]
    network_rate = _network_rate(engine, windows)
    one_post = median_seconds(lambda: engine(windows[:1]), _TIMINGS, time.perf_counter)
    start, end = text_to_event(engine, extended(texts, posts))
    many = extended(texts, posts * processes // 2)
    spans = together(partial(_label_with_others, device), [many[n::processes] for n in range(processes)])
    table(
        [torch.cuda.get_device_name() if device == "cuda" else "A trial on the CPU", ""],
        ("Trunk and members, ids on the card, every batch of a new shape: posts a second", network_rate),
        ("Text to event, one process", posts / (end - start)),
        (f"Text to event, {processes} processes", len(many) / float(np.ptp(spans))),
        ("One post through the model", f"{one_post * 1000:.2f} ms"),
    )


def together(work: Callable[[T, Barrier], R], shares: Sequence[T]) -> list[R]:
    """A process for each share. If one fails or dies, the others do not wait for it at the barrier."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(shares), context) as pool:
        barrier = manager.Barrier(len(shares))
        futures = [pool.submit(work, share, barrier) for share in shares]
        pool.submit(int)  # The pool may not notice that its newest process has died until it is given more work.
        first_to_end, _ = wait(futures, return_when=FIRST_EXCEPTION)
        barrier.abort()
        for future in first_to_end:
            future.result()  # raises the cause, and not another process's broken barrier
        return [future.result() for future in futures]


def _network_rate(engine: "TorchEngine", windows: list[list[int]]) -> float:
    """A feed never repeats a batch's shape, so a kernel that is prepared for each shape must not look fast here."""
    import torch

    draw = random.Random(0)
    rates = []
    for _ in range(_TIMINGS):
        batch = draw.sample(windows, draw.randint(len(windows) // 2, len(windows)))
        packed = engine.network.pack(sorted(batch, key=len))
        start = time.perf_counter()
        with torch.inference_mode():
            engine.network.forward(*packed)[0].cpu()
        rates.append(len(batch) / (time.perf_counter() - start))
    return statistics.median(rates)


def _engine(device: str) -> "TorchEngine":
    import torch

    from hatesift_models.network.backbone import load_tuned
    from hatesift_models.network.torch_engine import TorchEngine

    return TorchEngine(load_tuned(Bundle.open(STARTER)), device, torch.float16 if device == "cuda" else torch.float32)


def _label_with_others(device: str, texts: list[str], barrier: Barrier) -> tuple[float, float]:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    return text_to_event(_engine(device), texts, barrier.wait)
