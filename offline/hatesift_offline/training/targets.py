"""The target model, from those attacks whose targets the data names."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MultiLabelBinarizer

from hatesift_models.arrays import Array, Weights
from hatesift_models.labels import TARGETS
from hatesift_models.stack import WordVectors
from hatesift_offline.data.examples import Example

_LEAST_EXAMPLES = 20


def fit_targets(examples: Sequence[Example], vectors: Array, words: WordVectors) -> tuple[list[str], Weights]:
    """The targets that have enough examples for and against, and the bundle's part `targets`."""
    attacks = [n for n, example in enumerate(examples) if example.targets and example.label in ("hate", "offensive")]
    stems = MultiLabelBinarizer(classes=range(len(words.index)), sparse_output=True)
    present = stems.fit_transform(words.rows(examples[n].text) for n in attacks)
    features = scipy.sparse.hstack([vectors[attacks], present], "csr")
    learnt = {}
    for target in TARGETS:
        named = np.array([target in (examples[n].targets or ()) for n in attacks], bool)
        if min(named.sum(), (~named).sum()) >= _LEAST_EXAMPLES:
            model = LogisticRegression(class_weight="balanced", max_iter=1000).fit(features, named)
            learnt[target] = np.append(model.coef_[0], model.intercept_)
    table = np.array(list(learnt.values()), np.float16).reshape(len(learnt), features.shape[1] + 1).T
    on_vectors, on_words = np.split(table, [vectors.shape[1]])
    return list(learnt), {"weights": on_words, "vector_weights": on_vectors}
