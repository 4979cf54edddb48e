"""When the model is refreshed, and who promotes the result."""

from typing import Literal

from hatesift_stream.settings.scoring import ScoringSettings


class RefreshSettings(ScoringSettings):
    refresh_schedule: str = "0 3 * * 0"
    promotion: Literal["auto", "manual"] = "auto"
