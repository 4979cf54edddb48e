"""What is done outside Hatesift about alerts and verdicts."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field, SecretStr, field_validator, model_validator
from pydantic_settings import NoDecode

from hatesift_stream.settings.section import Section

PostAction = Literal["label", "hide", "report"]
AccountAction = Literal["warn", "sensitive", "disable", "silence", "suspend"]
LabelValue = Annotated[str, Field(pattern=r"^[a-z0-9!-]{1,128}$")]


def is_web_address(url: str) -> bool:
    try:
        parsed = urlsplit(url)
        return parsed.scheme in ("http", "https") and bool(parsed.hostname) and parsed.port != 0
    except ValueError:
        return False


def _server_address(url: str) -> str:
    if not is_web_address(url) or urlsplit(url).path.strip("/") or re.search("[@?#]", url):
        raise ValueError("give the server's address alone, as in https://social.example")
    return url.rstrip("/")


Server = Annotated[str, AfterValidator(_server_address)]


class VerdictAction(BaseModel, extra="forbid", defer_build=True):
    """One entry of `on_verdict`. An empty list sets no condition."""

    verdicts: list[Literal["hate", "offensive"]] = Field(["hate"], min_length=1)
    abuse: list[Literal["threat", "insult", "sexual_harassment"]] = []
    action: Literal[PostAction, AccountAction]
    label: LabelValue | None = None
    sources: list[str] = []
    communities: list[str] = []

    @model_validator(mode="after")
    def _check_label(self) -> Self:
        if self.label and self.action != "label":
            raise ValueError('a label goes with action = "label" only')
        return self


class ActionSettings(Section):
    webhooks: Annotated[list[SecretStr], NoDecode] = []
    webhook_secret: SecretStr | None = None

    on_verdict: list[VerdictAction] = []
    action_label: LabelValue = "intolerant"
    actions_dry_run: bool = False
    actions_per_hour: int = Field(60, ge=0)

    action_webhook: SecretStr | None = None
    mastodon_server: Server | None = None
    mastodon_action_token: SecretStr | None = None
    mastodon_webhook_secret: SecretStr | None = None
    ozone_labeler: Annotated[str, Field(pattern=r"^did:[a-z]+:[A-Za-z0-9._:%-]+$")] | None = None
    bluesky_server: Server | None = None
    bluesky_handle: str | None = None
    bluesky_password: SecretStr | None = None

    @field_validator("webhooks", mode="before")
    @classmethod
    def _split_urls(cls, value: object) -> object:
        """A URL may hold a comma, so a comma only divides where a space or another URL follows it."""
        if isinstance(value, str):
            return re.split(r",?\s+|,(?=https?://)", value.strip())
        return value
