"""The settings that give a wanted share, daily budget or precision."""

from typing import NamedTuple

from hatesift_models.errors import HatesiftError
from hatesift_models.fusion import Thresholds
from hatesift_stream.calibration.curve import Curve
from hatesift_stream.settings import Settings


class Goal(NamedTuple):
    """At most one is given."""

    share: float | None = None
    budget: int | None = None
    precision: float | None = None


class Advice(NamedTuple):
    threshold: float
    settings: dict[str, float]
    notes: list[str]


def advise(curve: Curve, goal: Goal, settings: Settings, own: Thresholds) -> Advice:
    """`own` are the model's thresholds. With no goal, the advice is empty, and has the threshold that is in force."""
    notes = []
    if goal.precision is not None:
        threshold = curve.threshold_for_precision(goal.precision)
        if threshold is None:
            raise HatesiftError(f"No threshold gives a precision of {goal.precision:g} on these posts.")
    elif goal.share is not None:
        if not curve.has_unflagged:
            raise HatesiftError("The desk holds no random sample, so shares are unknown. Ask for a --budget instead.")
        threshold = curve.threshold_for_volume(goal.share * curve.total)
        share = curve.at(threshold).share or 0
        if share > goal.share + 1e-9:
            notes.append(_out_of_reach(f"{share:.2%} of these posts"))
    elif goal.budget is not None:
        if curve.days is None:
            raise HatesiftError("The desk's posts span less than an hour, which says too little about a day.")
        threshold = curve.threshold_for_volume(goal.budget * curve.days)
        per_day = curve.at(threshold).per_day or 0
        if per_day > goal.budget + 1e-9:
            notes.append(_out_of_reach(f"{per_day:,.0f} posts a day"))
    else:
        return Advice(_or_own(settings.review_threshold, own.review), {}, notes)

    # A post that is labeled hate always raises an alert, so the other two thresholds may have to rise as well.
    wanted = {
        "review_threshold": threshold,
        "hate_threshold": max(threshold, _or_own(settings.hate_threshold, own.hate)),
        "alert_threshold": max(threshold, _or_own(settings.alert_threshold, own.alert)),
    }
    if goal.budget is not None:
        wanted["review_budget"] = goal.budget
    return Advice(threshold, wanted, notes)


def _or_own(setting: float | None, own: float) -> float:
    return own if setting is None else setting


def _out_of_reach(volume: str) -> str:
    return f"No threshold gives so few: {volume} reach moderators anyway, as likely threats or in the random sample."
