"""The stacked model as it is served: word2vec and trunk vectors in, the probability of hate out."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import Stemmer

from hatesift_models.fusion import sigmoid
from hatesift_models.network.weights import Array, Weights

_WORD = re.compile(r"[^\W\d_]{2,}")
_stemmers = threading.local()  # a stemmer must not be shared between threads


def stems(text: str) -> list[str]:
    """The stacking paper's preprocessing, on normalised text."""
    return list(_stemmer().stemWords([word for word in _WORD.findall(text.lower()) if word != "http"]))


def _stemmer() -> Stemmer.Stemmer:
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english")
    return _stemmers.english


class WordVectors:
    def __init__(self, words: Sequence[str], vectors: Array) -> None:
        self.index = {word: n for n, word in enumerate(words)}
        self.vectors = vectors.astype(np.float32)

    def rank(self, word: str) -> int | None:
        """The vocabulary is sorted by frequency."""
        return self.index.get(_stemmer().stemWord(word))

    def rows(self, text: str) -> list[int]:
        return [self.index[stem] for stem in stems(text) if stem in self.index]

    def features(self, texts: Sequence[str], sentence_vectors: Array) -> Array:
        """Each text's mean word vector, followed by its sentence vector."""
        means = np.zeros((len(texts), self.vectors.shape[1]), np.float32)
        for mean, text in zip(means, texts, strict=True):
            if rows := self.rows(text):
                mean[:] = self.vectors[rows].sum(0) / len(rows)
        return np.hstack([means, sentence_vectors])


@dataclass(frozen=True)
class BaseLearners:
    """A linear SVM, a logistic regression and boosted trees, as plain arrays.

    The trees are one table of nodes in which a leaf points to itself, so all posts descend all trees at once.
    """

    linear: Array  # [SVM and regression, features]
    linear_bias: Array
    roots: Array
    feature: Array
    threshold: Array  # a leaf's value stands here, as in XGBoost's own format
    children: Array  # [nodes, (below the threshold, not below)]

    def predict(self, features: Array) -> Array:
        nodes = np.broadcast_to(self.roots, (len(features), len(self.roots)))
        while True:
            right = np.take_along_axis(features, self.feature[nodes], 1) >= self.threshold[nodes]
            nodes, previous = self.children[nodes, right.view(np.int8)], nodes
            if np.array_equal(nodes, previous):
                break
        # einsum, unlike @, wakes no BLAS threads to compete with the network.
        linear = np.einsum("pf,lf->pl", features, self.linear) + self.linear_bias
        return np.column_stack([linear, self.threshold[nodes].sum(1)])


@dataclass(frozen=True)
class Stack:
    """The meta-learner sees the base learners' margins and the features themselves."""

    words: WordVectors
    base: BaseLearners
    meta: Array  # [base learners + features + 1 for the bias]

    def predict(self, texts: Sequence[str], sentence_vectors: Array) -> Array:
        features = self.words.features(texts, sentence_vectors)
        inputs = np.hstack([self.base.predict(features), features])
        return sigmoid(np.einsum("pf,f->p", inputs, self.meta[:-1]) + self.meta[-1])

    def to_arrays(self) -> Weights:
        words = np.frombuffer("\n".join(self.words.index).encode(), np.uint8)
        return {"words": words, "vectors": self.words.vectors.astype(np.float16), "meta": self.meta, **vars(self.base)}

    @classmethod
    def from_arrays(cls, arrays: Weights) -> "Stack":
        words = WordVectors(arrays["words"].tobytes().decode().split("\n"), arrays["vectors"])
        return cls(words, BaseLearners(*(arrays[field.name] for field in fields(BaseLearners))), arrays["meta"])
