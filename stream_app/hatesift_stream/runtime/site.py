"""`hatesift serve` and `hatesift up`: the API and the desk, alone or with the whole pipeline behind them."""

import shlex
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import get_args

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
from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.events.routing import Publish
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import create_topics
from hatesift_stream.review import moderators
from hatesift_stream.review.outbox import relay
from hatesift_stream.runtime.flow import Sink, flowing
from hatesift_stream.runtime.ingest import Source, from_list, ingest
from hatesift_stream.runtime.worker import health_of, working
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.scoring.service import Service
from hatesift_stream.settings import Settings
from hatesift_stream.settings.worker import RoleName
from hatesift_stream.sources.routing import route_input
from hatesift_stream.tasks import alongside, stop_signal

Feed = Callable[[Source], Awaitable[object]]


class Site:
    """Everything that can be found wrong before the model loads is found here."""

    def __init__(self, settings: Settings, or_any_port: bool = False) -> None:
        self._settings, self._stores = settings, Stores(settings)
        self._listener = bind(settings, settings.port, or_any_port)
        refuse_cluster(settings)
        with using_database(settings) as database:
            self.has_moderators = moderators.count(database) > 0
        self.service = Service(settings, load_scorer(settings, cached=True))
        self.address = ""

    def link(self, name: str) -> str:
        return self.address + one_time_link(self._stores.database, name)

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        health = Health(lambda: self.service.batcher.stuck_seconds)
        async with self.service.running():
            if self._settings.broker is None:
                async with self._serving(health, None):
                    yield
            else:
                async with (
                    Publisher.connect(self._settings) as publisher,
                    alongside(relay(self._stores.database, publisher.publish)),
                    self._serving(health, partial(_enqueue, publisher.publish)),
                ):
                    yield

    @asynccontextmanager
    async def embedded(self, sink: Sink = lambda *_: None) -> AsyncIterator[Feed]:
        """Yields what feeds the pipeline. The broker is in memory, so a post is safe only once it has been scored."""
        settings = self._settings.changed(roles=get_args(RoleName))  # no other process could take any

        async def enqueue(items: list[Post | Deletion]) -> None:
            await flow.feed(from_list(items))

        async with (
            self.service.running(),
            flowing(settings, self.service, self._stores, sink) as (flow, app),
            self._serving(health_of(app, self.service), enqueue),
        ):
            yield flow.feed

    @asynccontextmanager
    async def on_kafka(self) -> AsyncIterator[Feed]:
        await create_topics(self._settings)
        async with (
            self.service.running(),
            Publisher.connect(self._settings) as publisher,
            working(self._settings, self.service, self._stores, publisher.publish) as health,
            self._serving(health, partial(_enqueue, publisher.publish)),
        ):
            yield lambda source: ingest(source, publisher.publish)

    @asynccontextmanager
    async def _serving(self, health: Health, enqueue: Enqueue | None) -> AsyncIterator[None]:
        settings, stores, batcher = self._settings, self._stores, self.service.batcher
        desk = create_desk(settings, stores.database, batcher.score, stores.redis)
        async with serving(create_app(settings, batcher, health, enqueue, desk), self._listener) as address:
            self.address = (settings.public_url or address).rstrip("/")
            yield


async def serve(settings: Settings) -> None:
    site, stop = Site(settings), stop_signal()
    async with site.alone():
        _announce(site)
        await stop.wait()


async def up(settings: Settings, source: Source) -> None:
    site, stop = Site(settings), stop_signal()
    async with site.on_kafka() if settings.broker else site.embedded() as feed:
        _announce(site)
        if not site.has_moderators:
            _offer_link(site)

        async def follow() -> None:
            await feed(source)
            note("The file has been read. The desk stays open until Ctrl-C.")

        async with alongside(follow()):
            await stop.wait()


def _announce(site: Site) -> None:
    note(f"The desk is at {site.address}/desk/ and the API's documentation at {site.address}/docs")
    if not site.has_moderators:
        note("Give each moderator a token: hatesift moderators add NAME")


def _offer_link(site: Site) -> None:
    """Whoever can read a log could use a link in it."""
    if sys.stderr.isatty():
        note(f"This link signs you in once, as a lead: {site.link('operator')}")
    else:
        command = ["hatesift", "moderators", "link", "operator", "--url", site.address]
        note(f"For a link that signs you in once, as a lead, run: {shlex.join(command)}")


async def _enqueue(publish: Publish, items: list[Post | Deletion]) -> None:
    await publish(list(map(route_input, items)))
