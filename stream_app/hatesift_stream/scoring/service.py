"""The batcher with a model behind it, which the agent, the API and the desk share. It follows promotions."""

import asyncio
import gc
import logging
import threading
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager

from hatesift_models.errors import HatesiftError
from hatesift_models.forecast import Threshold
from hatesift_models.registry import Registry
from hatesift_models.scorer import Score, Scorer
from hatesift_stream import metrics
from hatesift_stream.scoring.batcher import Batcher
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings
from hatesift_stream.tasks import alongside, every

FAILED = "error"  # the reason of a text that makes the model raise
_POLL_SECONDS = 2
_RETRY_SECONDS = 60

log = logging.getLogger(__name__)


class ScoringService:
    def __init__(self, settings: Settings, scorer: Scorer) -> None:
        self._settings = settings
        self._refused_version: str | None = None
        self._refused_until = 0.0
        self._thresholds: frozenset[Threshold] = frozenset()
        self._changing = threading.Lock()  # the policy is read in another thread
        self.batcher = Batcher(self._score, scorer.engine.batch_tokens, settings.batch_wait_ms / 1000)
        self._serve(scorer)

    @asynccontextmanager
    async def running(self) -> AsyncIterator["ScoringService"]:
        """It follows promotions, unless the settings name a model."""
        self.scorer.is_sound()  # warms it up
        gc.freeze()  # a collection would otherwise walk every imported object, and hold up posts meanwhile
        following = [] if self._settings.model else [every(_POLL_SECONDS, self.follow_promotion)]
        try:
            async with self.batcher.running(), alongside(*following):
                yield self
        finally:
            gc.unfreeze()  # or else triton, which torch imports for CUDA, prints pages about leaks at exit

    def heed(self, thresholds: Iterable[Threshold]) -> None:
        """Tells the screen where the policy's rules now turn."""
        with self._changing:
            self._thresholds = frozenset(thresholds)
            self.scorer = self._loaded.heeding(self._thresholds)

    async def follow_promotion(self) -> None:
        """The old model serves while the new one is loaded and tried, and goes on serving if that fails."""
        version = None
        try:
            registry = Registry(self._settings.registry_url, self._settings.cache_dir)
            version = await asyncio.to_thread(registry.promoted)
            if version not in (None, self.scorer.manifest.version) and not self._was_just_refused(version):
                self._serve(await asyncio.to_thread(self._load, version))
                log.info("Now scoring with model %s", version)
                metrics.SWAPS.labels("done").inc()
        except Exception as error:
            if not self._was_just_refused(version):
                log.error("Model %s serves on: %s", self.scorer.manifest.version, error)
                metrics.SWAPS.labels("refused").inc()
                self._refused_version = version
                self._refused_until = time.monotonic() + _RETRY_SECONDS

    def _was_just_refused(self, version: str | None) -> bool:
        return version == self._refused_version and time.monotonic() < self._refused_until

    def _load(self, version: str | None) -> Scorer:
        scorer = load_scorer(self._settings.changed(model=version), cached=True)
        if not scorer.is_sound():
            raise HatesiftError(f"{version} gives scores that are not numbers.")
        return scorer

    def _serve(self, scorer: Scorer) -> None:
        with self._changing:
            self._loaded = scorer
            self.scorer = scorer.heeding(self._thresholds)
        metrics.MODEL.info({"version": scorer.manifest.version, "engine": scorer.engine.name})

    def _score(self, texts: Sequence[str]) -> list[Score]:
        return score_around_poison(self.scorer, texts)


def score_around_poison(scorer: Scorer, texts: Sequence[str], retries: int = 1) -> list[Score]:
    """A text that makes the model raise, alone and twice, costs only itself. A model that is broken raises."""
    try:
        return scorer.score(texts)
    except MemoryError:
        raise
    except Exception as error:
        if not scorer.is_sound():
            raise
        cause = type(error).__name__  # its message may quote the text
    if len(texts) > 1:
        log.warning("Scoring %d texts at once raised %s, so they are tried in halves", len(texts), cause)
        middle = len(texts) // 2
        return score_around_poison(scorer, texts[:middle]) + score_around_poison(scorer, texts[middle:])
    if retries:
        return score_around_poison(scorer, texts, retries - 1)
    log.error("A text of %d characters makes scoring raise %s", len(texts[0]), cause)
    return [Score(label="unscored", manifest=scorer.manifest, reason=FAILED)]
