"""How far a window lies from the reference. Each signal is an effect size, scaled so that 1 is the limit.

With thousands of posts every p-value is tiny, so chance is not tested for but subtracted.
"""

import numpy as np

from hatesift_models.arrays import Array
from hatesift_stream.drift.summary import Summary, signal_of, size

_LEAST_POSTS = 200
_VECTOR_LIMIT = 0.14  # the mean's move, in standard deviations of single posts
_MIX_LIMIT = 0.045  # Hellinger distance
_WORD_LIMIT = 0.08  # surging words per post
_WORD_SHARE = 0.01  # a surging word is in at least this share of the posts
_WORD_SURGE = 5  # and in at least this many times its earlier share
_VERDICT_LIMIT = 0.25  # rise in the share of verdicts that go against the model
_CHANCE_DEVIATIONS = 4  # While the reference is small, a limit is raised to so many of these.
_RIDGE = 1e-3  # a feed of one text has no spread to measure by


def signals(reference: Summary, window: Summary) -> dict[str, float]:
    """0 for a signal that has no reference yet."""
    found: dict[str, float] = {}
    for name, now in window.items():
        signal = signal_of(name)
        effect = _measure(signal, reference[name], now) if name in reference else 0.0
        found[signal] = max(found.get(signal, 0), effect)
    return found


def surges(before: Array, now: Array) -> Array:
    """For each word's cell, how much its share of posts rose, if it is now common and was rare."""
    old = shares(before)
    new = shares(now)
    is_common = new >= _WORD_SHARE
    was_rare = new >= _WORD_SURGE * (old + 1 / size(before))
    return np.where(is_common & was_rare, new - old, 0)


def shares(table: Array) -> Array:
    return np.asarray(table[1:] / size(table))


def direction(before: Array, now: Array) -> Array:
    """The weights under which a sketch scores higher the more it is like the new posts, and unlike the old."""
    old = shares(before[0])
    covariance = before[1:, 1:] / size(before) - np.outer(old, old)
    return np.linalg.solve(covariance + _RIDGE * np.eye(len(old)), shares(now[0]) - old)


def _measure(signal: str, before: Array, now: Array) -> float:
    if signal == "moderators":
        return round(_verdicts(before, now), 3)
    if min(size(before), size(now)) < _LEAST_POSTS:
        return 0.0
    measure = {"vectors": _vectors, "words": _words}.get(signal, _mix)
    return round(measure(before, now), 3)


def _vectors(before: Array, now: Array) -> float:
    move = shares(now[0]) - shares(before[0])
    return _beyond_chance(direction(before, now) @ move, len(move), _sampling_noise(before, now), _VECTOR_LIMIT)


def _mix(before: Array, now: Array) -> float:
    squared = np.square(np.sqrt(shares(now)) - np.sqrt(shares(before))).sum() / 2
    return _beyond_chance(squared, len(now) - 2, _sampling_noise(before, now) / 8, _MIX_LIMIT)


def _words(before: Array, now: Array) -> float:
    return float(surges(before, now).sum() / _WORD_LIMIT)


def _verdicts(before: Array, now: Array) -> float:
    return max(float(shares(now)[0] - shares(before)[0]), 0) / _VERDICT_LIMIT


def _sampling_noise(before: Array, now: Array) -> float:
    return 1 / size(before) + 1 / size(now)


def _beyond_chance(squared: float, degrees_of_freedom: int, noise: float, limit: float) -> float:
    """A distance in units of its limit. Between two samples of one feed, its square is `noise` times a chi-square."""
    excess = max(squared - degrees_of_freedom * noise, 0)
    deviation = (2 * degrees_of_freedom) ** 0.5 * noise
    return float((excess / max(limit**2, _CHANCE_DEVIATIONS * deviation)) ** 0.5)
