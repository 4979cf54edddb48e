"""Whom a hateful post attacks: one logistic regression per target, on the post's stems and its sentence vector."""

from collections.abc import Sequence
from dataclasses import dataclass

from hatesift_models.arrays import Array
from hatesift_models.stack import WordVectors


@dataclass(frozen=True)
class TargetModel:
    names: Sequence[str]
    words: WordVectors
    weights: Array  # [words + 1 for the bias, targets]
    vector_weights: Array | None = None  # [width, targets], which carry over to other languages. Format 1 has none.

    def find(self, text: str, vector: Array) -> list[str]:
        margins = self.weights[[*set(self.words.rows(text)), -1]].sum(0)
        if self.vector_weights is not None:
            margins = margins + vector @ self.vector_weights
        return [name for name, margin in zip(self.names, margins, strict=True) if margin >= 0]
