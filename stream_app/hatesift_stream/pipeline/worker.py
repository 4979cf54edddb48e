"""`hatesift worker`: the pipeline on a real broker, until a signal stops it."""

import asyncio
import logging
import signal

import faust

from hatesift_models.errors import HatesiftError
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import create_topics, input_topics
from hatesift_stream.pipeline.app import run_pipeline
from hatesift_stream.pipeline.monitoring import check_exposure, monitoring
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings

log = logging.getLogger(__name__)


async def work(settings: Settings) -> None:
    if settings.broker is None or settings.redis is None:
        raise HatesiftError(
            "A worker needs a Kafka broker and a Redis: set HATESIFT_BROKER and HATESIFT_REDIS. "
            "`hatesift run` and `hatesift demo` need neither."
        )
    check_exposure(settings)
    await create_topics(settings)
    scorer = load_scorer(settings, cached=True)
    stop = asyncio.Event()
    for signum in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signum, stop.set)

    async def until_stopped(app: faust.App) -> None:
        async with monitoring(settings, lambda: app.consumer_generation_id > 0 and not app.rebalancing):
            topics = ", ".join(input_topics(settings))
            log.info("Scoring %s with model %s on %s", topics, scorer.manifest.version, scorer.engine.name)
            await stop.wait()
            log.info("Finishing open batches")

    async with Publisher.connect(settings) as publisher:
        await run_pipeline(settings, scorer, publisher.publish, until_stopped)
