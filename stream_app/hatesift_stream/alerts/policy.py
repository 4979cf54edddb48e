"""Which posts moderators hear of, and how urgently."""

import math
from dataclasses import dataclass
from typing import Self

from hatesift_models.scorer import Score
from hatesift_stream.settings import Settings

_FULL_REACH_DIGITS, _FULL_RECORD = 6, 5
# Posts that are asked about to learn from have low scores, and would never reach the head of a queue.
_STANDING = {"sample": 0.5, "drift": 0.5, "language": 0.0}


@dataclass
class AlertPolicy:
    """A threshold that is None is the model's own. Under a budget, `floor` takes the review threshold's place."""

    alert: float | None = None
    review: float | None = None
    sample: float = 0
    unscored: bool = False
    floor: float | None = None

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(
            settings.alert_threshold, settings.review_threshold, settings.review_sample, settings.review_unscored
        )

    def reason(self, score: Score, event_id: str) -> str | None:
        """Whatever the thresholds, a post labeled hate gets one."""
        if score.scores is None:
            return "language" if self.unscored and score.reason == "language" else None
        hate, own = score.scores["hate"], score.manifest.thresholds
        if score.spread >= own.disagreement and (score.label == "hate" or hate >= (self.floor or 0)):
            return "disagreement"
        if score.label == "hate":
            return "confident" if hate >= (own.alert if self.alert is None else self.alert) else "uncertain"
        if hate >= (self.floor or (own.review if self.review is None else self.review)):
            return "uncertain"
        # Drawn by the event's id, so that a post that is read again meets the same fate.
        return "sample" if int(event_id[:8], 16) < self.sample * 16**8 else None


def priority(score: Score, reason: str, followers: int | None, other_hate: int) -> float:
    """From 0 to 1. `other_hate` counts the author's other recent hateful posts."""
    hate = _STANDING.get(reason, score.scores["hate"] if score.scores else 0)
    reach = min(math.log10(1 + (followers or 0)) / _FULL_REACH_DIGITS, 1)
    return round(hate * (0.6 + 0.25 * reach + 0.15 * min(other_hate / _FULL_RECORD, 1)), 6)
