"""What a post costs the host outside the network, which is what limits a GPU worker."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.measuring import table
from benchmarks.posts import announced_texts, extended, posts_parser
from hatesift_models.bundle import Bundle
from hatesift_models.network.engine import Engine
from hatesift_models.registry import STARTER
from hatesift_models.scorer import Scorer
from hatesift_stream.events.posts import Post
from hatesift_stream.scoring.files import write_scores, writing
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings

POSTS = 100_000
STORED_ANSWERS = 64


class NoNetwork:
    """Answers at once, with vectors as varied as real ones."""

    name = "none"
    is_coarse = False
    batch_tokens = 65_536
    place = staticmethod(np.asarray)

    def __init__(self) -> None:
        real = load_scorer(Settings.load(model=str(STARTER), device="cpu")).engine
        self.tokenizer = real.tokenizer
        self._answers = real(np.random.default_rng(0).integers(1000, 9000, (STORED_ANSWERS, 12)).tolist())

    def __call__(self, windows: Sequence[Sequence[int]], exact: bool = False) -> tuple[np.ndarray, ...]:
        return tuple(answer[np.arange(len(windows)) % STORED_ANSWERS] for answer in self._answers)


def main() -> None:
    arguments = posts_parser(__doc__).parse_args()
    texts = extended(announced_texts(arguments.posts, arguments.count), arguments.count or POSTS)
    engine = NoNetwork()
    before = time.process_time()
    start, end = text_to_event(engine, texts)
    cost = (time.process_time() - before) / len(texts)
    table(
        ["", "Posts a second", "CPU µs a post"],
        ("Text to event, all but the network", len(texts) / (end - start), cost * 1e6),
    )


def text_to_event(
    engine: Engine, texts: list[str], when_ready: Callable[[], object] = lambda: None
) -> tuple[float, float]:
    """Gives the start and the end by the wall clock, which all processes share."""
    scorer = Scorer(Bundle.open(STARTER), engine)
    assert scorer.is_sound()
    when_ready()
    start = time.time()
    posts = (Post(id=str(n), text=text) for n, text in enumerate(texts))
    with writing(Path(os.devnull), (), ()) as write:
        write_scores(posts, scorer, write, quietly=True)
    return start, time.time()
