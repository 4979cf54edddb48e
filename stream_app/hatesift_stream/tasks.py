"""Background work that lives as long as a block of code, and the signals that end a command."""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

Chore = Coroutine[Any, Any, object]
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_DRAIN_SECONDS = 9  # container engines wait ten before they kill

log = logging.getLogger(__name__)


@asynccontextmanager
async def alongside(*chores: Chore) -> AsyncIterator[None]:
    """A chore that fails ends the block with its own exception."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(chore) for chore in chores]
            yield
            for task in tasks:
                task.cancel()
    except BaseExceptionGroup as failures:
        raise _first(failures) from None


async def every(seconds: float, step: Callable[[], Awaitable[object]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        await step()


def stop_signal() -> asyncio.Event:
    """Set by SIGTERM or Ctrl-C. The process then has a few seconds to finish, or until another Ctrl-C."""
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()

    def on_signal(signum: int) -> None:
        if stop.is_set() and signum == signal.SIGINT:  # SIGTERM may come from both a parent and a supervisor
            _give_up()
        stop.set()
        deadline = threading.Timer(_DRAIN_SECONDS, _give_up)
        deadline.daemon = True
        deadline.start()

    for signum in _SIGNALS:
        loop.add_signal_handler(signum, on_signal, signum)
    return stop


def _give_up() -> None:
    """With the broker gone, open batches never finish and Faust's thread never ends."""
    log.error("Stopped with work unfinished. It was not committed, so the next start reads it again.")
    os._exit(1)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
