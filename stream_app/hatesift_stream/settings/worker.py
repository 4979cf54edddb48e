"""What a worker does, and in how many processes."""

from typing import Annotated, Literal, get_args

from pydantic import Field
from pydantic_settings import NoDecode

from hatesift_stream.settings.section import COMMA_LIST, Section

RoleName = Literal["score", "queue", "authors", "drift", "webhooks", "actions"]


class WorkerSettings(Section):
    roles: Annotated[list[RoleName], NoDecode, COMMA_LIST] = Field(list(get_args(RoleName)), min_length=1)
    processes: int = Field(1, ge=1)
