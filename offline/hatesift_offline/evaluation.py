"""A bundle's accuracy on labelled posts, measured on the path that serves it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hatesift_models.progress import progress
from hatesift_models.scorer import Score, Scorer
from hatesift_offline.data.examples import Example
from hatesift_offline.metrics import hate_metrics


def evaluate(scorer: Scorer, examples: Sequence[Example]) -> dict[str, Any]:
    """An unscored post counts as not flagged, since that is what happens to it in a feed."""
    results: list[Score] = []
    with progress(None, "Evaluating", total=len(examples), unit="post") as bar:
        for batch in scorer.stream(examples, lambda example: example.text):
            results.extend(score for _, score in batch)
            bar.update(len(batch))
    hate = np.array([example.label == "hate" for example in examples])
    flagged = np.array([score.label == "hate" for score in results])
    scores = np.array([score.scores["hate"] if score.scores else 0 for score in results])
    return {
        "model": scorer.manifest.version,
        "posts": len(examples),
        "hateful": int(hate.sum()),
        "unscored": sum(score.label == "unscored" for score in results),
        "auc": None,
        **hate_metrics(hate, flagged, scores),
    }
