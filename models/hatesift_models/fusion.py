"""The members' mean and the stack's opinion, joined into one calibrated score."""

from collections.abc import Sequence
from operator import not_

import numpy as np
from pydantic import BaseModel, Field

from hatesift_models.arrays import Array
from hatesift_models.labels import HATE, NORMAL, OFFENSIVE

_EDGE = 1e-6
_WIDE_SPREAD = 0.5


def sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))


def log_odds(probabilities: Array) -> Array:
    inside = probabilities.astype(np.float64).clip(_EDGE, 1 - _EDGE)
    return np.asarray(np.log(inside / (1 - inside)))


def fusion_inputs(ensemble: Array, stacked: Array) -> Array:
    """The two log-odds of hate that the fusion weighs."""
    return log_odds(np.column_stack([ensemble[:, HATE], stacked]))


class Fusion(BaseModel, frozen=True):
    """Weights and biases on log-odds. A field that is left empty stays out of the manifest and its checksum."""

    ensemble: float
    stacked: float
    bias: float
    language_biases: dict[str, float] = Field({}, exclude_if=not_)  # added to the bias, for posts in that language
    offensive_bias: float = Field(0, exclude_if=not_)

    def __call__(self, ensemble: Array, stacked: Array, languages: Sequence[str | None] = ()) -> Array:
        """The stack knows only hate, so the members alone divide the rest between offensive and normal."""
        margin = (fusion_inputs(ensemble, stacked) * [self.ensemble, self.stacked]).sum(1) + self.bias
        if self.language_biases and len(languages):
            margin += [self.language_biases.get(language or "", 0) for language in languages]
        hate = sigmoid(margin)[:, None]
        rest = ensemble[:, [OFFENSIVE, NORMAL]].astype(np.float64) + _EDGE**2
        rest *= [np.exp(self.offensive_bias), 1]
        return np.hstack([hate, (1 - hate) * rest / rest.sum(1, keepdims=True)])


class Thresholds(BaseModel, frozen=True):
    """On the fused probability of hate, but for `disagreement`, which is on a score's spread."""

    review: float
    hate: float
    alert: float
    disagreement: float = Field(_WIDE_SPREAD, exclude_if=lambda spread: spread == _WIDE_SPREAD)
