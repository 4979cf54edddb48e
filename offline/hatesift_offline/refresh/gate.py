"""A candidate must be better on new labels, and no worse at what the current model can do."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import rankdata

from hatesift_models.gate_report import Check
from hatesift_models.network.weights import Array
from hatesift_offline.data.carried import EVERYDAY
from hatesift_offline.data.examples import Example

OLD_SKILLS = ["old skills", "false alarms per identity group", "false alarms on everyday posts"]

# In standard errors, for one side: 95% and 99%. There are many old skills, and chance must seldom fail one.
_LIKELY, _SURE = 1.645, 2.326
_RESAMPLES = 500
# What a candidate may lose: an allowance, and so many standard errors. Most of a feed is everyday posts.
_ACCURACY, _RATE, _EVERYDAY_RATE = (0.005, _SURE), (0.02, _SURE), (0.001, _LIKELY)


def check_new_labels(hate: Array, current: Array, candidate: Array, threshold: float) -> list[Check]:
    """The scores come from models that had not seen these posts."""
    draws = np.random.default_rng(0).integers(len(hate), size=(_RESAMPLES, len(hate)))

    def compare(name: str, metric: Callable[[Array, Array], Array], old: Array, new: Array, errors: float) -> Check:
        error = np.std(metric(hate[draws], new[draws]) - metric(hate[draws], old[draws]))
        before, after = float(metric(hate, old)), float(metric(hate, new))
        passed = after - before > -errors * error if errors < 0 else before - after <= errors * error
        return _check(name, before, after, errors * error, passed)

    return [
        compare("macro F1 on new labels", _macro_f1, current >= threshold, candidate >= threshold, -_LIKELY),
        compare("AUC on new labels", _auc, current, candidate, _LIKELY),
        # On labels that mean nothing, a candidate can gain F1 merely by flagging the right share of posts.
        compare("AUC on new labels, against chance", _auc, np.zeros(len(hate)), candidate, -_SURE),
    ]


def check_old_skills(examples: Sequence[Example], current: Sequence[str], candidate: Sequence[str]) -> list[Check]:
    """`current` and `candidate` are the labels that the two models serve for the bundle's gate examples."""
    truth, groups = np.array([e.label for e in examples]), np.array([e.group or "" for e in examples])
    served = np.array([current, candidate])
    hate, flagged = truth == "hate", served == "hate"
    graded = np.isin(truth, ("offensive", "normal")) & ~flagged.any(0)
    rates = [
        ("accuracy on old examples", (flagged == hate)[:, groups != EVERYDAY], 1, _ACCURACY),
        ("hate found in old examples", flagged[:, hate], 1, _RATE),
        ("offensive told from normal", (served == truth)[:, graded], 1, _RATE),
    ]
    for group in sorted(set(groups) - {""}, key=str.lower):
        name, slack = ("everyday posts", _EVERYDAY_RATE) if group == EVERYDAY else (group, _RATE)
        rates.append((f"false alarms on {name}", flagged[:, ~hate & (groups == group)], -1, slack))
    return [_no_worse(name, outcomes, sign, *slack) for name, outcomes, sign, slack in rates if outcomes.size]


def explain(checks: Sequence[Check]) -> str:
    failed = [check for check in checks if not check.passed]
    check = (failed or checks)[0]
    change = f"{check.name} went from {check.current:.3f} to {check.candidate:.3f}"
    if not failed:
        return f"Every check passed: {change}."
    limit = f"must gain over {-check.tolerance:.3f}" if check.tolerance < 0 else f"may worsen by {check.tolerance:.3f}"
    return f"{len(failed)} of {len(checks)} checks failed: {change}, and {limit}."


def _no_worse(name: str, outcomes: Array, sign: int, allowance: float, errors: float) -> Check:
    """Two rates on the same posts, where `sign` is that of a change for the better."""
    current, candidate = outcomes
    gains = sign * (candidate.astype(float) - current)
    tolerance = allowance + errors * gains.std() / np.sqrt(len(gains))
    return _check(name, current.mean(), candidate.mean(), tolerance, gains.mean() >= -tolerance)


def _check(name: str, current: float, candidate: float, tolerance: float, passed: bool) -> Check:
    current, candidate, tolerance = (round(float(figure), 4) for figure in (current, candidate, tolerance))
    return Check(name=name, current=current, candidate=candidate, tolerance=tolerance, passed=bool(passed))


def _macro_f1(hate: Array, flagged: Array) -> Array:
    """Along the last axis, like `_auc`, so that all resamples are one call."""
    wrong = (hate != flagged).sum(-1)
    right = np.array([(hate & flagged).sum(-1), (~hate & ~flagged).sum(-1)])
    return np.asarray((2 * right / np.maximum(2 * right + wrong, 1)).mean(0))


def _auc(hate: Array, scores: Array) -> Array:
    hateful, others = hate.sum(-1), (~hate).sum(-1)
    wins = (rankdata(scores, axis=-1) * hate).sum(-1) - hateful * (hateful + 1) / 2
    return np.asarray(wins / np.maximum(hateful * others, 1))
