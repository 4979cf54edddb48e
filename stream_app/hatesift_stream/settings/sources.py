"""How posts are read from files, topics and live feeds."""

import json
from typing import Annotated, Literal

from pydantic import SecretStr, StringConstraints, field_validator

from hatesift_stream.settings.section import Names
from hatesift_stream.settings.stores import StoreSettings

PostField = Literal[
    "id", "text", "author", "community", "created_at", "lang", "followers", "following", "url", "reply_to", "op"
]
Host = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[\w.-]+$")]


class SourceSettings(StoreSettings):
    fields: dict[PostField, str | list[str]] = {}
    delete_values: Names = []
    pass_through: Names = []
    x_token: SecretStr | None = None
    mastodon_token: SecretStr | None = None
    mastodon_instance: Host | None = None
    schema_registry: SecretStr | None = None
    schema_registry_options: dict[str, SecretStr] = {}

    @field_validator("schema_registry_options", mode="before")
    @classmethod
    def _from_json(cls, value: object) -> object:
        """A secret's file holds them as JSON."""
        return json.loads(value) if isinstance(value, str) else value

    @field_validator("schema_registry")
    @classmethod
    def _is_url(cls, value: SecretStr | None) -> SecretStr | None:
        """Confluent's client would quote a bad address, with the password in it."""
        addresses = value.get_secret_value().split(",") if value else []
        if not all(address.strip().startswith(("http://", "https://")) for address in addresses):
            raise ValueError("give an http or https address, or several with commas between")
        return value
