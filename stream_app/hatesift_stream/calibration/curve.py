"""Precision, recall and volume at any threshold on the score of hate."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hatesift_models.arrays import Array
from hatesift_models.intervals import wilson_interval

Interval = tuple[float, float]
UNSCORED = -1.0  # below every threshold
# A figure is withheld when the posts that nobody judged could move it by more than about this much.
_MOST_UNKNOWN = 0.1


class Observation(NamedTuple):
    """One post. Within a stratum, those that were judged are taken for a fair sample of all."""

    hate: float
    is_hate: bool | None  # what a person said, if anyone did
    always_reaches: bool = False  # whatever the threshold, as a likely threat does
    weight: float = 1  # the number of the feed's posts that it stands for
    stratum: str = ""


class Point(NamedTuple):
    """`share` and `per_day` count all that reach moderators. The other figures go by the score of hate alone."""

    threshold: float
    precision: float | None
    precision_interval: Interval
    recall: float | None
    recall_interval: Interval
    share: float | None
    per_day: float | None


class Curve:
    """`sample` is the share of unflagged posts that moderators get at random, and `days` the time that the posts span.

    Without `has_unflagged`, only flagged posts were seen, so nothing is known of how many others there are.
    """

    def __init__(
        self, posts: Sequence[Observation], sample: float, days: float | None = None, has_unflagged: bool = True
    ) -> None:
        self.days = days
        self.has_unflagged = has_unflagged
        self._sample = sample
        highest_first = sorted(posts, key=lambda post: -post.hate)
        self._hate = np.array([post.hate for post in highest_first])
        self._weight = np.array([post.weight for post in highest_first], float)
        self._always_reaches = np.array([post.always_reaches for post in highest_first])
        self._is_hate = np.array([bool(post.is_hate) for post in highest_first])
        self.total = float(self._weight.sum())

        stored = Counter(post.stratum for post in posts)
        judged = Counter(post.stratum for post in posts if post.is_hate is not None)
        spread = [0 if post.is_hate is None else stored[post.stratum] / judged[post.stratum] for post in highest_first]
        self._verdict_weight = self._weight * spread  # the number of the feed's posts that each verdict speaks for
        self._unknown_weight = self._weight * [post.stratum not in judged for post in highest_first]
        self._is_stratified = len(stored) > 1
        self.judged = judged.total()

    def at(self, threshold: float) -> Point:
        above = self._hate >= threshold
        reaching = float(self._reaching()[above.sum()])
        return Point(
            threshold,
            *self._precision(above),
            *self._recall(above),
            share=reaching / self.total if self.has_unflagged else None,
            per_day=reaching / self.days if self.days else None,
        )

    def threshold_for_volume(self, most: float) -> float:
        """The lowest at which at most so many of the feed's posts reach moderators, or else the highest there is."""
        counts = self._possible_counts()
        fitting = counts[self._reaching()[counts] <= most + 1e-9]
        return self._threshold_letting_in(int(fitting.max(initial=0)))

    def threshold_for_precision(self, least: float) -> float | None:
        """The lowest that gives this precision, if any does."""
        last = self._possible_counts()[1:] - 1
        flagged = self._verdict_weight.cumsum()[last]
        hateful = (self._verdict_weight * self._is_hate).cumsum()[last]
        unknown = self._unknown_weight.cumsum()[last]
        is_enough = (flagged > 0) & (hateful >= least * flagged - 1e-9) & (unknown <= _MOST_UNKNOWN * flagged)
        return self._threshold_letting_in(int(last[is_enough].max()) + 1) if is_enough.any() else None

    def _reaching(self) -> Array:
        """Element n is how many of the feed's posts reach moderators, if the n highest scores do."""
        optional = self._weight * (~self._always_reaches & (self._hate != UNSCORED))
        let_in = np.concatenate([[0], optional.cumsum()])
        drawn = self._sample * (optional.sum() - let_in)
        return np.asarray(self._weight[self._always_reaches].sum() + let_in + drawn)

    def _possible_counts(self) -> Array:
        """The numbers of posts that a threshold can let in, from 0. It cannot part equal scores."""
        scores = np.append(self._hate, UNSCORED)
        return np.append(0, np.flatnonzero(scores[:-1] > scores[1:]) + 1)

    def _threshold_letting_in(self, count: int) -> float:
        scores = [1.0, *self._hate[self._hate != UNSCORED].tolist()]
        if count + 1 == len(scores):
            return float(scores[count])
        return between(scores[count + 1], scores[count])

    def _precision(self, above: Array) -> tuple[float | None, Interval]:
        flagged = self._verdict_weight[above].sum()
        unknown = self._unknown_weight[above].sum()
        if not flagged:
            return None, (0, 1)
        low, high = self._interval_of_hate(above)
        whole = flagged + unknown
        interval = float(low * flagged / whole), float((high * flagged + unknown) / whole)
        is_known = unknown <= _MOST_UNKNOWN * flagged
        return float(self._hateful(above) / flagged) if is_known else None, interval

    def _recall(self, above: Array) -> tuple[float | None, Interval]:
        found = self._hateful(above)
        hateful = found + self._hateful(~above)
        if not hateful or not self.has_unflagged:
            return None, (0, 1)
        if not self._is_stratified:
            return found / hateful, wilson_interval(int(self._is_hate[above].sum()), int(self._is_hate.sum()))
        least_found, most_found = self._range_of_hateful(above)
        least_missed, most_missed = self._range_of_hateful(~above)
        low = least_found / (least_found + most_missed) if least_found else 0
        high = most_found / (most_found + least_missed) if most_found else 0
        is_known = self._unknown_weight.sum() <= _MOST_UNKNOWN * hateful
        return found / hateful if is_known else None, (low, high)

    def _hateful(self, posts: Array) -> float:
        return float(self._verdict_weight[posts & self._is_hate].sum())

    def _range_of_hateful(self, posts: Array) -> Interval:
        """A random draw that holds no hate leaves room for much of it, so drawn posts get their own interval."""
        least = 0.0
        most = float(self._unknown_weight[posts].sum())
        for group in (posts & (self._weight == 1), posts & (self._weight != 1)):
            low, high = self._interval_of_hate(group)
            size = float(self._verdict_weight[group].sum())
            least += low * size
            most += high * size
        return least, most

    def _interval_of_hate(self, posts: Array) -> Interval:
        """Of the share of these that is hate. Unequal weights count as fewer verdicts, by Kish's formula."""
        weights = self._verdict_weight[posts]
        if not weights.any():
            return 0, 1
        verdicts = float(weights.sum() ** 2 / (weights**2).sum())
        share = min(self._hateful(posts) / float(weights.sum()), 1)
        return wilson_interval(share * verdicts, verdicts)


def between(lower: float, higher: float) -> float:
    """A short number near the middle, so that a score's last digits do not decide on which side it falls."""
    middle = (lower + higher) / 2
    for digits in range(2, 8):
        if abs(round(middle, digits) - middle) <= (higher - lower) / 4:
            return round(middle, digits)
    return middle
