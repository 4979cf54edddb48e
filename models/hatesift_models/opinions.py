"""What every part of a model says about some windows, as named arrays with a row for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hatesift_models.arrays import Array
from hatesift_models.bundle import Manifest
from hatesift_models.fusion import sigmoid
from hatesift_models.labels import ABUSE, HATE, LABELS, NORMAL, OFFENSIVE

_LEEWAY = 0.1  # how far an attribute may stand above toxicity


def probabilities(logits: Array) -> Array:
    """A head's outputs are the labels, which share a probability of 1, and then the independent attributes."""
    labels, attributes = np.split(logits.astype(np.float64), [len(LABELS)], axis=-1)
    odds = np.exp(labels - labels.max(-1, keepdims=True))
    return np.concatenate([odds / odds.sum(-1, keepdims=True), sigmoid(attributes)], axis=-1)


class Opinions(NamedTuple):
    scores: Array  # [rows, labels], fused and calibrated
    ensemble: Array  # [rows, labels], the members' mean
    stacked: Array  # [rows], the stack's probability of hate
    members: Array  # [rows, members], each one's probability of hate
    attributes: Array  # [rows, the bundle's attributes]

    @classmethod
    def of(cls, members: Array, stacked: Array, languages: Sequence[str | None], manifest: Manifest) -> "Opinions":
        """`members` are probabilities, [rows, members, outputs]."""
        ensemble, attributes = np.split(members.mean(1), [len(LABELS)], axis=1)
        scores = manifest.fusion(ensemble, stacked, languages)
        _make_agree(scores, attributes, list(manifest.attributes))
        return cls(scores, ensemble, stacked.astype(np.float64), members[..., HATE], attributes)

    @classmethod
    def without_members(cls, scores: Array, attributes: Array, manifest: Manifest) -> "Opinions":
        """The screen's. What only the full model can give has no columns."""
        _make_agree(scores, attributes, list(manifest.attributes))
        nothing = np.empty((len(scores), 0))
        return cls(scores, nothing, nothing, nothing, attributes)

    def take(self, rows: Array) -> "Opinions":
        return Opinions(*(array[rows] for array in self))

    def move_towards(self, other: "Opinions", rows: Array, shares: Array) -> None:
        """`other` and `shares` have an entry for each of the `rows`."""
        for ours, theirs in zip(self, other, strict=True):
            ours[rows] += ((theirs - ours[rows]).T * shares).T

    def pooled(self, posts: Array, worst: Array) -> "Opinions":
        """A row for each post, where `posts` gives each window's post, and `worst` each post's most hateful window.

        Every score is pooled on its own, so that talk of politics in one window hides no insult in another.
        """
        pooled = self.take(worst)
        np.maximum.at(pooled.attributes, posts, self.attributes)
        np.minimum.at(pooled.scores[:, NORMAL], posts, self.scores[:, NORMAL])
        pooled.scores[:, OFFENSIVE] = (1 - pooled.scores[:, HATE] - pooled.scores[:, NORMAL]).clip(0)
        return pooled


def _make_agree(scores: Array, attributes: Array, names: list[str]) -> None:
    """Heads learn apart, and can contradict each other. The graver opinion wins."""
    not_hate = 1 - scores[:, HATE]
    for column, name in enumerate(names):
        if name in ABUSE:
            scores[:, OFFENSIVE] = np.maximum(scores[:, OFFENSIVE], not_hate * attributes[:, column])
            scores[:, NORMAL] = not_hate - scores[:, OFFENSIVE]
    if "toxicity" in names:
        toxicity = names.index("toxicity")
        attributes[:, toxicity] = np.max([attributes[:, toxicity], attributes.max(1) - _LEEWAY, scores[:, HATE]], 0)
