"""What every section of the settings is made from."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from pydantic_settings import NoDecode

from hatesift_models.errors import HatesiftError, describe


class Section(BaseModel, extra="forbid", defer_build=True):
    """The settings of one part. A copy is validated again, so a validator must accept its own result."""

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """These values and the defaults, with nothing from the environment."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise bad_setting(error) from error

    def given(self) -> dict[str, Any]:
        """The values that were set, rather than left at their defaults."""
        return {name: getattr(self, name) for name in self.model_fields_set}

    def changed(self, **changes: Any) -> Self:
        return self.checked(**self.given() | changes)

    def keeping(self, *names: str) -> Self:
        """A copy in which every other setting is back at its default."""
        unknown = set(names) - type(self).model_fields.keys()
        if unknown:
            raise KeyError(f"These are not settings: {sorted(unknown)}")
        return self.checked(**{name: value for name, value in self.given().items() if name in names})


def bad_setting(error: ValidationError) -> HatesiftError:
    return HatesiftError(f"Bad setting {describe(error)}")


def _split_names(value: object) -> object:
    if isinstance(value, str):
        return re.findall(r"""[^\s,\[\]"']+""", value)
    return value


def _expand_local_path(value: object) -> object:
    if "://" in str(value):
        raise ValueError("give a folder, not a URL")
    if isinstance(value, str):
        return os.path.expanduser(value)
    return value


# A list that a flag or a variable gives with commas between its items.
COMMA_LIST = BeforeValidator(_split_names)
Names = Annotated[list[str], NoDecode, COMMA_LIST]
LocalPath = Annotated[Path, BeforeValidator(_expand_local_path)]
Probability = Annotated[float, Field(ge=0, le=1)]
