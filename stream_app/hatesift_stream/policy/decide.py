"""Which posts moderators hear of, and how urgently."""

import math
from dataclasses import dataclass
from typing import Self

from hatesift_models.scorer import Score
from hatesift_stream.events.decisions import PASS, Decision, Reason
from hatesift_stream.events.posts import Post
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

    def decide(self, post: Post, score: Score, event_id: str) -> Decision:
        reason = self.reason(score, event_id)
        if reason is None:
            return PASS
        return Decision(outcome="alert" if self.is_confident_hate(score) else "review", reason=reason)

    def reason(self, score: Score, event_id: str) -> Reason | None:
        """Whatever the thresholds and the budget, a likely threat and a post labeled hate get one."""
        if score.scores is None:
            return "language" if self.unscored and score.reason == "language" else None
        if score.has("threat"):
            return "threat"
        if self.is_confident_hate(score):
            return "confident"
        hate = score.scores["hate"]
        own = score.manifest.thresholds
        if score.spread >= own.disagreement and (score.label == "hate" or hate >= (self.floor or 0)):
            return "disagreement"
        if score.label == "hate" or hate >= (self.floor or (own.review if self.review is None else self.review)):
            return "uncertain"
        return "sample" if is_drawn(event_id, self.sample) else None

    def is_confident_hate(self, score: Score) -> bool:
        """Such a post goes to the topic for hate, also when it is a threat."""
        if score.scores is None or score.label != "hate":
            return False
        own = score.manifest.thresholds
        threshold = own.alert if self.alert is None else self.alert
        return score.scores["hate"] >= threshold and score.spread < own.disagreement


def is_drawn(event_id: str, share: float) -> bool:
    """By the event's id, so that a post that is read again meets the same fate."""
    return int(event_id[:8], 16) < share * 16**8


def priority(score: Score, reason: str, followers: int | None, other_hate: int) -> float:
    """From 0 to 1. `other_hate` counts the author's other recent hateful or threatening posts."""
    reach = min(math.log10(1 + (followers or 0)) / _FULL_REACH_DIGITS, 1)
    record = min(other_hate / _FULL_RECORD, 1)
    weight = 0.6 + 0.25 * reach + 0.15 * record
    hate = score.scores["hate"] if score.scores else 0
    if reason == "threat" and score.attributes:
        # Someone may be in danger, so a threat stands halfway between hate of the same score and the top.
        urgency = max(hate, score.attributes["threat"]) * weight
        return round((urgency + 1) / 2, 6)
    return round(_STANDING.get(reason, hate) * weight, 6)
