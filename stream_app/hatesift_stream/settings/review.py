"""The moderators' queue and the authors' records."""

from pydantic import Field

from hatesift_stream.settings.section import Probability
from hatesift_stream.settings.stores import StoreSettings


class ReviewSettings(StoreSettings):
    author_limit: int = Field(3, ge=2)
    author_window_hours: float = Field(24, gt=0)
    second_review: Probability = 0.05
    keep_text_days: float = Field(7, gt=0)
    keep_parents: bool = True
