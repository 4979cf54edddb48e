"""`hatesift serve` and `hatesift up`: the API and the desk, alone or with the whole pipeline behind them."""

import logging
import shlex
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from hatesift_models.progress import note
from hatesift_stream.api.app import create_app
from hatesift_stream.api.health import Health
from hatesift_stream.api.posts import Enqueue
from hatesift_stream.api.server import bind, serving
from hatesift_stream.db.database import using_database
from hatesift_stream.db.redis_client import refuse_cluster
from hatesift_stream.db.stores import Stores
from hatesift_stream.desk.access import one_time_link
from hatesift_stream.desk.app import create_desk
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.review import moderators
from hatesift_stream.review.outbox import relay
from hatesift_stream.runtime.ingest import Parcels, counting_dead_letters, enqueue
from hatesift_stream.runtime.modes import LIVE, Mode, up_settings
from hatesift_stream.runtime.pipeline import Topics, open_topics, running_pipeline
from hatesift_stream.runtime.private_topics import Tap
from hatesift_stream.runtime.roles import check_role_names
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.scoring.service import ScoringService
from hatesift_stream.settings import Settings
from hatesift_stream.tasks import alongside, stop_signal

log = logging.getLogger(__name__)


class WebServer:
    """The API and the desk on one port. Making one finds most mistakes in the settings before the model loads."""

    def __init__(self, settings: Settings, or_any_port: bool = False) -> None:
        self._settings = settings
        self._stores = Stores(settings)
        self._listener = bind(settings, settings.port, or_any_port)
        refuse_cluster(settings)
        with using_database(settings) as database:
            self.has_lead = moderators.has_lead(database)
        self.service = ScoringService(settings, load_scorer(settings, cached=True))
        self.address = ""

    def link(self, name: str) -> str:
        return self.address + one_time_link(self._stores.database, name)

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        """With a broker, it hands posts and verdicts to the workers."""
        health = Health(lambda: self.service.batcher.stuck_seconds)
        async with self.service.running():
            if self._settings.broker is None:
                async with self._serving(health, None):
                    yield
            else:
                async with (
                    Publisher.connect(self._settings) as publisher,
                    alongside(relay(self._stores.database, publisher.publish)),
                    self._serving(health, partial(enqueue, publisher.publish)),
                ):
                    yield

    @asynccontextmanager
    async def with_pipeline(self, mode: Mode, tap: Tap | None = None) -> AsyncIterator[Topics]:
        # An erasure on the desk publishes a deletion, which from the demo must not reach the installation's topics.
        desk_settings = self._settings if mode.is_live else self._settings.changed(broker=None)
        async with (
            open_topics(mode, self._settings, tap) as topics,
            running_pipeline(mode, topics, self._stores, self.service) as pipeline,
            self._serving(pipeline.health, topics.enqueue, desk_settings),
        ):
            yield topics

    def counting_dead_letters(self, parcels: Parcels) -> Parcels:
        return counting_dead_letters(parcels, self._stores.redis, self._settings.topic_prefix)

    @asynccontextmanager
    async def _serving(
        self, health: Health, enqueue: Enqueue | None, desk_settings: Settings | None = None
    ) -> AsyncIterator[None]:
        settings = self._settings
        batcher = self.service.batcher
        desk = create_desk(desk_settings or settings, self._stores.database, batcher.score, self._stores.redis)
        async with serving(create_app(settings, batcher, health, enqueue, desk), self._listener) as address:
            self.address = (settings.public_url or address).rstrip("/")
            yield


async def serve(settings: Settings) -> None:
    server = WebServer(settings)
    stop = stop_signal()
    async with server.alone():
        _announce(server)
        await stop.wait()


async def up(settings: Settings, parcels: Parcels) -> None:
    check_role_names(settings)
    server = WebServer(up_settings(settings))
    stop = stop_signal()
    async with server.with_pipeline(LIVE) as topics:
        _announce(server)
        if not server.has_lead:
            _offer_link(server)

        async def feed() -> None:
            await topics.feed(server.counting_dead_letters(parcels))
            note("The file has been read. The desk stays open until Ctrl-C.")

        async with alongside(feed()):
            await stop.wait()


def _announce(server: WebServer) -> None:
    note(f"The desk is at {server.address}/desk/ and the API's documentation at {server.address}/docs")
    if not server.has_lead:
        note("Give each moderator a token: hatesift moderators add NAME")


def _offer_link(server: WebServer) -> None:
    """Whoever can read a log could use a link in it, so only a terminal gets the link itself."""
    if sys.stderr.isatty():
        note(f"This link signs you in once, as a lead: {server.link('operator')}")
    else:
        command = ["hatesift", "moderators", "link", "operator", "--url", server.address]
        note(f"For a link that signs you in once, as a lead, run: {shlex.join(command)}")
