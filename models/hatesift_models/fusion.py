"""The members' mean and the stack's opinion, joined into one calibrated score."""

import numpy as np
from pydantic import BaseModel

from hatesift_models.labels import HATE
from hatesift_models.network.weights import Array

_EDGE = 1e-6


def sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))


def opinions(ensemble: Array, stacked: Array) -> Array:
    """The two log-odds of hate that the fusion weighs."""
    hate = np.column_stack([ensemble[:, HATE], stacked]).astype(np.float64).clip(_EDGE, 1 - _EDGE)
    return np.asarray(np.log(hate / (1 - hate)))


class Fusion(BaseModel, frozen=True):
    ensemble: float
    stacked: float
    bias: float

    def __call__(self, ensemble: Array, stacked: Array) -> Array:
        """The stack knows only hate, so the members alone divide the rest between offensive and normal."""
        hate = sigmoid((opinions(ensemble, stacked) * [self.ensemble, self.stacked]).sum(1, keepdims=True) + self.bias)
        rest = np.delete(ensemble, HATE, 1).astype(np.float64) + _EDGE**2
        return np.hstack([hate, (1 - hate) * rest / rest.sum(1, keepdims=True)])


class Thresholds(BaseModel, frozen=True):
    """On the fused probability of hate."""

    review: float
    hate: float
    alert: float
