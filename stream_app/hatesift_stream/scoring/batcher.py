"""Merges callers' texts into batches, scores them off the event loop, and pushes back when full."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from hatesift_models.scorer import BATCHES_IN_FLIGHT, Score, estimate_tokens
from hatesift_stream import metrics

_WAITING_BATCHES = 24  # for callers who cannot be slowed down: on a CPU, about twenty seconds of work


class OverloadedError(Exception):
    pass


@dataclass
class _Request:
    size: int
    answer: asyncio.Future[list[Score]]
    is_patient: bool
    arrived: float = field(default_factory=time.monotonic)
    scores: dict[int, Score] = field(default_factory=dict)


class Batcher:
    """A batch starts when `budget` tokens are waiting, or when its first text has waited `wait` seconds."""

    def __init__(self, score: Callable[[Sequence[str]], list[Score]], budget: int, wait: float) -> None:
        self._score, self.budget, self._wait = score, budget, wait
        self._waiting: deque[tuple[_Request, int, str]] = deque()
        self._tokens = self._patient_tokens = 0
        self._changed = asyncio.Condition()
        self._started: list[float] = []  # of the batches that are with the model
        self._finished = time.monotonic()

    @property
    def stuck_seconds(self) -> float:
        """How long the oldest batch has been with the model."""
        return time.monotonic() - self._started[0] if self._started else 0

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._finished

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Batcher"]:
        with ThreadPoolExecutor(BATCHES_IN_FLIGHT, "scoring") as pool:
            lanes = [asyncio.create_task(self._work(pool)) for _ in range(BATCHES_IN_FLIGHT)]
            try:
                yield self
            finally:
                for lane in lanes:
                    lane.cancel()
                for request, _, _ in self._waiting:
                    request.answer.cancel()
                await asyncio.gather(*lanes, return_exceptions=True)

    async def submit(self, texts: Sequence[str]) -> asyncio.Future[list[Score]]:
        """Waits for room, which `score`'s callers cannot take up, then returns the future of the texts' scores."""
        async with self._changed:
            await self._changed.wait_for(lambda: not texts or self._patient_tokens < self.budget)
            return self._enqueue(texts, is_patient=True)

    async def score(self, texts: Sequence[str]) -> list[Score]:
        """Raises `OverloadedError` rather than wait for room, since each caller who waits holds memory."""
        async with self._changed:
            if self._tokens >= _WAITING_BATCHES * self.budget:
                raise OverloadedError
            answer = self._enqueue(texts, is_patient=False)
        return await answer

    def _enqueue(self, texts: Sequence[str], is_patient: bool) -> asyncio.Future[list[Score]]:
        request = _Request(len(texts), asyncio.get_running_loop().create_future(), is_patient)
        if not texts:
            request.answer.set_result([])
        self._waiting.extend((request, index, text) for index, text in enumerate(texts))
        self._tokens += (tokens := sum(map(estimate_tokens, texts)))
        self._patient_tokens += tokens * is_patient
        self._changed.notify_all()
        return request.answer

    async def _work(self, pool: ThreadPoolExecutor) -> None:
        while True:
            batch = await self._take()
            self._started.append(started := time.monotonic())
            try:
                scoring = asyncio.get_running_loop().run_in_executor(pool, self._score, [text for *_, text in batch])
                for (request, index, _), score in zip(batch, await scoring, strict=True):
                    request.scores[index] = score
                    if len(request.scores) == request.size and not request.answer.done():
                        request.answer.set_result([request.scores[n] for n in range(request.size)])
            except asyncio.CancelledError:
                for request, _, _ in batch:
                    request.answer.cancel()
                raise
            except Exception as error:
                for request, _, _ in batch:
                    if not request.answer.done():
                        request.answer.set_exception(error)
            self._started.remove(started)
            self._finished = time.monotonic()

    async def _take(self) -> list[tuple[_Request, int, str]]:
        async with self._changed:
            while (delay := self._delay()) is None or delay > 0:
                try:
                    async with asyncio.timeout(delay):
                        await self._changed.wait()
                except TimeoutError:
                    pass
            batch = [self._waiting.popleft()]
            tokens = estimate_tokens(batch[0][2])
            while self._waiting and tokens + (cost := estimate_tokens(self._waiting[0][2])) <= self.budget:
                batch.append(self._waiting.popleft())
                tokens += cost
            self._tokens -= tokens
            self._patient_tokens -= sum(estimate_tokens(text) for request, _, text in batch if request.is_patient)
            self._changed.notify_all()
        metrics.STAGE_SECONDS.labels("queue").observe(time.monotonic() - batch[0][0].arrived)
        metrics.BATCH_POSTS.observe(len(batch))
        metrics.BATCH_TOKENS.observe(tokens)
        return batch

    def _delay(self) -> float | None:
        """Seconds until a batch is due, or None with nothing waiting."""
        if not self._waiting:
            return None
        return 0 if self._tokens >= self.budget else self._waiting[0][0].arrived + self._wait - time.monotonic()
