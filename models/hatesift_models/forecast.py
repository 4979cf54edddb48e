"""What the screen expects the full model to say, and how likely it is to be wrong about a decision."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from hatesift_models.arrays import Array
from hatesift_models.bundle import Manifest
from hatesift_models.fusion import sigmoid
from hatesift_models.labels import HATE, NORMAL, OFFENSIVE
from hatesift_models.opinions import Opinions

# For each score, the screen gives the chance that the full model's lies above each of these levels.
LEVELS = np.array([0.005, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95])
EVEN = 0.5  # from this share of what is not hate, a post is offensive
# Moderators are told of these, and are shown what only the full model gives, such as the members and the targets.
ALERTING = ("hate", "threat")

Threshold = tuple[str, float]  # a score's name, and a value at which some decision turns

_EDGES = np.array([0, *LEVELS, 1])
_TINY = 1e-12


def score_names(manifest: Manifest) -> list[str]:
    return ["hate", "offensive", *manifest.attributes]


def score_table(opinions: Opinions) -> Array:
    """[rows, `score_names`]. Here `offensive` is a share of what is not hate, so that it is free of `hate`."""
    scores = opinions.scores
    offensive = scores[:, OFFENSIVE] / (scores[:, OFFENSIVE] + scores[:, NORMAL] + _TINY)
    return np.column_stack([scores[:, HATE], offensive, opinions.attributes])


def own_thresholds(manifest: Manifest) -> frozenset[Threshold]:
    """Those of the labels and the default alerts, and the one from which a post counts as toxic."""
    attributes = {(name, value) for name, value in manifest.attributes.items() if name in ("toxicity", "threat")}
    return frozenset({("hate", manifest.thresholds.review), ("offensive", EVEN), *attributes})


@dataclass(frozen=True)
class Forecast:
    chances: Array  # [windows, scores, edges], falling from 1 at a score of 0 to 0 at a score of 1
    manifest: Manifest

    @classmethod
    def of(cls, logits: Array, manifest: Manifest) -> "Forecast":
        """`logits` has a row for each window, with the levels of one score after another."""
        by_score = logits.astype(np.float64).reshape(len(logits), -1, len(LEVELS))
        chances = np.pad(sigmoid(by_score), [(0, 0), (0, 0), (1, 1)], constant_values=(1, 0))
        # The outputs learn apart. Whatever is above a level is above all lower ones too.
        return cls(np.maximum.accumulate(chances[..., ::-1], axis=-1)[..., ::-1], manifest)

    @cached_property
    def opinions(self) -> Opinions:
        """Each score is the mean of what the full model may say."""
        means = np.trapezoid(self.chances, _EDGES)
        hate = means[:, 0]
        offensive = (1 - hate) * means[:, 1]
        scores = np.column_stack([hate, offensive, 1 - hate - offensive])
        return Opinions.without_members(scores, means[:, 2:], self.manifest)

    def doubts(self, thresholds: Iterable[Threshold]) -> Array:
        """For each window, the chances that the full model is on the other side of each threshold, added up."""
        doubts = np.zeros(len(self.chances))
        for name, is_above, chance_above in self._at(thresholds):
            if_above = np.inf if name in ALERTING else 1 - chance_above
            doubts += np.where(is_above, if_above, chance_above)
        return doubts

    def is_below(self, thresholds: Iterable[Threshold]) -> Array:
        return np.asarray(~np.any([is_above for _, is_above, _ in self._at(thresholds)], 0))

    def _at(self, thresholds: Iterable[Threshold]) -> Iterator[tuple[str, Array, Array]]:
        """For each threshold: its score's name, whether the screen's score reaches it, and the full model's chance."""
        names = score_names(self.manifest)
        table = score_table(self.opinions)
        for name, value in sorted(thresholds):
            if name in names:
                column = names.index(name)
                yield name, table[:, column] >= value, (self.chances[:, column] * _between_edges(value)).sum(-1)


@lru_cache
def _between_edges(value: float) -> Array:
    """The weights that interpolate, at this value, whatever is known at the edges."""
    return np.array([np.interp(value, _EDGES, unit) for unit in np.eye(len(_EDGES))])
