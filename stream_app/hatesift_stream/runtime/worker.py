"""`hatesift worker`: the roles on a real broker, until a signal stops them."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from hatesift_models.errors import HatesiftError
from hatesift_stream.agents.agent import Agent
from hatesift_stream.agents.crashes import watching_for_deaths
from hatesift_stream.agents.faust_app import App, running
from hatesift_stream.agents.labeller import REPORT_SECONDS, Labeller
from hatesift_stream.api.health import Health, monitoring_app
from hatesift_stream.api.server import bind, serving
from hatesift_stream.db.redis_client import refuse_cluster
from hatesift_stream.db.stores import Stores
from hatesift_stream.events.routing import Publish
from hatesift_stream.kafka.publisher import Publisher
from hatesift_stream.kafka.topics import create_topics, input_topics, skip_backlog
from hatesift_stream.runtime.groups import follow
from hatesift_stream.runtime.roles import chores_of, chosen_roles
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.scoring.service import Service
from hatesift_stream.settings import Settings
from hatesift_stream.tasks import alongside, every, stop_signal

log = logging.getLogger(__name__)


def check_servers(settings: Settings) -> None:
    if settings.broker is None or settings.redis is None:
        raise HatesiftError(
            "A worker needs a Kafka broker and a Redis: set HATESIFT_BROKER and HATESIFT_REDIS. "
            "`hatesift up`, `run` and `demo` need neither."
        )
    refuse_cluster(settings)


async def work(settings: Settings) -> None:
    check_servers(settings)
    # A second worker on one host should just start, unless the user asked for this very port.
    listener = bind(settings, settings.metrics_port, or_any="metrics_port" not in settings.model_fields_set)
    await create_topics(settings)
    async with AsyncExitStack() as stack:
        service = None
        if "score" in settings.roles:
            service = await stack.enter_async_context(Service(settings, load_scorer(settings, cached=True)).running())
        stop = stop_signal()
        publisher = await stack.enter_async_context(Publisher.connect(settings))
        health = await stack.enter_async_context(working(settings, service, Stores(settings), publisher.publish))
        address = await stack.enter_async_context(serving(monitoring_app(settings, health), listener))
        log.info("Metrics at %s/metrics", address)
        await stop.wait()
        log.info("Finishing open batches")


@asynccontextmanager
async def working(
    settings: Settings, service: Service | None, stores: Stores, publish: Publish
) -> AsyncIterator[Health]:
    roles = chosen_roles(settings, stores, publish)
    async with alongside(*map(follow, roles), *chores_of(roles)):
        if service is None or "score" not in settings.roles:
            yield Health()
            return
        if settings.start == "latest":
            await skip_backlog(settings)
        topics = ", ".join(input_topics(settings))
        log.info("Scoring %s with model %s on %s", topics, service.scorer.manifest.version, service.scorer.engine.name)
        with watching_for_deaths(settings.home) as deaths:
            labeller = Labeller(settings, service.batcher, stores, deaths)
            async with (
                alongside(every(REPORT_SECONDS, labeller.report)),
                running(Agent(labeller.start, publish), settings, service.batcher.budget) as app,
            ):
                yield health_of(app, service)
        await labeller.report()


def health_of(app: App, service: Service) -> Health:
    """A full batcher stops the fetching for good reason, as long as it finishes batches."""
    batcher = service.batcher
    return Health(
        lambda: max(batcher.stuck_seconds, min(app.idle_seconds, batcher.idle_seconds)), lambda: app.has_joined
    )
