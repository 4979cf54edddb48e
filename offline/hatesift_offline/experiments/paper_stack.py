"""The stacking paper's comparison: single classifiers, majority vote, standard stacking and its own."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from hatesift_models.arrays import Array
from hatesift_models.errors import HatesiftError
from hatesift_models.stack import stems
from hatesift_models.text.normalise import normalise
from hatesift_offline.data.examples import Example
from hatesift_offline.experiments.plan import CLASSIFIERS, Classifier, Experiment
from hatesift_offline.recipe import Stacking
from hatesift_offline.reports.report import Cell, Table
from hatesift_offline.training.stacking import fit_word_vectors

NOTE = "On the test split. positive F1 is that of the hateful class."

log = logging.getLogger(__name__)


def stack_tables(plan: Experiment, splits: Sequence[Sequence[Example]], device: str) -> list[Table]:
    """`splits` are training, development and test."""
    training, development, test = _features(plan, splits, device)
    training_hate, development_hate, hate = (np.array([example.is_hate for example in split]) for split in splits)
    if plan.smote:
        training, training_hate = SMOTE(random_state=plan.seed).fit_resample(training, training_hate)

    on_development = {}
    on_test = {}
    for name in CLASSIFIERS:
        if any(name in combination for combination in plan.combinations):
            log.info("Fitting %s", name)
            model = _classifier(name, plan.seed).fit(training, training_hate)
            on_development[name] = model.predict(development)
            on_test[name] = model.predict(test)

    voted = {}
    standard = {}
    proposed = {}
    for combination in plan.combinations:
        title = ", ".join(combination)
        seen = np.column_stack([on_development[name] for name in combination])
        votes = np.column_stack([on_test[name] for name in combination])
        meta = _classifier("LR", plan.seed)
        voted[title] = votes.mean(1) > 0.5
        standard[title] = meta.fit(seen, development_hate).predict(votes)
        proposed[title] = meta.fit(np.hstack([seen, development]), development_hate).predict(np.hstack([votes, test]))

    results: dict[str, dict[Any, Array]] = {
        "Stacking with features": proposed,
        "Standard stacking": standard,
        "Majority vote": voted,
        "Single classifiers": on_test,
    }
    return [
        Table(title, [{"classifiers": name, **binary_scores(hate, flags)} for name, flags in rows.items()], NOTE)
        for title, rows in results.items()
    ]


def binary_scores(hate: Array, flagged: Array) -> dict[str, Cell]:
    kinds = {"positive F1": "binary", "macro F1": "macro", "weighted F1": "weighted"}
    scores = {name: float(f1_score(hate, flagged, average=kind)) for name, kind in kinds.items()}
    return {**scores, "accuracy": float(accuracy_score(hate, flagged))}


def _features(plan: Experiment, splits: Sequence[Sequence[Example]], device: str) -> list[Array]:
    from sentence_transformers import SentenceTransformer  # It is slow to load, and only this needs it.

    try:
        encoder = SentenceTransformer(plan.sentence_encoder, device=device)
    except (OSError, ValueError) as error:
        raise HatesiftError(f"Cannot load {plan.sentence_encoder}: {str(error).splitlines()[0]}") from error
    log.info("Encoding with %s", plan.sentence_encoder)
    texts = [[normalise(example.text) for example in split] for split in splits]
    words = fit_word_vectors(texts[0], Stacking(vocabulary=1_000_000), plan.seed)
    sentences = (
        encoder.encode([" ".join(stems(text)) for text in split], normalize_embeddings=True) for split in texts
    )
    return [words.features(split, np.asarray(vectors)) for split, vectors in zip(texts, sentences, strict=True)]


def _classifier(name: Classifier, seed: int) -> Any:
    return {
        "KNN": KNeighborsClassifier(),
        "LR": LogisticRegression(max_iter=1000),
        "SVM": LinearSVC(random_state=seed),
        "NB": GaussianNB(),
        "RF": RandomForestClassifier(n_jobs=-1, random_state=seed),
        "E-tree": ExtraTreesClassifier(n_jobs=-1, random_state=seed),
        "XGB": XGBClassifier(max_bin=64, random_state=seed),
    }[name]
