"""Whom a hateful post attacks: one logistic regression per target, on the stems that the post holds."""

from dataclasses import dataclass

import numpy as np

from hatesift_models.network.weights import Array
from hatesift_models.stack import WordVectors


@dataclass(frozen=True)
class TargetModel:
    words: WordVectors
    weights: Array  # [words + 1 for the bias, targets]

    def predict(self, text: str) -> Array:
        """Each target's log-odds."""
        return np.asarray(self.weights[[*set(self.words.rows(text)), -1]].sum(0))
