"""What a worker does, and in how many processes."""

from typing import Annotated

from pydantic import Field
from pydantic_settings import NoDecode

from hatesift_stream.settings.section import COMMA_LIST, Section


class WorkerSettings(Section):
    # None stands for all roles. The names are checked in runtime/roles.py, which lists them.
    roles: Annotated[list[str] | None, NoDecode, COMMA_LIST] = Field(None, min_length=1)
    processes: int = Field(1, ge=1)

    def has_role(self, name: str) -> bool:
        return self.roles is None or name in self.roles
