"""Hate and each attribute as a question of yes or no: what the data answers, and what a model does."""

from collections.abc import Sequence

import numpy as np

from hatesift_models.arrays import Array
from hatesift_models.bundle import Manifest
from hatesift_models.labels import ATTRIBUTES
from hatesift_models.progress import progress
from hatesift_models.scorer import Score, Scorer
from hatesift_offline.data.examples import LIKELY, Example

QUESTIONS = ("hate", *ATTRIBUTES)

_IS_TOXIC = {"hate": True, "offensive": True, "toxic": True, "normal": False}


def answer_of(example: Example, question: str) -> bool | None:
    """None where the data does not say. Where it gives no toxicity, the label often settles it."""
    if question == "hate":
        return example.is_hate if example.settles_hate else None
    if question in example.attributes:
        return example.attributes[question] >= LIKELY
    return _IS_TOXIC.get(example.label) if question == "toxicity" else None


def abusive(examples: Sequence[Example]) -> list[Example]:
    """Those that the data calls hate, a threat or toxic."""
    return [each for each in examples if any(answer_of(each, name) for name in ("hate", "threat", "toxicity"))]


def known_answers(examples: Sequence[Example], question: str) -> tuple[Array, Array]:
    """The rows of the examples that answer the question, and their answers."""
    answers = [answer_of(example, question) for example in examples]
    rows = [row for row, answer in enumerate(answers) if answer is not None]
    return np.array(rows, int), np.array([answers[row] for row in rows], bool)


def thresholds_of(manifest: Manifest) -> dict[str, float]:
    """For each question that the model has a score for."""
    return {"hate": manifest.thresholds.hate, "toxicity": LIKELY, **manifest.attributes}


def chances(scores: Sequence[Score], question: str) -> Array:
    """The model's probability of yes, which is 0 for an unscored post. Without a head for it, toxic is not normal."""

    def chance(score: Score) -> float:
        if score.scores is None:
            return 0
        known = {"hate": score.scores["hate"], "toxicity": 1 - score.scores["normal"], **(score.attributes or {})}
        return known[question]

    return np.array(list(map(chance, scores)), float)


def score_all(scorer: Scorer, texts: Sequence[str], purpose: str) -> list[Score]:
    scores: list[Score] = []
    with progress(None, purpose, total=len(texts), unit="post", leave=False) as bar:
        for batch in scorer.stream(texts, str):
            scores.extend(score for _, score in batch)
            bar.update(len(batch))
    return scores
