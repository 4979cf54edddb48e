"""`hatesift worker`: the pipeline on the live topics, with its metrics and health, until a signal stops it."""

import logging

from hatesift_models.errors import HatesiftError
from hatesift_stream.api.health import monitoring_app
from hatesift_stream.api.server import bind, serving
from hatesift_stream.db.redis_client import refuse_cluster
from hatesift_stream.db.stores import Stores
from hatesift_stream.runtime.modes import LIVE
from hatesift_stream.runtime.pipeline import open_topics, running_pipeline
from hatesift_stream.runtime.roles import check_role_names
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.scoring.service import ScoringService
from hatesift_stream.settings import Settings
from hatesift_stream.tasks import stop_signal

log = logging.getLogger(__name__)


def check_servers(settings: Settings) -> None:
    if settings.broker is None or settings.redis is None:
        raise HatesiftError(
            "A worker needs a Kafka broker and a Redis: set HATESIFT_BROKER and HATESIFT_REDIS. "
            "`hatesift up`, `run` and `demo` need neither."
        )
    refuse_cluster(settings)


async def work(settings: Settings) -> None:
    check_role_names(settings)
    check_servers(settings)
    # A second worker on one host should just start, unless the user asked for this very port.
    listener = bind(settings, settings.metrics_port, or_any="metrics_port" not in settings.given())
    async with open_topics(LIVE, settings) as topics:
        service = None
        if settings.has_role("score"):
            service = ScoringService(settings, load_scorer(settings, cached=True))
        stop = stop_signal()
        async with (
            running_pipeline(LIVE, topics, Stores(settings), service) as pipeline,
            serving(monitoring_app(settings, pipeline.health), listener) as address,
        ):
            log.info("Metrics at %s/metrics", address)
            await stop.wait()
            log.info("Finishing open batches")
