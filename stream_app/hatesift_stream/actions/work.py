"""What the role `actions` does besides taking events."""

import asyncio
import logging
from contextlib import suppress

from sqlalchemy import Engine

from hatesift_stream import metrics
from hatesift_stream.actions import planner, sender
from hatesift_stream.actions.log import attention
from hatesift_stream.actions.platforms import platforms_of
from hatesift_stream.db.database import OUTAGES
from hatesift_stream.settings.actions import ActionSettings
from hatesift_stream.tasks import alongside

_WATCH_SECONDS = 15

log = logging.getLogger(__name__)


async def carry_out(engine: Engine, settings: ActionSettings) -> None:
    """Runs for ever. A dry run sends nothing at all, not even what was in the outbox before it."""
    platforms = platforms_of(settings)
    names = ", ".join(platform.name for platform in platforms)
    if settings.actions_dry_run:
        log.info("Actions through %s are a dry run. They are logged, and not sent.", names)
        platforms = []
    else:
        log.info("Actions go out through %s.", names)
    with suppress(*OUTAGES):  # The first event does it instead.
        await asyncio.to_thread(planner.begin, engine)
    async with alongside(_watch(engine)):
        await sender.send(engine, platforms)


async def _watch(engine: Engine) -> None:
    while True:
        with suppress(*OUTAGES):  # The sender reports them.
            waiting = await asyncio.to_thread(attention, engine)
            metrics.ACTIONS_PAUSED.set(waiting.is_paused)
            metrics.ACTIONS_OPEN.set(waiting.failed + waiting.by_hand)
        await asyncio.sleep(_WATCH_SECONDS)
