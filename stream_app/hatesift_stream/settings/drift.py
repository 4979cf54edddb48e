"""How the stream is watched for drift."""

from pydantic import Field

from hatesift_stream.settings.stores import StoreSettings


class DriftSettings(StoreSettings):
    drift_minutes: float = Field(5, ge=0)
