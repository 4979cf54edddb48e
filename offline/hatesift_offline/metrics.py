"""Figures for one question, such as hate against the rest."""

import numpy as np
from scipy.stats import ttest_rel
from sklearn.metrics import accuracy_score, f1_score, precision_score, recall_score, roc_auc_score

from hatesift_models.arrays import Array
from hatesift_models.fusion import log_odds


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


def ensemble_gains(hate: Array, members: Array, single: Array | None = None) -> dict[str, float]:
    """Whether members, [posts, members], are worth having.

    Each gain is in log loss, with the p of a paired t-test. The last figure is the AUC of their spread for errors.
    """

    def losses(scores: Array) -> Array:
        return np.asarray(np.logaddexp(0, np.where(hate, -1, 1) * log_odds(scores)))

    if members.shape[1] < 2:
        return {}
    average = members.mean(1)
    rivals = {} if single is None else {"single": losses(single)}
    rivals["best_member"] = min(map(losses, members.T), key=np.mean)
    figures = {}
    for name, rival in rivals.items():
        figures[f"over_{name}"] = np.mean(rival - losses(average))
        figures[f"over_{name}_p"] = np.nan_to_num(ttest_rel(rival, losses(average)).pvalue, nan=1)
    is_wrong = (average >= 0.5) != hate
    if is_wrong.any() and not is_wrong.all():
        figures["spread_auc"] = roc_auc_score(is_wrong, np.ptp(members, 1))
    return {name: round(float(value), 4) for name, value in figures.items()}


def reliability(hate: Array, scores: Array) -> list[tuple[float, float, int]]:
    """For each tenth of the scale that has posts: their mean score, the share that is hate, and their number."""
    tenths = np.minimum(scores * 10, 9).astype(int)
    members = (tenths == tenth for tenth in np.unique(tenths))
    return [(float(scores[rows].mean()), float(hate[rows].mean()), int(rows.sum())) for rows in members]
