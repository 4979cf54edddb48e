"""Settings come from flags, then `HATESIFT_*` variables, then `hatesift.toml` in the current folder."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import platformdirs
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, TomlConfigSettingsSource

from hatesift_models.errors import HatesiftError, describe
from hatesift_models.network.engine import Device
from hatesift_models.registry import DEFAULT_HOME

_ADDRESS = re.compile(r"(?:kafka://)?([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?/?", re.IGNORECASE)
TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{0,200}$")]
Probability = Annotated[float, Field(ge=0, le=1)]
Role = Literal["score", "queue", "authors", "drift", "webhooks"]
PostField = Literal["id", "text", "author", "created_at", "lang", "followers", "following", "url", "reply_to", "op"]


class Settings(BaseSettings, env_prefix="HATESIFT_", env_ignore_empty=True, toml_file="hatesift.toml"):
    home: Path = DEFAULT_HOME
    registry: str | None = None
    cache_dir: Path = platformdirs.user_cache_path("hatesift")

    model: str | None = None
    device: Device = "auto"
    threads: int | None = Field(None, ge=1)
    processes: int = Field(1, ge=1)
    roles: Annotated[list[Role], NoDecode] = Field(list(get_args(Role)), min_length=1)
    batch_tokens: int | None = Field(None, ge=1)
    batch_wait_ms: float = Field(2, ge=0)
    stall_seconds: float = Field(60, gt=0)

    fields: dict[PostField, str] = {}
    pass_through: Annotated[list[str], NoDecode] = []
    x_token: SecretStr | None = None
    mastodon_token: SecretStr | None = None

    alert_threshold: Probability | None = None
    review_threshold: Probability | None = None
    review_budget: int | None = Field(None, ge=1)
    review_sample: Probability = 0.001
    review_unscored: bool = False
    author_limit: int = Field(3, ge=2)
    author_window_hours: float = Field(24, gt=0)
    webhooks: Annotated[list[SecretStr], NoDecode] = []
    webhook_secret: SecretStr | None = None

    database: SecretStr | None = None
    second_review: Probability = 0.05
    keep_text_days: float = Field(7, gt=0)

    drift_minutes: float = Field(5, ge=0)
    refresh_schedule: str = "0 3 * * 0"
    promotion: Literal["auto", "manual"] = "auto"

    broker: str | None = None
    broker_tls: bool = False
    broker_ca: Path | None = None
    broker_certificate: Path | None = None
    broker_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    broker_username: str | None = None
    broker_password: SecretStr | None = None
    broker_token_url: str | None = None
    broker_token_scope: str | None = None
    broker_token_path: Path | None = None
    broker_token_extensions: dict[str, str] | None = None
    broker_aws_region: str | None = None
    topic_prefix: TopicName = "hatesift."
    input_topics: Annotated[list[TopicName], NoDecode] = []
    start: Literal["earliest", "latest"] = "earliest"
    group: str | None = None
    partitions: int = Field(12, ge=1)
    replication: int | None = Field(None, ge=1)
    retention_days: int = Field(90, ge=1)

    redis: SecretStr | None = None
    cache_size: int = Field(100_000, ge=0)

    host: str = "127.0.0.1"
    port: int = Field(8080, ge=0, le=65535)
    metrics_port: int = Field(9464, ge=0, le=65535)
    public_url: str | None = None
    token: SecretStr | None = None

    @classmethod
    def load(cls, **flags: Any) -> "Settings":
        try:
            return cls(**_secret_files() | {name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            raise HatesiftError(f"Bad setting {describe(error)}") from error
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise HatesiftError(f"Cannot read hatesift.toml: {error}") from error

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls)

    @field_validator("input_topics", "roles", "pass_through", mode="before")
    @classmethod
    def _split_list(cls, value: object) -> object:
        return re.findall(r"""[^\s,\[\]"']+""", value) if isinstance(value, str) else value

    @field_validator("webhooks", mode="before")
    @classmethod
    def _split_urls(cls, value: object) -> object:
        return re.split(r",?\s+|,(?=https?://)", value.strip()) if isinstance(value, str) else value

    @field_validator("home", "cache_dir", "broker_ca", "broker_certificate", "broker_token_path", mode="before")
    @classmethod
    def _local_folder(cls, value: object) -> object:
        if "://" in str(value):
            raise ValueError("give a folder, not a URL")
        return os.path.expanduser(value) if isinstance(value, str) else value

    @field_validator("broker")
    @classmethod
    def _host_and_port(cls, value: str | None) -> str | None:
        if value is None:
            return None
        addresses = [_ADDRESS.fullmatch(address.strip()) for address in re.split("[,;]", value)]
        if not all(addresses):
            raise ValueError("give host:port, or several with commas between")
        return ",".join(f"{address[1]}:{address[2] or 9092}" for address in addresses if address)

    @property
    def registry_url(self) -> str:
        return os.path.expanduser(self.registry or self.home / "registry")


def _secret_files() -> dict[str, Any]:
    """HATESIFT_TOKEN_FILE and the like, as container engines hand over secrets."""
    secrets = (name for name, field in Settings.model_fields.items() if "SecretStr" in str(field.annotation))
    found = {}
    for name in secrets:
        if path := os.environ.get(variable := f"HATESIFT_{name.upper()}_FILE"):
            try:
                found[name] = Path(path).read_text("utf-8-sig").strip()
            except (OSError, UnicodeDecodeError) as error:
                raise HatesiftError(f"Cannot read the file that {variable} names: {type(error).__name__}.") from None
            if not found[name]:
                raise HatesiftError(f"The file that {variable} names is empty.")
    return found
