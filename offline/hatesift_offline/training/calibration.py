"""The fusion and its thresholds, from predictions on posts that no part of the model learnt from."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from sklearn.metrics import precision_recall_curve

from hatesift_models.arrays import Array
from hatesift_models.fusion import Fusion, Thresholds, fusion_inputs, sigmoid
from hatesift_models.labels import HATE

HATE_THRESHOLD = 0.5  # the scores are calibrated, so this reads "more likely than not"
ALERT_PRECISION = 0.9
REVIEW_RECALL = 0.9
# Small or easy development data would otherwise give thresholds that flood or starve a queue.
_REVIEW_RANGE = (0.3, 0.45)
_ALERT_RANGE = (0.7, 0.95)
USUAL_THRESHOLDS = Thresholds(review=_REVIEW_RANGE[0], hate=HATE_THRESHOLD, alert=_ALERT_RANGE[1])
NEVER_HATE = Fusion(ensemble=0, stacked=1, bias=0)  # listens to a silent stack alone
_EVEN = Fusion(ensemble=0.5, stacked=0.5, bias=0)
_SOFTNESS = 0.05  # of a score
_NEGLIGIBLE = 0.005  # of a share of posts


def fit_fusion(ensemble: Array, stacked: Array, hate: Array, near: Fusion = _EVEN) -> Fusion:
    """A logistic regression whose two weights stay positive: more hate from either never lowers the score."""
    inputs = np.column_stack([fusion_inputs(ensemble, stacked), np.ones(len(hate))])
    prior = np.array([near.ensemble, near.stacked, near.bias])

    def loss(weights: Array) -> float:
        margins = np.where(hate, 1, -1) * (inputs @ weights)
        return float(np.logaddexp(0, -margins).sum() + np.square(weights - prior).sum())

    weights = minimize(loss, prior, bounds=[(0, None), (0, None), (None, None)]).x
    return near.model_copy(update=dict(zip(("ensemble", "stacked", "bias"), weights.tolist(), strict=True)))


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


def fit_thresholds(scores: Array, hate: Array) -> Thresholds:
    precision, recall, cuts = precision_recall_curve(hate, scores)
    review = np.clip(cuts[recall[:-1] >= REVIEW_RECALL].max(initial=0), *_REVIEW_RANGE)
    alert = np.clip(cuts[precision[:-1] >= ALERT_PRECISION].min(initial=1), *_ALERT_RANGE)
    return Thresholds(review=round(review, 3), hate=HATE_THRESHOLD, alert=round(alert, 3))
