"""Settings to a scorer."""

from hatesift_models.network.engine import load_engine
from hatesift_models.registry import Registry
from hatesift_models.scorer import Scorer
from hatesift_stream import metrics
from hatesift_stream.settings import Settings


def load_scorer(settings: Settings, *, cached: bool = False) -> Scorer:
    bundle = Registry(settings.registry_url, settings.cache_dir).find(settings.model)
    engine = load_engine(bundle, settings.device, settings.threads, settings.cache_dir)
    engine.batch_tokens = settings.batch_tokens or engine.batch_tokens
    metrics.MODEL.info({"version": bundle.manifest.version, "engine": engine.name})
    cache = None
    if cached and settings.cache_size:
        from hatesift_stream.scoring.cache import ScoreCache, connect  # `score` starts sooner without redis

        client = connect(settings.redis.get_secret_value() if settings.redis else None)
        cache = ScoreCache(client, bundle.checksum + engine.name, settings.cache_size)
    return Scorer(bundle, engine, cache, metrics.timed)
