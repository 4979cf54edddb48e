"""Which posts reach the moderators."""

from pydantic import Field

from hatesift_stream.settings.section import LocalPath, Probability, Section


class PolicySettings(Section):
    policy: LocalPath | None = None
    alert_threshold: Probability | None = None
    review_threshold: Probability | None = None
    review_budget: int | None = Field(None, ge=1)
    review_sample: Probability = 0.001
    review_unscored: bool = False
