"""The Faust app around the scoring agent."""

import asyncio
import tempfile
from collections.abc import Callable, Coroutine
from typing import Any

import faust
from faust.app.base import BootStrategy

from hatesift_models.scorer import Scorer
from hatesift_stream.events.alerts import AlertPolicy
from hatesift_stream.feeds.reader import Reader
from hatesift_stream.kafka.driver import FAUST_LOG, BatchTransport
from hatesift_stream.kafka.ledger import Batch
from hatesift_stream.kafka.topics import input_topics
from hatesift_stream.pipeline.agent import Publish, ScoringAgent
from hatesift_stream.scoring.batcher import Batcher
from hatesift_stream.settings import Settings

_TOKENS_A_POST = 16
_MAX_FETCH_RECORDS = 2000


class _ConsumerOnly(BootStrategy):
    enable_kafka_producer = False  # outputs go through the publisher, which awaits each delivery
    enable_web = False  # Faust's own server would listen on every interface


class _App(faust.App):
    logger = FAUST_LOG
    BootStrategy = _ConsumerOnly


async def run_pipeline(
    settings: Settings,
    scorer: Scorer,
    publish: Publish,
    until: Callable[[faust.App], Coroutine[Any, Any, object]],
    on_done: Callable[[Batch], None] = lambda _: None,
) -> None:
    """Scores the input topics until `until` returns, then finishes open batches and commits. Raises on a crash."""
    thresholds = scorer.manifest.thresholds
    policy = AlertPolicy(
        thresholds.alert if settings.alert_threshold is None else settings.alert_threshold,
        thresholds.review if settings.review_threshold is None else settings.review_threshold,
    )
    budget = scorer.engine.batch_tokens
    with tempfile.TemporaryDirectory() as unused_state:
        app = _create_app(settings, budget, unused_state)
        async with Batcher(scorer.score, budget, settings.batch_wait_ms / 1000).running() as batcher:
            agent = ScoringAgent(Reader.of(settings), batcher, publish, scorer.manifest.version, policy, on_done)
            posts = app.topic(*input_topics(settings), key_serializer="raw", value_serializer="raw")
            app.agent(posts, name="score")(agent.consume)
            try:
                async with asyncio.TaskGroup() as tasks:
                    watch = tasks.create_task(_run_until_crash(app))
                    await until(app)
                    watch.cancel()
            except ExceptionGroup as failures:
                raise _first(failures) from None
            finally:
                await app.stop()
    if app.crash_reason:
        raise app.crash_reason


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def _run_until_crash(app: faust.App) -> None:
    await app.start()
    await app.wait_for_stopped(asyncio.Event().wait())
    raise app.crash_reason or RuntimeError("the Faust app stopped by itself")


def _create_app(settings: Settings, batch_tokens: int, state_folder: str) -> faust.App:
    app = _App(
        settings.group or f"{settings.topic_prefix}score",
        broker=[f"kafka://{address}" for address in str(settings.broker).split(",")],
        datadir=state_folder,
        topic_allow_declare=False,
        topic_disable_leader=True,
        table_standby_replicas=0,  # with no tables this selects Kafka's plain round-robin assignor
        consumer_auto_offset_reset="earliest",
        consumer_max_fetch_size=1 << 20,
        # About one batch a fetch, and two in the queue: a rebalance or a stop has little to wait for.
        broker_max_poll_records=min(batch_tokens // _TOKENS_A_POST + 1, _MAX_FETCH_RECORDS),
        stream_buffer_maxsize=2,
        broker_commit_interval=0.5,  # bounds what is repeated after a kill
        broker_session_timeout=10,  # how long a killed worker's partitions wait
        broker_heartbeat_interval=1,
        stream_recovery_delay=0,
        loop=asyncio.get_running_loop(),
    )
    app.finalize()
    app.transport = BatchTransport(app.conf.broker_consumer, app, loop=app.loop)
    return app
