"""Where state is kept. The sections of the parts that keep state extend this one."""

import os
from typing import Annotated

import platformdirs
from pydantic import Field, SecretStr

from hatesift_models.registry import DEFAULT_HOME
from hatesift_stream.settings.section import LocalPath, Section

TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{0,200}$")]


class PrefixSettings(Section):
    """The prefix keeps two installations apart, both in Kafka and in Redis."""

    topic_prefix: TopicName = "hatesift."


class StoreSettings(PrefixSettings):
    home: LocalPath = DEFAULT_HOME
    cache_dir: LocalPath = platformdirs.user_cache_path("hatesift")
    registry: str | None = None
    database: SecretStr | None = None
    redis: SecretStr | None = None

    @property
    def registry_url(self) -> str:
        return os.path.expanduser(self.registry or self.home / "registry")
