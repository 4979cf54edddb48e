"""Which posts moderators hear of."""

from dataclasses import dataclass

from hatesift_models.scorer import Score

DISAGREEMENT = 0.5  # between the highest and the lowest of the members' and the stack's probabilities


@dataclass(frozen=True)
class AlertPolicy:
    alert: float
    review: float

    def reason(self, score: Score) -> str | None:
        """`confident`, `uncertain` or `disagreement`. Whatever the thresholds, a post labeled hate gets one."""
        if score.scores is None or score.members is None or score.stacked is None:
            return None
        opinions = [*score.members, score.stacked]
        if max(opinions) - min(opinions) >= DISAGREEMENT:
            return "disagreement"
        if score.label == "hate":
            return "confident" if score.scores["hate"] >= self.alert else "uncertain"
        return "uncertain" if score.scores["hate"] >= self.review else None
