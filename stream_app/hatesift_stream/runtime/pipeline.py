"""The one wiring of scoring and the roles to their topics. The commands differ in their mode, and in what they add."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Protocol

from hatesift_stream.agents.agent import Agent
from hatesift_stream.agents.crashes import watching_for_deaths
from hatesift_stream.agents.faust_app import App, running
from hatesift_stream.agents.labeller import REPORT_SECONDS, Labeller
from hatesift_stream.api.health import Health
from hatesift_stream.db.stores import Stores
from hatesift_stream.events.posts import Input
from hatesift_stream.events.routing import Message
from hatesift_stream.kafka.topics import input_topics, skip_backlog
from hatesift_stream.policy.reloading import LivePolicy
from hatesift_stream.runtime.ingest import Parcels
from hatesift_stream.runtime.live_topics import LiveTopics
from hatesift_stream.runtime.modes import Mode
from hatesift_stream.runtime.private_topics import PrivateTopics, Tap
from hatesift_stream.runtime.roles import Role, chosen_roles
from hatesift_stream.scoring.batcher import Batcher
from hatesift_stream.scoring.service import ScoringService
from hatesift_stream.settings import Settings
from hatesift_stream.tasks import Chore, alongside, every

log = logging.getLogger(__name__)


class Topics(Protocol):
    """Either the installation's topics, which all workers share, or topics that only this process knows."""

    settings: Settings  # These name the broker and the topics.

    async def publish(self, messages: Sequence[Message]) -> None: ...

    async def feed(self, parcels: Parcels) -> None:
        """Puts a file or a live feed on the posts topic."""

    async def enqueue(self, inputs: Sequence[Input]) -> None:
        """Puts these on the posts topic, and returns once a crash would no longer lose them."""

    def agent(self, labeller: Labeller) -> Agent: ...

    def readers(self, roles: Sequence[Role]) -> list[Chore]:
        """The chores that hand each role the events of its topics."""


@dataclass
class Pipeline:
    roles: Sequence[Role]
    labeller: Labeller | None = None
    health: Health = field(default_factory=Health)

    async def settle(self) -> None:
        """Does at once what is otherwise done every second."""
        if self.labeller:
            await self.labeller.report()
        for role in self.roles:
            await role.settle()


def open_topics(mode: Mode, settings: Settings, tap: Tap | None = None) -> AbstractAsyncContextManager[Topics]:
    """`tap` is shown every event that comes out, if the topics are private."""
    if mode.is_live and settings.broker:
        return LiveTopics.open(settings)
    return PrivateTopics.open(settings, tap)


@asynccontextmanager
async def running_pipeline(
    mode: Mode, topics: Topics, stores: Stores, service: ScoringService | None
) -> AsyncIterator[Pipeline]:
    """The parts stop in the reverse of this order, so that open batches still find the roles and the model."""
    settings = topics.settings
    pipeline = Pipeline(chosen_roles(mode, settings, stores, topics.publish))
    async with AsyncExitStack() as parts:
        if service:
            await parts.enter_async_context(service.running())
        await parts.enter_async_context(alongside(*topics.readers(pipeline.roles)))
        chores = [chore for role in pipeline.roles for chore in role.chores()]
        await parts.enter_async_context(alongside(*chores))
        if service and settings.has_role("score"):
            pipeline.labeller, app = await parts.enter_async_context(_scoring(mode, topics, stores, service))
            pipeline.health = _health_of(app, service.batcher)
        yield pipeline


@asynccontextmanager
async def _scoring(
    mode: Mode, topics: Topics, stores: Stores, service: ScoringService
) -> AsyncIterator[tuple[Labeller, App]]:
    settings = topics.settings
    if settings.start == "latest":
        await skip_backlog(settings)
    if isinstance(topics, LiveTopics):
        names = ", ".join(input_topics(settings))
        log.info("Scoring %s with model %s on %s", names, service.scorer.manifest.version, service.scorer.engine.name)
    # An orderly stop forgets the deaths in its folder, which must not be those of a live worker on this host.
    home = settings.home if mode.is_live else settings.home / "replays"
    with watching_for_deaths(home) as deaths:
        policy = LivePolicy(settings, lambda: service.scorer.manifest, service.heed)
        labeller = Labeller(settings, service.batcher, policy, stores, deaths, mode.keeps_order)
        async with (
            alongside(every(REPORT_SECONDS, labeller.report)),
            running(topics.agent(labeller), settings, service.batcher.budget) as app,
        ):
            yield labeller, app
    await labeller.report()


def _health_of(app: App, batcher: Batcher) -> Health:
    def stalled_seconds() -> float:
        # A full batcher stops the fetching for good reason, as long as it finishes batches.
        idle_seconds = min(app.idle_seconds, batcher.idle_seconds)
        return max(batcher.stuck_seconds, idle_seconds)

    return Health(stalled_seconds, is_ready=lambda: app.has_joined)
