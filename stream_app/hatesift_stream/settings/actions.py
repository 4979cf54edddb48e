"""What is done outside Hatesift about alerts and verdicts."""

import re
from typing import Annotated

from pydantic import SecretStr, field_validator
from pydantic_settings import NoDecode

from hatesift_stream.settings.section import Section


class ActionSettings(Section):
    webhooks: Annotated[list[SecretStr], NoDecode] = []
    webhook_secret: SecretStr | None = None

    @field_validator("webhooks", mode="before")
    @classmethod
    def _split_urls(cls, value: object) -> object:
        """A URL may hold a comma, so a comma only divides where a space or another URL follows it."""
        if isinstance(value, str):
            return re.split(r",?\s+|,(?=https?://)", value.strip())
        return value
