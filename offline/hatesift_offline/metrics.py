"""Hate against the rest."""

import numpy as np
from sklearn.metrics import accuracy_score, f1_score, precision_score, recall_score, roc_auc_score

from hatesift_models.network.weights import Array


def hate_metrics(hate: Array, flagged: Array, scores: Array) -> dict[str, float]:
    """A figure that the data cannot give, such as AUC with one class, is left out."""
    figures = {"accuracy": accuracy_score(hate, flagged), "macro_f1": f1_score(hate, flagged, average="macro")}
    if hate.any() and not hate.all():
        figures["auc"] = roc_auc_score(hate, scores)
    if flagged.any():
        figures["precision"] = precision_score(hate, flagged)
    if hate.any():
        figures["recall"] = recall_score(hate, flagged)
    if not hate.all():
        figures["specificity"] = recall_score(~hate, ~flagged)
    figures["ece"] = sum(abs(share - mean) * count for mean, share, count in reliability(hate, scores)) / len(hate)
    return {name: round(float(value), 4) for name, value in figures.items()}


def reliability(hate: Array, scores: Array) -> list[tuple[float, float, int]]:
    """For each tenth of the scale that has posts: their mean score, the share that is hate, and their number."""
    tenths = np.minimum(scores * 10, 9).astype(int)
    members = (tenths == tenth for tenth in np.unique(tenths))
    return [(float(scores[rows].mean()), float(hate[rows].mean()), int(rows.sum())) for rows in members]
