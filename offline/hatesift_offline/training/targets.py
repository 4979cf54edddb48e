"""The target model, from those attacks whose targets the data names."""

from collections.abc import Iterable

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MultiLabelBinarizer

from hatesift_models.labels import TARGETS
from hatesift_models.network.weights import Array
from hatesift_models.stack import WordVectors
from hatesift_offline.data.examples import Example

_LEAST_EXAMPLES = 20


def fit_targets(examples: Iterable[Example], words: WordVectors) -> tuple[list[str], Array]:
    """The targets that have enough examples for and against, and their weights."""
    attacks = [(e.text, e.targets) for e in examples if e.targets is not None and e.label in ("hate", "offensive")]
    stems = MultiLabelBinarizer(classes=range(len(words.index)), sparse_output=True)
    present = stems.fit_transform(words.rows(text) for text, _ in attacks)
    learnt = {}
    for target in TARGETS:
        named = np.array([target in targets for _, targets in attacks], bool)
        if min(named.sum(), (~named).sum()) >= _LEAST_EXAMPLES:
            model = LogisticRegression(class_weight="balanced", max_iter=1000).fit(present, named)
            learnt[target] = np.append(model.coef_[0], model.intercept_)
    return list(learnt), np.array(list(learnt.values()), np.float16).reshape(len(learnt), len(words.index) + 1).T
