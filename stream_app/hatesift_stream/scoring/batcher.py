"""Merges callers' texts into batches, scores them off the event loop, and pushes back when full."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from hatesift_models.full_model import turn_tokens
from hatesift_models.scorer import BATCHES_IN_FLIGHT, Score, estimate_tokens
from hatesift_stream import metrics
from hatesift_stream.scoring.lines import Job, Line, ScoreRequest

_WAITING_BATCHES = 24  # on a CPU, about twenty seconds of work
# One request counts for at most this many of them. So a request of any size can get in, and leaves room for others.
_LARGEST_SHARE = 16
_COSTLY_LANES = 2  # so that one costly text does not hold up the next either


class OverloadedError(Exception):
    pass


class _WithModel(NamedTuple):
    """A batch that is being scored."""

    start: float
    tokens: int


class Batcher:
    """A batch starts when `budget` tokens are waiting, or when its first text has waited `wait` seconds.

    A costly text joins no batch. It is scored alone, beside the batches.
    """

    def __init__(self, score: Callable[[Sequence[str]], list[Score]], budget: int, wait: float) -> None:
        self.budget = budget
        self._score = score
        self._wait = wait
        self._costly_tokens = turn_tokens(budget)
        self._ordinary = Line()
        self._costly = Line()
        self._admitted_tokens = 0
        self._changed = asyncio.Condition()
        self._scoring: list[_WithModel] = []
        self._finished = time.monotonic()

    @property
    def stuck_seconds(self) -> float:
        """How long the slowest batch has been with the model. A text that is worth several batches counts slower."""
        now = time.monotonic()
        waits = [(now - batch.start) / max(batch.tokens / self.budget, 1) for batch in self._scoring]
        return max(waits, default=0)

    @property
    def idle_seconds(self) -> float:
        return 0 if self._scoring else time.monotonic() - self._finished

    def is_costly(self, text: str) -> bool:
        return estimate_tokens(text) > self._costly_tokens

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Batcher"]:
        lines = [self._ordinary] * BATCHES_IN_FLIGHT + [self._costly] * _COSTLY_LANES
        with ThreadPoolExecutor(len(lines), "scoring") as pool:
            lanes = [asyncio.create_task(self._work(line, pool)) for line in lines]
            try:
                yield self
            finally:
                for lane in lanes:
                    lane.cancel()
                for request in self._ordinary.requests + self._costly.requests:
                    request.answer.cancel()
                await asyncio.gather(*lanes, return_exceptions=True)

    async def submit(self, texts: Sequence[str]) -> asyncio.Future[list[Score]]:
        """Waits for room, then returns the future of the texts' scores. Callers of `score` cannot take that room."""
        costs = list(map(estimate_tokens, texts))
        if max(costs, default=0) > self._costly_tokens:
            line = self._costly
            room = _WAITING_BATCHES * self.budget
        else:
            line = self._ordinary
            room = self.budget
        async with self._changed:
            await self._changed.wait_for(lambda: not texts or line.patient_tokens < room)
            return self._enqueue(texts, costs, is_patient=True)

    async def score(self, texts: Sequence[str]) -> list[Score]:
        """Raises `OverloadedError` rather than wait for room, since each caller who waits holds memory.

        Cancelling it withdraws the texts that are still waiting.
        """
        costs = list(map(estimate_tokens, texts))
        share = min(sum(costs), _LARGEST_SHARE * self.budget)
        if self._admitted_tokens + share > _WAITING_BATCHES * self.budget:
            raise OverloadedError
        self._admitted_tokens += share
        try:
            async with self._changed:
                answer = self._enqueue(texts, costs, is_patient=False)
            return await answer
        finally:
            self._admitted_tokens -= share

    def _enqueue(self, texts: Sequence[str], costs: list[int], is_patient: bool) -> asyncio.Future[list[Score]]:
        request = ScoreRequest(
            size=len(texts), answer=asyncio.get_running_loop().create_future(), is_patient=is_patient
        )
        if not texts:
            request.answer.set_result([])
        jobs = [Job(request=request, place=place, text=text, tokens=costs[place]) for place, text in enumerate(texts)]
        self._ordinary.add(request, [job for job in jobs if job.tokens <= self._costly_tokens])
        self._costly.add(request, [job for job in jobs if job.tokens > self._costly_tokens])
        request.answer.add_done_callback(lambda _: self._withdraw(request))
        self._changed.notify_all()
        return request.answer

    def _withdraw(self, request: ScoreRequest) -> None:
        """Nobody waits for the rest of a request that was cancelled or has failed."""
        self._ordinary.drop(request)
        self._costly.drop(request)

    async def _work(self, line: Line, pool: ThreadPoolExecutor) -> None:
        while True:
            batch = await self._take(line)
            tokens = sum(job.tokens for job in batch)
            metrics.STAGE_SECONDS.labels("queue").observe(time.monotonic() - batch[0].request.arrived)
            metrics.BATCH_POSTS.observe(len(batch))
            metrics.BATCH_TOKENS.observe(tokens)
            entry = _WithModel(start=time.monotonic(), tokens=tokens)
            self._scoring.append(entry)
            await self._answer(batch, pool)
            self._scoring.remove(entry)
            self._finished = time.monotonic()

    async def _answer(self, batch: list[Job], pool: ThreadPoolExecutor) -> None:
        try:
            scores = await asyncio.get_running_loop().run_in_executor(pool, self._score, [job.text for job in batch])
            for job, score in zip(batch, scores, strict=True):
                request = job.request
                request.scores[job.place] = score
                if len(request.scores) == request.size and not request.answer.done():
                    request.answer.set_result([request.scores[n] for n in range(request.size)])
        except asyncio.CancelledError:
            for job in batch:
                job.request.answer.cancel()
            raise
        except Exception as error:
            for job in batch:
                if not job.request.answer.done():
                    job.request.answer.set_exception(error)

    async def _take(self, line: Line) -> list[Job]:
        async with self._changed:
            while (delay := self._delay(line)) is None or delay > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(delay):
                        await self._changed.wait()
            self._changed.notify_all()
            budget = self.budget if line is self._ordinary else 0  # a costly text goes alone
            return line.take(budget)

    def _delay(self, line: Line) -> float | None:
        """Seconds until a batch is due, or None with nothing waiting."""
        if line.first is None:
            return None
        if line is self._costly or line.tokens >= self.budget:
            return 0
        return line.first.arrived + self._wait - time.monotonic()
