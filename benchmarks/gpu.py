"""The CUDA path, and what the host could feed it. `--device cpu` tries the script itself where there is no card."""

import multiprocessing
import os
import random
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from functools import partial
from pathlib import Path
from threading import Barrier
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from benchmarks.measuring import extended, table
from hatesift_models.bundle import Bundle
from hatesift_models.network.engine import Engine, usable_cores
from hatesift_models.registry import STARTER
from hatesift_models.scorer import Scorer
from hatesift_models.text.normalise import normalise
from hatesift_models.text.windows import Windower
from hatesift_stream.events.posts import Post
from hatesift_stream.scoring.files import write_scores, writing
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings

if TYPE_CHECKING:
    from hatesift_models.network.torch_engine import TorchEngine

T = TypeVar("T")
R = TypeVar("R")
_TIMINGS = 31


class NoNetwork:
    """Answers at once, with vectors as varied as real ones."""

    name, is_coarse, batch_tokens, place = "none", False, 65_536, staticmethod(np.asarray)

    def __init__(self) -> None:
        real = load_scorer(Settings.load(model=str(STARTER), device="cpu")).engine
        self.tokenizer = real.tokenizer
        self._answers = real(np.random.default_rng(0).integers(1000, 9000, (64, 12)).tolist())

    def __call__(self, windows: Sequence[Sequence[int]], exact: bool = False) -> tuple[np.ndarray, ...]:
        return tuple(answer[np.arange(len(windows)) % 64] for answer in self._answers)


def host(texts: list[str]) -> None:
    engine, texts = NoNetwork(), extended(texts, 100_000)
    before = time.process_time()
    start, end = _label(engine, texts)
    cost = (time.process_time() - before) / len(texts) * 1e6
    table(
        ["", "Posts a second", "CPU µs a post"],
        ("Text to event, all but the network", len(texts) / (end - start), cost),
    )


def gpu(texts: list[str], device: str) -> None:
    import torch

    posts, processes = (200_000, max(usable_cores() - 2, 1)) if device == "cuda" else (200, 2)
    engine = _engine(device)
    windows = [
        window.ids for window in Windower(engine.tokenizer, 96).first(list(map(normalise, texts[: posts // 25])))
    ]
    network_rate = _network_rate(engine, windows)
    start, end = _label(engine, extended(texts, posts))
    many = extended(texts, posts * processes // 2)
    spans = together(partial(_label_with_others, device), [many[n::processes] for n in range(processes)])
    table(
        [torch.cuda.get_device_name() if device == "cuda" else "A trial on the CPU", ""],
        ("Trunk and members, ids on the card, every batch of a new shape: posts a second", network_rate),
        ("Text to event, one process", posts / (end - start)),
        (f"Text to event, {processes} processes", len(many) / float(np.ptp(spans))),
        ("One post through the model", f"{_median(lambda: engine(windows[:1])) * 1000:.2f} ms"),
    )


def together(work: Callable[[T, Barrier], R], shares: Sequence[T]) -> list[R]:
    """A process for each share. If one fails or dies, the others do not wait for it at the barrier."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(shares), context) as pool:
        barrier = manager.Barrier(len(shares))
        futures = [pool.submit(work, share, barrier) for share in shares]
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


def _label(engine: Engine, texts: list[str], before_start: Callable[[], object] = lambda: None) -> tuple[float, float]:
    scorer = Scorer(Bundle.open(STARTER), engine)
    assert scorer.is_sound()
    before_start()
    start = time.time()
    with writing(Path(os.devnull), (), ()) as write:
        write_scores((Post(str(n), text) for n, text in enumerate(texts)), scorer, write, quietly=True)
    return start, time.time()


def _label_with_others(device: str, texts: list[str], barrier: Barrier) -> tuple[float, float]:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    return _label(_engine(device), texts, barrier.wait)


def _median(work: Callable[[], object]) -> float:
    def seconds() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(seconds() for _ in range(_TIMINGS))
