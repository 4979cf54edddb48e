"""The fusion and its thresholds, from predictions on posts that no part of the model learnt from."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from sklearn.metrics import precision_recall_curve

from hatesift_models.fusion import Fusion, Thresholds, opinions, sigmoid
from hatesift_models.labels import HATE
from hatesift_models.network.weights import Array

HATE_THRESHOLD = 0.5  # the scores are calibrated, so this reads "more likely than not"
ALERT_PRECISION = 0.9
REVIEW_RECALL = 0.9
_EVERYDAY_SHARES = (0.005, 0.0015)  # the most of ordinary traffic that is labeled hate, and alerted as confident
# Small or easy development data would otherwise give thresholds that flood or starve a queue.
_REVIEW_RANGE, _ALERT_RANGE = (0.3, 0.45), (0.7, 0.95)
_EVEN = Fusion(ensemble=0.5, stacked=0.5, bias=0)
_SOFTNESS, _NEGLIGIBLE = 0.05, 0.005  # of a score, and of a share of posts


def fit_fusion(ensemble: Array, stacked: Array, hate: Array, near: Fusion = _EVEN) -> Fusion:
    """A logistic regression whose two weights stay positive: more hate from either never lowers the score."""
    inputs = np.column_stack([opinions(ensemble, stacked), np.ones(len(hate))])
    prior = np.array([near.ensemble, near.stacked, near.bias])

    def loss(weights: Array) -> float:
        margins = np.where(hate, 1, -1) * (inputs @ weights)
        return float(np.logaddexp(0, -margins).sum() + np.square(weights - prior).sum())

    weights = minimize(loss, prior, bounds=[(0, None), (0, None), (None, None)]).x
    return Fusion(ensemble=weights[0], stacked=weights[1], bias=weights[2])


def match_flags(fusion: Fusion, ensemble: Array, stacked: Array, earlier: Array, threshold: float) -> Fusion:
    """Moves the bias until as many of these posts are flagged as by their `earlier` scores.

    New labels come from a queue, whose share of hate says little about the feed's. They must not move the whole scale.
    """

    def flagged(scores: Array) -> float:
        return float(sigmoid((scores - threshold) / _SOFTNESS).mean())  # steadier than a count

    def moved(step: float) -> Fusion:
        return fusion.model_copy(update={"bias": fusion.bias + float(step)})

    def loss(step: float) -> float:
        """The second term holds the bias still where moving it changes next to nothing."""
        return ((flagged(moved(step)(ensemble, stacked)[:, HATE]) - flagged(earlier)) / _NEGLIGIBLE) ** 2 + step**2

    return moved(minimize_scalar(loss, bounds=(-5, 5)).x)


def fit_thresholds(scores: Array, hate: Array, everyday: Array) -> Thresholds:
    """`everyday` are the scores of ordinary traffic, if there is any: thresholds rise until it is rarely flagged."""
    precision, recall, cuts = precision_recall_curve(hate, scores)
    review = np.clip(cuts[recall[:-1] >= REVIEW_RECALL].max(initial=0), *_REVIEW_RANGE)
    alert = np.clip(cuts[precision[:-1] >= ALERT_PRECISION].min(initial=1), *_ALERT_RANGE)
    label_floor, alert_floor = np.quantile(everyday, 1 - np.array(_EVERYDAY_SHARES)) if len(everyday) else (0, 0)
    return Thresholds(
        review=round(review, 3),
        hate=round(max(HATE_THRESHOLD, label_floor), 3),
        alert=round(max(alert, alert_floor), 3),
    )
