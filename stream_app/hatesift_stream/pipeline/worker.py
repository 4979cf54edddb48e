"""`hatesift worker`: the pipeline on a real broker, until a signal stops it."""

import asyncio
import logging
import os
import signal

import faust

from hatesift_models.errors import HatesiftError
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import create_topics, input_topics
from hatesift_stream.pipeline.app import run_pipeline
from hatesift_stream.pipeline.monitoring import check_exposure, monitoring
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_DRAIN_SECONDS = 25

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
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for signum in _SIGNALS:
        loop.add_signal_handler(signum, stop.set)

    async def until_stopped(app: faust.App) -> None:
        async with monitoring(settings, lambda: app.consumer_generation_id > 0 and not app.rebalancing):
            topics = ", ".join(input_topics(settings))
            log.info("Scoring %s with model %s on %s", topics, scorer.manifest.version, scorer.engine.name)
            await stop.wait()
        log.info("Finishing open batches")
        loop.call_later(_DRAIN_SECONDS, _give_up)
        for signum in _SIGNALS:
            loop.add_signal_handler(signum, _give_up)

    async with Publisher.connect(settings) as publisher:
        await run_pipeline(settings, scorer, publisher.publish, until_stopped)


def _give_up() -> None:
    """With the broker gone, open batches never finish and Faust's thread never ends."""
    log.error("Stopped with batches open. They were not committed, so the next worker reads them again.")
    os._exit(1)
