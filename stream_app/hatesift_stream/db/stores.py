"""A process's connections to Redis and the database, and the patience that their outages need."""

import asyncio
import logging
from collections.abc import Callable
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, TypeVar

from redis import RedisError
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from hatesift_stream import metrics
from hatesift_stream.db.redis_client import SCORING_TIMEOUT, connect
from hatesift_stream.settings.stores import StoreSettings

if TYPE_CHECKING:
    from sqlalchemy import Engine

T = TypeVar("T")
_LONGEST_PAUSE = 5

log = logging.getLogger(__name__)


class Stores:
    def __init__(self, settings: StoreSettings) -> None:
        self._settings = settings
        self.redis = connect(settings)
        self.impatient_redis = connect(settings, SCORING_TIMEOUT) if settings.redis else self.redis

    @cached_property
    def database(self) -> "Engine":
        """Opened on first use, so that scoring can start while it is down."""
        from hatesift_stream.db.database import open_database

        return open_database(self._settings)

    async def sweep(self) -> None:
        """A Redis server removes expired keys by itself. The one in this process does so only when it counts them."""
        if self._settings.redis is None:
            await asyncio.to_thread(self.redis.dbsize)


async def patiently(role: str, attempt: Callable[[], T]) -> T:
    """In a thread, and again for as long as its store is down."""
    for failures in count():
        try:
            result = await asyncio.to_thread(attempt)
            break
        except (DataError, IntegrityError):
            raise
        except (RedisError, DBAPIError, PoolTimeoutError, OSError) as error:
            log.warning("The %s role waits for its store: %s", role, _cause(error))
            metrics.WAITING.labels(role).set(1)
            await asyncio.sleep(min(0.25 * 2 ** min(failures, 8), _LONGEST_PAUSE))
    metrics.WAITING.labels(role).set(0)
    return result


def _cause(error: RedisError | DBAPIError | PoolTimeoutError | OSError) -> str:
    if isinstance(error, RedisError):
        return f"Redis gave {type(error).__name__}"  # its message may quote a command, and so a post
    if isinstance(error, OSError):
        return str(error)
    from hatesift_stream.db.database import describe_outage

    return describe_outage(error)
