"""Settings come from flags, then `HATESIFT_*` variables, then `hatesift.toml` in the current folder.

Each part of Hatesift has a section, which is one file here. `Settings` is all of them at once, so a function can ask
for just the section that it reads.
"""

import os
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, TomlConfigSettingsSource

from hatesift_models.errors import HatesiftError
from hatesift_stream.settings.actions import ActionSettings
from hatesift_stream.settings.drift import DriftSettings
from hatesift_stream.settings.http import HttpSettings
from hatesift_stream.settings.kafka import KafkaSettings
from hatesift_stream.settings.policy import PolicySettings
from hatesift_stream.settings.refresh import RefreshSettings
from hatesift_stream.settings.review import ReviewSettings
from hatesift_stream.settings.scoring import ScoringSettings
from hatesift_stream.settings.section import bad_setting
from hatesift_stream.settings.sources import SourceSettings
from hatesift_stream.settings.worker import WorkerSettings


class Settings(
    ActionSettings,
    DriftSettings,
    HttpSettings,
    KafkaSettings,
    PolicySettings,
    RefreshSettings,
    ReviewSettings,
    ScoringSettings,
    SourceSettings,
    WorkerSettings,
):
    @classmethod
    def load(cls, **flags: Any) -> Self:
        """A flag that is None was not given."""
        given_flags = {name: value for name, value in flags.items() if value is not None}
        try:
            found = _FoundSettings(**_secrets_from_files() | given_flags)
        except ValidationError as error:
            raise bad_setting(error) from error
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise HatesiftError(f"Cannot read hatesift.toml: {error}") from error
        return cls.checked(**found.given())

    @classmethod
    def secret_names(cls) -> list[str]:
        return [name for name, field in cls.model_fields.items() if "SecretStr" in str(field.annotation)]


class _FoundSettings(Settings, BaseSettings, env_prefix="HATESIFT_", env_ignore_empty=True, toml_file="hatesift.toml"):
    """Reads the environment and the file whenever one is made. `Settings` does not, so its copies stay as they are."""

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


def _secrets_from_files() -> dict[str, Any]:
    """Container engines hand over secrets as files, which HATESIFT_TOKEN_FILE and the like name."""
    found = {}
    for name in Settings.secret_names():
        variable = f"HATESIFT_{name.upper()}_FILE"
        if os.environ.get(variable):
            found[name] = _read_secret(variable)
    return found


def _read_secret(variable: str) -> str:
    try:
        secret = Path(os.environ[variable]).read_text("utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        raise HatesiftError(f"Cannot read the file that {variable} names: {type(error).__name__}.") from None
    if not secret:
        raise HatesiftError(f"The file that {variable} names is empty.")
    return secret
