"""The Faust app around the agent."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast

import faust
from faust.app.base import BootStrategy

from hatesift_stream.agents.agent import Agent
from hatesift_stream.collector import collect_seldom
from hatesift_stream.kafka.driver import FAUST_LOG, BatchConsumer, BatchTransport
from hatesift_stream.kafka.topics import group_name, input_topics
from hatesift_stream.settings.kafka import KafkaSettings
from hatesift_stream.tasks import alongside

_TOKENS_A_POST = 16
_MAX_FETCH_RECORDS = 2000


class _ConsumerOnly(BootStrategy):
    enable_kafka_producer = False  # outputs go through the publisher, which awaits each delivery
    enable_web = False  # Faust's own server would listen on every interface


class App(faust.App):
    logger = FAUST_LOG
    BootStrategy = _ConsumerOnly

    @property
    def has_joined(self) -> bool:
        return self.consumer_generation_id > 0 and not self.rebalancing

    @property
    def idle_seconds(self) -> float:
        """Since the last fetch, which a working app makes several times a second even on an empty topic."""
        return cast(BatchConsumer, self.consumer).idle_seconds


@asynccontextmanager
async def running(agent: Agent, settings: KafkaSettings, batch_tokens: int) -> AsyncIterator[App]:
    """Reads the input topics while the block lasts, then finishes open batches and commits. Raises on a crash."""
    with tempfile.TemporaryDirectory() as unused_state:
        app = _create_app(settings, batch_tokens, unused_state)
        posts = app.topic(*input_topics(settings), key_serializer="raw", value_serializer="raw")
        app.agent(posts, name="score")(agent.consume)
        collect_seldom()
        try:
            async with alongside(_run_until_crash(app)):
                yield app
        finally:
            await app.stop()
    if app.crash_reason:
        raise app.crash_reason


async def _run_until_crash(app: App) -> None:
    await app.start()
    await app.wait_for_stopped(asyncio.Event().wait())
    raise app.crash_reason or RuntimeError("the Faust app stopped by itself")


def _create_app(settings: KafkaSettings, batch_tokens: int, state_folder: str) -> App:
    app = App(
        group_name(settings, "score"),
        broker=[f"kafka://{address}" for address in str(settings.broker).split(",")],
        datadir=state_folder,
        topic_allow_declare=False,
        topic_disable_leader=True,
        table_standby_replicas=0,
        # About one batch a fetch, and two in the queue: a rebalance or a stop has little to wait for.
        broker_max_poll_records=min(batch_tokens // _TOKENS_A_POST + 1, _MAX_FETCH_RECORDS),
        stream_buffer_maxsize=2,
        broker_commit_interval=0.5,  # bounds what is repeated after a kill
        stream_recovery_delay=0,
        loop=asyncio.get_running_loop(),
    )
    app.finalize()
    app.transport = BatchTransport(app.conf.broker_consumer, app, loop=app.loop)
    app.transport.settings = settings
    return app
