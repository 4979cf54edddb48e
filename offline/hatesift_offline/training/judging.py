"""How a bundle judges hate beside its members: the stack, the fusion of both, and the thresholds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hatesift_models.arrays import Array
from hatesift_models.fusion import Fusion, Thresholds
from hatesift_models.labels import HATE
from hatesift_models.stack import Stack, WordVectors
from hatesift_offline.data.examples import Example
from hatesift_offline.metrics import ensemble_gains, hate_metrics
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.calibration import NEVER_HATE, USUAL_THRESHOLDS, fit_fusion, fit_thresholds
from hatesift_offline.training.ensemble import Ensemble, Sentences
from hatesift_offline.training.stacking import fit_base_learners, fit_meta_learner, silent_stack


class Judge(NamedTuple):
    stack: Stack
    fusion: Fusion
    thresholds: Thresholds
    metrics: dict[str, dict[str, float]]  # on the development posts


def fit_judge(
    ensemble: Ensemble, words: WordVectors, sample: Sequence[Example], development: Sequence[Example], recipe: Recipe
) -> Judge:
    """Data without a single hateful post gives a bundle that never says hate."""
    if not any(example.is_hate for example in development):
        return Judge(silent_stack(words, ensemble.seen.vectors.shape[1]), NEVER_HATE, USUAL_THRESHOLDS, {})

    _, seen_features, seen_hate = _settled(sample, ensemble.seen, words)
    base = fit_base_learners(seen_features, seen_hate, recipe.stack, recipe.seed)
    rows, features, hate = _settled(development, ensemble.unseen, words)
    meta, stacked = fit_meta_learner(base, features, hate, recipe.seed)
    members = ensemble.members[rows]
    mean = members.mean(1)
    fusion = fit_fusion(mean, stacked, hate)
    fused = fusion(mean, stacked)[:, HATE]

    single = ensemble.single[rows, HATE]
    opinions = {"single": single, "ensemble": mean[:, HATE], "stacked": stacked, "fusion": fused}
    metrics = {part: hate_metrics(hate, scores >= 0.5, scores) for part, scores in opinions.items()}
    metrics["gains"] = ensemble_gains(hate, members[..., HATE], single)
    return Judge(Stack(words, base, meta), fusion, fit_thresholds(fused, hate), metrics)


def _settled(examples: Sequence[Example], sentences: Sentences, words: WordVectors) -> tuple[Array, Array, Array]:
    """The rows of those examples whose label says if they are hate, the stack's features for them, and the answer."""
    rows = np.flatnonzero([example.settles_hate for example in examples])
    features = words.features([sentences.texts[n] for n in rows.tolist()], sentences.vectors[rows])
    return rows, features, np.array([examples[n].is_hate for n in rows.tolist()])
