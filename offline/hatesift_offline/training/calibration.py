"""The fusion and its thresholds, from predictions on posts that no part of the model learnt from."""

import numpy as np
from scipy.optimize import minimize
from sklearn.metrics import precision_recall_curve

from hatesift_models.fusion import Fusion, Thresholds, opinions
from hatesift_models.network.weights import Array

HATE_THRESHOLD = 0.5  # the scores are calibrated, so this reads "more likely than not"
ALERT_PRECISION = 0.9
REVIEW_RECALL = 0.9
# Small or easy development data would otherwise give thresholds that flood or starve a queue.
_REVIEW_RANGE, _ALERT_RANGE = (0.3, 0.45), (0.7, 0.95)


def fit_fusion(ensemble: Array, stacked: Array, hate: Array) -> Fusion:
    """A logistic regression whose two weights stay positive: more hate from either never lowers the score."""
    inputs = np.column_stack([opinions(ensemble, stacked), np.ones(len(hate))])
    even = np.array([0.5, 0.5, 0])

    def loss(weights: Array) -> float:
        margins = np.where(hate, 1, -1) * (inputs @ weights)
        return float(np.logaddexp(0, -margins).sum() + np.square(weights - even).sum())

    weights = minimize(loss, even, bounds=[(0, None), (0, None), (None, None)]).x
    return Fusion(ensemble=weights[0], stacked=weights[1], bias=weights[2])


def fit_thresholds(scores: Array, hate: Array) -> Thresholds:
    precision, recall, cuts = precision_recall_curve(hate, scores)
    review = cuts[recall[:-1] >= REVIEW_RECALL].max(initial=0)
    alert = cuts[precision[:-1] >= ALERT_PRECISION].min(initial=1)
    return Thresholds(
        review=round(np.clip(review, *_REVIEW_RANGE), 3),
        hate=HATE_THRESHOLD,
        alert=round(np.clip(alert, *_ALERT_RANGE), 3),
    )
