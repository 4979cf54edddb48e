"""The thresholds here that match those of Perspective or Detoxify, from posts that have their old scores."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hatesift_models.arrays import Array
from hatesift_models.scorer import Score
from hatesift_stream.calibration.curve import between
from hatesift_stream.scoring.probabilities import probabilities

USUAL_THRESHOLDS = (0.5, 0.7, 0.8, 0.9)
_NAME_HERE = {"identity_attack": "hate"}


class Match(NamedTuple):
    """`threshold` on the score `name` flags as many posts as the old one did, unless that flagged none."""

    old_name: str
    old_threshold: float
    name: str
    threshold: float | None
    posts: int
    flagged: int
    overlap: float | None  # of the posts that the old threshold flagged, the share that the new one flags too


def match_thresholds(
    old: Sequence[Mapping[str, float]], scores: Sequence[Score], thresholds: Sequence[float]
) -> Iterator[Match]:
    """For each old score that the model has too, on the posts that have both."""
    new = [probabilities(score) for score in scores]
    for old_name in dict.fromkeys(name for ratings in old for name in ratings):
        name = _NAME_HERE.get(old_name, old_name)
        pairs = [
            (theirs[old_name], ours[name])
            for theirs, ours in zip(old, new, strict=True)
            if old_name in theirs and name in ours
        ]
        if not pairs:
            continue
        old_values, values = np.array(pairs).T
        for old_threshold in thresholds:
            flagged = old_values >= old_threshold
            count = int(flagged.sum())
            threshold = _flagging(count, values) if count else None
            overlap = None if threshold is None else float((values[flagged] >= threshold).mean())
            yield Match(old_name, old_threshold, name, threshold, len(pairs), count, overlap)


def _flagging(count: int, values: Array) -> float:
    highest_first = [*sorted(values.tolist(), reverse=True), 0.0]
    return between(highest_first[count], highest_first[count - 1])
