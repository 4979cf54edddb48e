"""What a post costs the host outside the network, which is what limits a GPU worker."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.measuring import median_seconds, table
from benchmarks.posts import announced_texts, extended, posts_parser
from hatesift_models.bundle import Bundle
from hatesift_models.network.engine import Engine
from hatesift_models.registry import STARTER
from hatesift_models.scorer import Scorer
from hatesift_models.stack import Stack
from hatesift_stream.collector import collect_seldom
from hatesift_stream.events.posts import Post
from hatesift_stream.scoring.files import write_scores, writing
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings

POSTS = 100_000
STORED_ANSWERS = 64
A_BATCH = 1500
LOADS_EVERY_LIBRARY = "Tack sÃ¥ mycket 🙂"  # It is garbled, foreign, and has an emoji.


class NoNetwork:
    """Answers at once, with vectors as varied as real ones."""

    name = "none"
    is_coarse = False
    screen = None
    batch_tokens = 65_536
    place = staticmethod(np.asarray)

    def __init__(self) -> None:
        real = load_scorer(Settings.load(model=str(STARTER), device="cpu")).engine
        self.tokenizer = real.tokenizer
        self._answers = real(np.random.default_rng(0).integers(1000, 9000, (STORED_ANSWERS, 12)).tolist())

    def __call__(self, windows: Sequence[Sequence[int]], exact: bool = False) -> tuple[np.ndarray, ...]:
        return tuple(answer[np.arange(len(windows)) % STORED_ANSWERS] for answer in self._answers)


def main() -> None:
    """A word costs far less once it has been seen, so a long run on a real feed lies between the first two rows."""
    arguments = posts_parser(__doc__).parse_args()
    own = announced_texts(arguments.posts, arguments.count)
    recombined = extended(own, max(arguments.count or POSTS, len(own)))
    engine = NoNetwork()
    table(
        ["", "Posts a second", "CPU µs a post"],
        ("Text to event, on the file's posts, where many words are new", *rate_and_cost(engine, own)),
        ("The same, on many more posts that are made of those words", *rate_and_cost(engine, recombined)),
        ("Of either, the stack's learners, which on CUDA run on the card", "", learners_cost(engine, own)),
    )


def rate_and_cost(engine: Engine, texts: list[str]) -> tuple[float, float]:
    when_ready = []
    start, end = text_to_event(engine, texts, lambda: when_ready.append(time.process_time()))
    cpu_seconds = time.process_time() - when_ready[0]
    return len(texts) / (end - start), cpu_seconds / len(texts) * 1e6


def learners_cost(engine: Engine, texts: list[str]) -> float:
    stack = Stack.from_arrays(Bundle.open(STARTER).arrays("stack"))
    batch = texts[:A_BATCH]
    _, vectors = engine([[] for _ in batch])
    features = stack.words.features(batch, vectors)
    return median_seconds(lambda: stack.base.predict(features), runs=5) / len(batch) * 1e6


def text_to_event(
    engine: Engine, texts: list[str], when_ready: Callable[[], object] = lambda: None
) -> tuple[float, float]:
    """Gives the start and the end by the wall clock, which all processes share."""
    scorer = Scorer(Bundle.open(STARTER), engine)
    assert scorer.is_sound()
    scorer.score([LOADS_EVERY_LIBRARY])
    collect_seldom()
    when_ready()
    start = time.time()
    posts = (Post(id=str(n), text=text) for n, text in enumerate(texts))
    with writing(Path(os.devnull), (), ()) as write:
        write_scores(posts, scorer, write, quietly=True)
    return start, time.time()
