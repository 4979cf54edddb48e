"""The served full model against plain `transformers` in fp32, and against itself with one post at a time."""

import numpy as np

from benchmarks.measuring import table
from benchmarks.posts import announced_texts, posts_parser
from hatesift_models.scorer import Score, Scorer
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings
from tests.models.reference import PlainEngine


def main() -> None:
    parser = posts_parser(__doc__)
    parser.set_defaults(count=1000)
    arguments = parser.parse_args()
    texts = announced_texts(arguments.posts, arguments.count)
    served = load_scorer(Settings.load(screen=False))
    together = served.score(texts)
    alone = [served.score([text])[0] for text in texts]
    plain = Scorer(served.bundle, PlainEngine.of(served.bundle)).score(texts)
    table(
        [f"{served.engine.name} against", "Labels that agree", "Move in the score of hate: mean", "Largest"],
        ("Plain `transformers`", *differences(together, plain)),
        ("Itself, one post at a time", *differences(together, alone)),
    )


def differences(scores: list[Score], others: list[Score]) -> list[str]:
    pairs = list(zip(scores, others, strict=True))
    agreement = np.mean([one.label == other.label for one, other in pairs])
    moves = [abs(one.scores["hate"] - other.scores["hate"]) for one, other in pairs if one.scores and other.scores]
    return [f"{agreement:.2%}", f"{np.mean(moves):.6f}", f"{max(moves):.6f}"]
