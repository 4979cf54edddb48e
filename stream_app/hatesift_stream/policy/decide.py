"""Which posts moderators hear of, and how urgently."""

import math
from dataclasses import dataclass, replace
from typing import Self

from hatesift_models.forecast import Threshold
from hatesift_models.scorer import Score
from hatesift_stream.events.decisions import PASS, Decided, Decision, Reason
from hatesift_stream.events.posts import Post
from hatesift_stream.policy.matching import Matcher
from hatesift_stream.policy.rules import Rule
from hatesift_stream.settings.policy import PolicySettings

LOWEST_FLOOR = 0.1  # A review budget with room to spare is not spent on posts that are plainly harmless.

_REPORTED = Decision(outcome="review", reason="report")
_FULL_REACH_DIGITS = 6  # a million followers
_FULL_RECORD = 5  # other hateful posts
# These posts may have any score, and with a low one they would never reach the head of a queue.
_FIXED_URGENCY = {"sample": 0.5, "drift": 0.5, "language": 0.0}
_LEAST_URGENCY = {"rule": 0.5, "report": 0.5}


@dataclass
class AlertPolicy:
    """A threshold that is None is the model's own. Under a budget, `floor` takes the review threshold's place."""

    alert: float | None = None
    review: float | None = None
    sample: float = 0
    unscored: bool = False
    floor: float | None = None
    rules: Matcher | None = None

    @classmethod
    def of(cls, settings: PolicySettings) -> Self:
        """Raises `HatesiftError` if the policy file is broken."""
        return cls(
            alert=settings.alert_threshold,
            review=settings.review_threshold,
            sample=settings.review_sample,
            unscored=settings.review_unscored,
            rules=Matcher.read(settings.policy) if settings.policy else None,
        )

    @property
    def rule_thresholds(self) -> list[Threshold]:
        return self.rules.thresholds if self.rules else []

    def with_rules(self, rules: Matcher) -> Self:
        return replace(self, rules=rules)

    def decide(self, post: Post, score: Score, event_id: str) -> Decision:
        """A user's report comes before the rules, and the rules come before the thresholds."""
        if post.report:
            return _REPORTED
        rule = self.rules.first(post, score) if self.rules else None
        if rule:
            return _by_rule(rule, score)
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
        is_hate = score.label == "hate"
        is_disputed = score.spread >= score.manifest.thresholds.disagreement
        if is_disputed and (is_hate or hate >= (self.floor or self.review or 0)):
            return "disagreement"
        if is_hate or hate >= (self.floor or self._review_threshold(score)):
            return "uncertain"
        return "sample" if is_drawn(event_id, self.sample) else None

    def is_confident_hate(self, score: Score) -> bool:
        """Such a post goes to the topic for hate, also when it is a threat."""
        if score.scores is None or score.label != "hate":
            return False
        own = score.manifest.thresholds
        threshold = own.alert if self.alert is None else self.alert
        return score.scores["hate"] >= threshold and score.spread < own.disagreement

    def is_over_budget(self, decided: Decided) -> bool:
        """Whether the post passed only because the budget has raised the review threshold."""
        score = decided.score
        if decided.decision is not PASS or score.scores is None:
            return False
        return score.scores["hate"] >= self._review_threshold(score)

    def _review_threshold(self, score: Score) -> float:
        return score.manifest.thresholds.review if self.review is None else self.review


def _by_rule(rule: Rule, score: Score) -> Decision:
    if rule.then == "pass":
        return Decision(outcome="pass", rule=rule.name)
    return Decision(
        outcome=rule.then,
        reason="threat" if score.has("threat") else "rule",
        rule=rule.name,
        action=rule.action,
        action_label=rule.label,
    )


def is_drawn(event_id: str, share: float) -> bool:
    """By the event's id, so that a post that is read again meets the same fate."""
    return int(event_id[:8], 16) < share * 16**8


def priority(score: Score, reason: str, followers: int | None, other_hate: int) -> float:
    """From 0 to 1. `other_hate` counts the author's other recent hateful or threatening posts."""
    reach = min(math.log10(1 + (followers or 0)) / _FULL_REACH_DIGITS, 1)
    record = min(other_hate / _FULL_RECORD, 1)
    weight = 0.6 + 0.25 * reach + 0.15 * record
    hate = score.scores["hate"] if score.scores else 0
    if score.attributes and score.has("threat"):
        # Someone may be in danger, so a threat stands halfway between hate of the same score and the top.
        urgency = max(hate, score.attributes["threat"])
        return round((urgency * weight + 1) / 2, 6)
    urgency = _FIXED_URGENCY.get(reason, max(hate, _LEAST_URGENCY.get(reason, 0)))
    return round(urgency * weight, 6)
