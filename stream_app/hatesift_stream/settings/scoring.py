"""Which model scores, and on what."""

from pydantic import Field

from hatesift_models.network.engine import Device
from hatesift_stream.settings.section import Probability
from hatesift_stream.settings.stores import StoreSettings


class ScoringSettings(StoreSettings):
    model: str | None = None
    hate_threshold: Probability | None = None
    screen: bool = True
    device: Device = "auto"
    threads: int | None = Field(None, ge=1)
    batch_tokens: int | None = Field(None, ge=1)
    batch_wait_ms: float = Field(2, ge=0)
    cache_size: int = Field(100_000, ge=0)
