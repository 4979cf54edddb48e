"""What a refresh decided, and why."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

Outcome = Literal["promoted", "awaiting approval", "rejected", "waiting for labels"]
LEAST_NEW = 50  # labels, before a refresh tries anything


class Check(BaseModel, frozen=True):
    """`tolerance` is how much worse the candidate may be. A negative one is how much better it must be."""

    name: str
    current: float
    candidate: float
    tolerance: float
    passed: bool


class GateReport(BaseModel, frozen=True):
    when: datetime = Field(default_factory=lambda: datetime.now(UTC))
    parent: str
    candidate: str | None = None  # a rejected candidate is not kept
    outcome: Outcome
    reason: str
    labels: int
    checks: list[Check] = []
    unchecked: list[str] = []  # what the parent carries no examples for
    labels_digest: str = ""  # tells whether the labels have changed since
    labels_stored: int = 0  # with the copies and the unscored, which `labels` leaves out
    alarm: datetime | None = None  # the latest drift alarm when it began
