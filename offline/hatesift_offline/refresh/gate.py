"""A candidate must be better on new labels, and no worse at what the current model can do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm, rankdata

from hatesift_models.arrays import Array
from hatesift_models.fusion import log_odds, sigmoid
from hatesift_models.gate_report import Check
from hatesift_models.labels import ATTRIBUTES
from hatesift_offline.data.carried import EVERYDAY
from hatesift_offline.questions import known_answers
from hatesift_offline.refresh.trial import Trial

Thresholds = Mapping[str, float]  # For each question.

# In standard errors, for one side: 95% and 99%. There are many old skills, and chance must seldom fail one.
_LIKELY = 1.645
_SURE = 2.326
_LUCKY_GAIN = 0.05  # How often a candidate that is no better may seem so, on all questions together.
_RESAMPLES = 500
# What a candidate may lose of an old skill, beyond chance.
_ACCURACY = 0.005
_RATE = 0.02
_HIGHER_IS_BETTER = 1
_LOWER_IS_BETTER = -1
_ALERTING = ("hate", "threat")
_GROWTH = 0.5  # False alarms may rise by this share of themselves,
_STRAY_POSTS = 1.5  # or by so many posts.
_SOFTNESS = 0.5  # In log-odds.
_LOWERINGS = [tenths / 10 for tenths in range(1, 31)]


@dataclass(frozen=True)
class Gate:
    """`new` holds the new labels, `old` the gate's examples, and `feed` recent posts without labels."""

    thresholds: Thresholds
    questions: Sequence[str]
    new: Trial
    old: Trial
    feed: Trial

    def checks(self, lowering: float = 0) -> list[Check]:
        """With the candidate's bias lower by so much."""
        return [
            *check_new_labels(self.new.lowered(lowering), self.questions, self.thresholds),
            *check_old_skills(self.old.lowered(lowering), self.thresholds),
            *self._false_alarms(lowering),
        ]

    def correction(self) -> float:
        """The least lowering of the bias that mends the false alarms, unless it fails another check. Else 0."""
        for lowering in (0, *_LOWERINGS):
            if all_pass(self._false_alarms(lowering)):
                return lowering if all_pass(self.checks(lowering)) else 0
        return 0

    def fails_only_on_the_feed(self) -> bool:
        failed = [check for check in self.checks() if not check.passed]
        return bool(failed) and all(check in check_feed(self.feed, self.thresholds) for check in failed)

    def _false_alarms(self, lowering: float) -> list[Check]:
        on_old = check_false_alarms(self.old.lowered(lowering), self.thresholds)
        return [*on_old, *check_feed(self.feed.lowered(lowering), self.thresholds)]


def check_new_labels(trial: Trial, questions: Sequence[str], thresholds: Thresholds) -> list[Check]:
    """A gain on one question, and no loss on the others. The models had not seen these posts."""
    contests = [_Contest.of(trial, question, thresholds[question]) for question in questions]
    errors = float(norm.isf(_LUCKY_GAIN / len(contests)))
    gains = [contest.gain(errors) for contest in contests]
    best = max(range(len(gains)), key=lambda n: _merit(gains[n]))
    others = [check for n, contest in enumerate(contests) if n != best for check in contest.no_loss()]
    return [*gains[best], *others]


def _merit(gain: Sequence[Check]) -> tuple[bool, float]:
    """A gain that passes comes before one that does not, and then the larger gain in F1 comes first."""
    f1 = gain[0]
    return all_pass(gain), f1.candidate - f1.current


def check_old_skills(trial: Trial, thresholds: Thresholds) -> list[Check]:
    labels = np.array([example.label for example in trial.examples], str)
    flagged = trial.chances("hate") >= thresholds["hate"]
    hate = labels == "hate"
    settled = np.array([example.settles_hate and example.group != EVERYDAY for example in trial.examples], bool)
    graded = np.isin(labels, ("offensive", "normal")) & ~flagged.any(0)
    is_offensive = np.array([trial.current.is_offensive, trial.candidate.is_offensive])
    is_graded_right = is_offensive == (labels == "offensive")
    skills = [
        ("accuracy on old examples", (flagged == hate)[:, settled], _HIGHER_IS_BETTER, _ACCURACY),
        ("hate found in old examples", flagged[:, hate], _HIGHER_IS_BETTER, _RATE),
        ("offensive told from normal", is_graded_right[:, graded], _HIGHER_IS_BETTER, _RATE),
    ]
    for attribute in _scored(ATTRIBUTES, thresholds):
        rows, truth = known_answers(trial.examples, attribute)
        found = trial.chances(attribute) >= thresholds[attribute]
        skills.append((f"{attribute} found in old examples", found[:, rows[truth]], _HIGHER_IS_BETTER, _RATE))
        skills.append((f"{attribute} wrongly found in old examples", found[:, rows[~truth]], _LOWER_IS_BETTER, _RATE))
    return [_no_worse(name, outcomes, sign, allowance) for name, outcomes, sign, allowance in skills if outcomes.size]


def check_false_alarms(trial: Trial, thresholds: Thresholds) -> list[Check]:
    """On the old examples' identity groups and everyday posts."""
    groups = np.array([example.group or "" for example in trial.examples], str)
    harmless = np.array([example.settles_hate and not example.is_hate for example in trial.examples], bool)
    flagged = trial.chances("hate") >= thresholds["hate"]
    checks = [
        _no_worse(f"false alarms on {group}", flagged[:, harmless & (groups == group)], _LOWER_IS_BETTER, _RATE)
        for group in sorted(set(groups[harmless]) - {"", EVERYDAY}, key=str.lower)
    ]
    return checks + _no_doubling(trial, groups == EVERYDAY, "everyday posts", thresholds)


def check_feed(trial: Trial, thresholds: Thresholds) -> list[Check]:
    return _no_doubling(trial, np.ones(len(trial.examples), bool), "recent posts", thresholds)


def all_pass(checks: Sequence[Check]) -> bool:
    return all(check.passed for check in checks)


def explain(checks: Sequence[Check]) -> str:
    failed = [check for check in checks if not check.passed]
    check = (failed or checks)[0]
    change = f"{check.name} went from {check.current:.3f} to {check.candidate:.3f}"
    if not failed:
        return f"Every check passed: {change}."
    limit = f"must gain over {-check.tolerance:.3f}" if check.tolerance < 0 else f"may worsen by {check.tolerance:.3f}"
    return f"{len(failed)} of {len(checks)} checks failed: {change}, and {limit}."


@dataclass(frozen=True)
class _Contest:
    """The two models on the new labels that answer one question."""

    title: str
    truth: Array
    chances: Array  # [(current, candidate), posts]
    threshold: float

    @classmethod
    def of(cls, trial: Trial, question: str, threshold: float) -> "_Contest":
        rows, truth = known_answers(trial.examples, question)
        title = "on new labels" if question == "hate" else f"of {question} on new labels"
        return cls(title, truth, trial.chances(question)[:, rows], threshold)

    def gain(self, errors: float) -> list[Check]:
        guessing = np.array([np.zeros(len(self.truth)), self.chances[1]])
        return [
            self._compare(f"macro F1 {self.title}", _macro_f1, self.chances >= self.threshold, -errors),
            self._compare(f"AUC {self.title}", _auc, self.chances, _LIKELY),
            # On labels that mean nothing, a candidate can gain F1 merely by flagging the right share of posts.
            self._compare(f"AUC {self.title}, against chance", _auc, guessing, -_SURE),
        ]

    def no_loss(self) -> list[Check]:
        return [
            self._compare(f"macro F1 {self.title}", _macro_f1, self.chances >= self.threshold, _SURE),
            self._compare(f"AUC {self.title}", _auc, self.chances, _SURE),
        ]

    def _compare(self, name: str, metric: Callable[[Array, Array], Array], pair: Array, errors: float) -> Check:
        """The candidate may lose so many standard errors. A negative number is what it must gain."""
        truth = self.truth
        current, candidate = pair
        draws = np.random.default_rng(0).integers(len(truth), size=(_RESAMPLES, len(truth)))
        resampled_gains = metric(truth[draws], candidate[draws]) - metric(truth[draws], current[draws])
        tolerance = errors * np.std(resampled_gains)
        before = float(metric(truth, current))
        after = float(metric(truth, candidate))
        loss = before - after
        must_gain = errors < 0
        passed = loss < tolerance if must_gain else loss <= tolerance
        return _check(name, before, after, tolerance, passed)


def _scored(questions: Sequence[str], thresholds: Thresholds) -> list[str]:
    """Those that the model has a score for."""
    return [question for question in questions if question in thresholds]


def _no_worse(name: str, outcomes: Array, sign: int, allowance: float) -> Check:
    """Two rates on the same posts, where `sign` is that of a change for the better."""
    current, candidate = outcomes
    gains = sign * (candidate.astype(float) - current)
    tolerance = allowance + _SURE * gains.std() / np.sqrt(len(gains))
    return _check(name, current.mean(), candidate.mean(), tolerance, gains.mean() >= -tolerance)


def _no_doubling(trial: Trial, chosen: Array, posts: str, thresholds: Thresholds) -> list[Check]:
    """Few ordinary posts are flagged, so an allowance for chance would hide a doubling of them.

    There is none. Instead, a post near the threshold counts in part, which is much steadier than a count.
    """
    if not chosen.any():
        return []
    checks = []
    for question in _scored(_ALERTING, thresholds):
        margins = log_odds(trial.chances(question)[:, chosen]) - log_odds(np.array(thresholds[question]))
        current, candidate = sigmoid(margins / _SOFTNESS).mean(1)
        tolerance = max(_GROWTH * current, _STRAY_POSTS / chosen.sum())
        name = f"false alarms on {posts}" if question == "hate" else f"false alarms of {question} on {posts}"
        checks.append(_check(name, current, candidate, tolerance, candidate - current <= tolerance))
    return checks


def _check(name: str, current: float, candidate: float, tolerance: float, passed: bool) -> Check:
    current, candidate, tolerance = (round(float(figure), 4) for figure in (current, candidate, tolerance))
    return Check(name=name, current=current, candidate=candidate, tolerance=tolerance, passed=bool(passed))


def _macro_f1(truth: Array, flagged: Array) -> Array:
    """Along the last axis, like `_auc`, so that all resamples are one call."""
    wrong = (truth != flagged).sum(-1)
    right = np.array([(truth & flagged).sum(-1), (~truth & ~flagged).sum(-1)])
    return np.asarray((2 * right / np.maximum(2 * right + wrong, 1)).mean(0))


def _auc(truth: Array, scores: Array) -> Array:
    positives = truth.sum(-1)
    wins = (rankdata(scores, axis=-1) * truth).sum(-1) - positives * (positives + 1) / 2
    return np.asarray(wins / np.maximum(positives * (~truth).sum(-1), 1))
