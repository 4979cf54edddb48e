"""Fills in the attributes that English sets leave open, from a linear model of the sets that give them.

A row that says only "not hate" may be kind or abusive. Left open, a model is free to call all talk of politics or
identity offensive. A pretrained toxicity model as the teacher would cost an hour of two cores, and this costs a minute.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_union

from hatesift_models.text.normalise import normalise
from hatesift_offline.data.carried import named_identity
from hatesift_offline.data.examples import Example
from hatesift_offline.training.answers import attribute_table

_ATTRIBUTES = ("toxicity", "severe_toxicity", "profanity", "threat", "insult")
_LOW = 0.1
_RARER = 1.2  # in log-odds: abuse is about a third as common in the taught sets as in those that teach

Opinion = dict[str, float]


class Teacher:
    def __init__(self, examples: Sequence[Example]) -> None:
        """The examples' texts are normalised already."""
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=3, sublinear_tf=True)
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 4), min_df=3, sublinear_tf=True)
        self._counter = make_union(words, letters)
        counts = self._counter.fit_transform([example.text for example in examples])
        answers = dict(zip(_ATTRIBUTES, attribute_table(examples, _ATTRIBUTES).T, strict=True))
        answers["hate"] = np.array([example.is_hate if example.settles_hate else np.nan for example in examples])
        self._models = {}
        for name, values in answers.items():
            is_known = ~np.isnan(values)
            model = LogisticRegression(C=8, solver="liblinear", dual=True, random_state=0)
            model.fit(counts[is_known], values[is_known] >= 0.5)
            model.intercept_ -= _RARER
            self._models[name] = model

    def ask(self, texts: Sequence[str]) -> dict[str, Opinion]:
        counts = self._counter.transform(list(map(normalise, texts)))
        chances = np.column_stack([model.predict_proba(counts)[:, 1] for model in self._models.values()])
        opinions = (dict(zip(self._models, row, strict=True)) for row in chances.tolist())
        return dict(zip(texts, opinions, strict=True))


def fill_in(example: Example, opinion: Opinion) -> Example:
    """The teacher takes harmless talk of identity for abuse, so there only its ear for swearing is trusted."""
    taught = {name: opinion[name] for name in _ATTRIBUTES}
    if opinion["hate"] > _LOW or named_identity(example.text):
        taught = {name: value for name, value in taught.items() if value < _LOW or name == "profanity"}
        taught["toxicity"] = min(opinion["toxicity"], max(opinion["profanity"], _LOW))
    if opinion["toxicity"] < _LOW:
        taught["sexual_explicit"] = 0
    return example._replace(attributes={**taught, **example.attributes})
