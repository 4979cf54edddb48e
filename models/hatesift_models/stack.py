"""The stacked model as it is served: word2vec and trunk vectors in, the probability of hate out."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from itertools import chain

import numpy as np
import Stemmer

from hatesift_models.arrays import Array, Weights, library, to_host
from hatesift_models.fusion import sigmoid
from hatesift_models.text.memo import Memo

_WORD = re.compile(r"[^\W\d_]{2,}")
_stemmers = threading.local()  # a stemmer must not be shared between threads


def stems(text: str) -> list[str]:
    """The stacking paper's preprocessing, on normalised text."""
    return list(_stemmer().stemWords([word for word in _WORD.findall(text.lower()) if word != "http"]))


def _stemmer() -> Stemmer.Stemmer:
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english", maxCacheSize=0)  # its callers have faster memos
    return _stemmers.english


class WordVectors:
    def __init__(self, words: Sequence[str], vectors: Array) -> None:
        index = {word: n for n, word in enumerate(words)}
        self.index = index
        self.vectors = vectors.astype(np.float32)
        self._rows = Memo(lambda piece: tuple(index[stem] for stem in stems(piece) if stem in index))

    def rank(self, word: str) -> int | None:
        """A word's place in the vocabulary, which is sorted by frequency."""
        return self.index.get(_stemmer().stemWord(word))

    def rows(self, text: str) -> list[int]:
        rows: list[int] = []
        for piece in text.split():
            rows += self._rows[piece]
        return rows

    def features(self, texts: Sequence[str], sentence_vectors: Array) -> Array:
        """Each text's mean word vector, followed by its sentence vector."""
        rows = list(map(self.rows, texts))
        counts = np.array(list(map(len, rows)))
        starts = counts.cumsum() - counts
        all_rows = np.fromiter(chain.from_iterable(rows), np.intp)
        means = np.zeros((len(texts), self.vectors.shape[1]), np.float32)
        for count in np.unique(counts[counts > 0]):  # texts with as many words form one rectangle
            alike = np.flatnonzero(counts == count)
            rectangle = all_rows[starts[alike] + np.arange(count)[:, None]]
            means[alike] = self.vectors.take(rectangle, axis=0).sum(0) / np.float32(count)
        xp = library(sentence_vectors)
        return xp.hstack([xp.asarray(means, device=sentence_vectors.device), sentence_vectors])  # type: ignore[no-any-return]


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
        xp = library(features)
        posts, width = features.shape
        starts = xp.arange(0, posts * width, width, device=features.device)[:, None]
        nodes = self.roots[None]
        previous = None
        while previous is None or (nodes != previous).any():
            right = features.take(starts + self.feature.take(nodes)) >= self.threshold.take(nodes)
            previous = nodes
            nodes = self.children.take(2 * nodes + right)
        # einsum, unlike @, wakes no BLAS threads to compete with the network.
        linear = xp.einsum("pf,lf->pl", features, self.linear) + self.linear_bias
        return xp.column_stack([linear, self.threshold.take(nodes).sum(1)])  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Stack:
    """The meta-learner sees the base learners' margins and the features themselves."""

    words: WordVectors
    base: BaseLearners
    meta: Array  # [base learners + features + 1 for the bias]

    def predict(self, texts: Sequence[str], sentence_vectors: Array) -> Array:
        features = self.words.features(texts, sentence_vectors)
        xp = library(features)
        inputs = xp.hstack([self.base.predict(features), features])
        return sigmoid(to_host(xp.einsum("pf,f->p", inputs, self.meta[:-1]) + self.meta[-1]))

    @property
    def sentence_width(self) -> int:
        return int(self.base.linear.shape[1] - self.words.vectors.shape[1])

    def to_arrays(self) -> Weights:
        words = np.frombuffer("\n".join(self.words.index).encode(), np.uint8)
        return {"words": words, "vectors": self.words.vectors.astype(np.float16), "meta": self.meta, **vars(self.base)}

    @classmethod
    def from_arrays(cls, arrays: Weights, place: Callable[[Array], Array] = np.asarray) -> "Stack":
        """`place` puts the learners where the sentence vectors will be."""
        words = WordVectors(arrays["words"].tobytes().decode().split("\n"), arrays["vectors"])
        base = BaseLearners(*(place(arrays[field.name]) for field in fields(BaseLearners)))
        return cls(words, base, place(arrays["meta"]))
