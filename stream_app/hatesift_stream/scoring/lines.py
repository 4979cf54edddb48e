"""Callers' texts while they wait for the model. Callers take turns, so a large request holds up no small one."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field

from msgspec import Struct

from hatesift_models.scorer import Score


@dataclass(eq=False)
class ScoreRequest:
    """One caller's texts."""

    size: int
    answer: asyncio.Future[list[Score]]
    is_patient: bool  # its caller waits for room, and is never refused
    arrived: float = field(default_factory=time.monotonic)
    scores: dict[int, Score] = field(default_factory=dict)  # by the text's place


class Job(Struct, frozen=True):
    """One text of a request."""

    request: ScoreRequest
    place: int  # among the request's texts
    text: str
    tokens: int


class Line:
    def __init__(self) -> None:
        self._waiting: dict[ScoreRequest, deque[Job]] = {}  # in the order of their turns
        self.tokens = 0
        self.patient_tokens = 0

    @property
    def requests(self) -> list[ScoreRequest]:
        return list(self._waiting)

    @property
    def first(self) -> ScoreRequest | None:
        return next(iter(self._waiting), None)

    def add(self, request: ScoreRequest, jobs: list[Job]) -> None:
        if jobs:
            self._waiting[request] = deque(jobs)
            self._count(request, sum(job.tokens for job in jobs))

    def drop(self, request: ScoreRequest) -> None:
        self._count(request, -sum(job.tokens for job in self._waiting.pop(request, ())))

    def take(self, budget: int) -> list[Job]:
        """As many as fit the budget, and at least one. A request that has more goes to the back."""
        batch: list[Job] = []
        room = budget
        for request in self.requests:
            jobs = self._waiting[request]
            before = room
            while jobs and (jobs[0].tokens <= room or not batch):
                batch.append(jobs.popleft())
                room -= batch[-1].tokens
            if room == before:
                break
            self._count(request, room - before)
            del self._waiting[request]
            if jobs:
                self._waiting[request] = jobs
        return batch

    def _count(self, request: ScoreRequest, tokens: int) -> None:
        self.tokens += tokens
        if request.is_patient:
            self.patient_tokens += tokens
