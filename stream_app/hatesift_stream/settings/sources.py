"""How posts are read from files, topics and live feeds."""

from typing import Literal

from pydantic import SecretStr

from hatesift_stream.settings.section import Names
from hatesift_stream.settings.stores import StoreSettings

PostField = Literal[
    "id", "text", "author", "community", "created_at", "lang", "followers", "following", "url", "reply_to", "op"
]


class SourceSettings(StoreSettings):
    fields: dict[PostField, str] = {}
    pass_through: Names = []
    x_token: SecretStr | None = None
    mastodon_token: SecretStr | None = None
