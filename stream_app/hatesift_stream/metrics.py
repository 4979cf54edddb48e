"""Prometheus metrics. No label ever holds a post's text or id."""

from contextlib import AbstractContextManager

from prometheus_client import Counter, Gauge, Histogram, Info

RECORDS = Counter("hatesift_records", "Records read from the input topics")
POSTS = Counter("hatesift_posts", "Labeled events delivered", ["label"])
EVENTS = Counter("hatesift_events", "Events delivered, by topic without its prefix", ["topic"])
SKIPPED = Counter("hatesift_skipped", "Keep-alives, which yield no event")
LAG = Gauge("hatesift_consumer_lag", "Records not yet finished", ["topic", "partition"])
CACHE = Counter("hatesift_cache_lookups", "Texts looked up in the score cache", ["result"])
MODEL = Info("hatesift_model", "The bundle and the engine that score")
BATCH_POSTS = Histogram("hatesift_batch_posts", "Posts in a batch", buckets=[4**n for n in range(8)])
BATCH_TOKENS = Histogram("hatesift_batch_tokens", "Estimated tokens in a batch", buckets=[4**n for n in range(2, 10)])
STAGE_SECONDS = Histogram(
    "hatesift_stage_seconds",
    "Time that a batch spends in each stage",
    ["stage"],
    buckets=[0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10],
)


def timed(stage: str) -> AbstractContextManager[object]:
    return STAGE_SECONDS.labels(stage).time()
