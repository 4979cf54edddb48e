"""What a refusal by Redis means: a failover to follow, something for an operator to mend, or no hope."""

import logging
import time
from typing import Any

from redis import exceptions
from redis.connection import AbstractConnection

from hatesift_models.errors import HatesiftError

_REPEAT_SECONDS = 60
_REMEDIES = {
    exceptions.AuthenticationError: "It refuses the password. Give it as in redis://:password@host:6379.",
    exceptions.NoPermissionError: "Its access rules deny a command or a key. Allow them for this user.",
    exceptions.ReadOnlyError: "It is a read-only replica. Unless a failover is under way, name the primary instead.",
    exceptions.OutOfMemoryError: "It is out of memory. Raise its maxmemory, or let it evict keys.",
}
_REMEDIES_BY_FIRST_WORD = {
    "MISCONF": "It cannot save to its disk, so it takes no writes. See its log.",
    "NOREPLICAS": "It has too few replicas to take writes. See its min-replicas-to-write.",
    "WRONGTYPE": "Another program uses one of Hatesift's keys. Choose another database number or topic_prefix.",
}

log = logging.getLogger(__name__)


class ClusterModeError(HatesiftError):
    """No `RedisError`, since those are waited out."""

    def __init__(self) -> None:
        super().__init__(
            "Redis is in cluster mode, which cannot run Hatesift's transactions. "
            "Set HATESIFT_REDIS to one with cluster mode off; replicas and failover are fine."
        )


def remedy(error: exceptions.RedisError) -> str | None:
    """For an error that will not pass by itself. Redis's own message is never shown, since it may quote a post."""
    for kind, advice in _REMEDIES.items():
        if isinstance(error, kind):
            return advice
    return _REMEDIES_BY_FIRST_WORD.get(str(error).partition(" ")[0])


def attentive(kind: type[AbstractConnection]) -> type[AbstractConnection]:
    """The same kind of connection, which acts on refusals. Every reply passes it, those of pipelines too."""
    quiet_until: dict[str, float] = {}

    class Attentive(kind):  # type: ignore[valid-type, misc]
        def read_response(self, *arguments: Any, **options: Any) -> Any:
            try:
                return super().read_response(*arguments, **options)
            except exceptions.RedisError as error:
                if _is_from_a_cluster(error):
                    self.disconnect()  # a pipeline's other replies are still unread
                    raise ClusterModeError from None
                if isinstance(error, exceptions.ReadOnlyError | exceptions.MasterDownError):
                    self.mark_for_reconnect()  # after a failover, the address leads to the new primary
                advice = remedy(error)
                if advice and time.monotonic() >= quiet_until.get(advice, 0):
                    quiet_until[advice] = time.monotonic() + _REPEAT_SECONDS
                    log.error("Cannot use Redis. %s", advice)
                raise

    return Attentive


def _is_from_a_cluster(error: exceptions.RedisError) -> bool:
    if isinstance(error, exceptions.MasterDownError):  # a plain replica's, though the library files it under clusters
        return False
    kinds = exceptions.AskError | exceptions.ClusterCrossSlotError | exceptions.ClusterDownError
    return isinstance(error, kinds) or str(error).startswith("SELECT is not allowed in cluster mode")
