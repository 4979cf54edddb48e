"""Settings to a scorer."""

from hatesift_models.network.engine import load_engine
from hatesift_models.registry import Registry
from hatesift_models.scorer import Cache, Scorer
from hatesift_models.screen import Screen
from hatesift_stream import metrics
from hatesift_stream.settings import Settings


def load_scorer(settings: Settings, *, cached: bool = False) -> Scorer:
    bundle = Registry(settings.registry_url, settings.cache_dir).find(settings.model)
    engine = load_engine(bundle, settings.device, settings.threads, settings.cache_dir)
    engine.batch_tokens = settings.batch_tokens or engine.batch_tokens
    model = f"{bundle.checksum} {engine.name} {settings.hate_threshold}"  # the cache holds labels too
    cache = _cache(settings, model) if cached and settings.cache_size else None
    screen = Screen.of(bundle, engine, _count_audit) if settings.screen else None
    scorer = Scorer(bundle, engine, cache, metrics.timed, settings.hate_threshold, screen)
    on_hate = (settings.review_threshold, settings.hate_threshold)
    return scorer.heeding(("hate", threshold) for threshold in on_hate if threshold is not None)


def _count_audit(has_agreed: bool) -> None:
    metrics.SCREEN_AUDITS.labels("agreed" if has_agreed else "disagreed").inc()


def _cache(settings: Settings, model: str) -> Cache:
    # `score` starts sooner without redis.
    from hatesift_stream.db.redis_client import SCORING_TIMEOUT, connect
    from hatesift_stream.scoring.cache import ScoreCache

    return ScoreCache(connect(settings, SCORING_TIMEOUT), model, settings.cache_size)
