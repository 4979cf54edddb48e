"""What the full model says about some texts, which is what the screen learns from and is checked against."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hatesift_models.arrays import Array, to_host
from hatesift_models.batches import batches
from hatesift_models.forecast import score_table
from hatesift_models.progress import progress
from hatesift_models.scorer import Scorer
from hatesift_models.text.language import language_among


class Taught(NamedTuple):
    """A row for each window."""

    ids: list[list[int]]
    languages: Array
    scores: Array  # as in `score_table`
    vectors: Array


def teach(scorer: Scorer, texts: Sequence[str]) -> Taught:
    """The texts are normalised already."""
    pairs = [
        (window, language_among(text, scorer.manifest.languages))
        for text, windows in zip(texts, scorer.windows(texts), strict=True)
        for window in windows
    ]
    pairs.sort(key=lambda pair: len(pair[0].ids))
    scores = []
    vectors = []
    asked = progress(pairs, "Asking the full model", unit="post", leave=False)
    for batch in batches(asked, lambda pair: len(pair[0].ids), scorer.engine.batch_tokens):
        windows, languages = zip(*batch, strict=True)
        opinions, batch_vectors = scorer.full_model.one_pass(windows, languages, exact=False)
        scores.append(score_table(opinions))
        vectors.append(to_host(batch_vectors))
    ids = [window.ids for window, _ in pairs]
    return Taught(ids, np.array([language for _, language in pairs]), np.vstack(scores), np.vstack(vectors))
