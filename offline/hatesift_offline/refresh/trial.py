"""What the current model and a candidate say about the same posts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hatesift_models.arrays import Array
from hatesift_models.bundle import Manifest
from hatesift_models.fusion import log_odds, sigmoid
from hatesift_models.labels import HATE, NORMAL, OFFENSIVE
from hatesift_models.opinions import Opinions
from hatesift_models.scorer import Score
from hatesift_offline.data.examples import Example
from hatesift_offline.questions import chances, thresholds_of


class Sheet(NamedTuple):
    """One model's answers."""

    chances: dict[str, Array]  # The probability of yes, for each question.
    is_offensive: Array  # Whether the post is offensive rather than normal, should it not be hate.

    @classmethod
    def of_scores(cls, scores: Sequence[Score], manifest: Manifest) -> "Sheet":
        leanings = [bool(each.scores and each.scores["offensive"] >= each.scores["normal"]) for each in scores]
        by_question = {question: chances(scores, question) for question in thresholds_of(manifest)}
        return cls(by_question, np.array(leanings, bool))

    @classmethod
    def of_opinions(cls, opinions: Opinions, manifest: Manifest) -> "Sheet":
        scores = opinions.scores
        attributes = dict(zip(manifest.attributes, opinions.attributes.T, strict=True))
        by_question = {"hate": scores[:, HATE], "toxicity": 1 - scores[:, NORMAL], **attributes}
        return cls(by_question, scores[:, OFFENSIVE] >= scores[:, NORMAL])

    def lowered(self, step: float) -> "Sheet":
        """As it would be with the fusion's bias lower by `step`."""
        return self._replace(chances=self.chances | {"hate": sigmoid(log_odds(self.chances["hate"]) - step)})


class Trial(NamedTuple):
    examples: Sequence[Example]
    current: Sheet
    candidate: Sheet

    def chances(self, question: str) -> Array:
        """Two rows: the current model's, and the candidate's."""
        return np.array([self.current.chances[question], self.candidate.chances[question]])

    def lowered(self, step: float) -> "Trial":
        return self._replace(candidate=self.candidate.lowered(step)) if step else self
