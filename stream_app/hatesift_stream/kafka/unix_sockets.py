"""Kafka over a Unix socket, which neither librdkafka's mock cluster nor aiokafka offers."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiokafka.conn


def replace_port(port: int, path: Path) -> None:
    """Puts a Unix socket under the descriptor that this process has bound to a loopback port."""
    descriptor = _bound_to(("127.0.0.1", port))
    with socket.socket(socket.AF_UNIX) as replacement:
        replacement.bind(str(path))
        os.dup2(replacement.fileno(), descriptor, inheritable=False)


def let_clients_dial_paths() -> None:
    """aiokafka has no option for this. Every host that is not a path is dialled as before."""
    aiokafka.conn.AIOKafkaConnection = _Connection


def _bound_to(address: tuple[str, int]) -> int:
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):  # it is no socket, or was closed meanwhile
            borrowed = socket.socket(fileno=descriptor)
            try:
                if borrowed.type == socket.SOCK_STREAM and borrowed.getsockname() == address:
                    return descriptor
            finally:
                borrowed.detach()
    raise OSError(f"no socket of this process is bound to port {address[1]}")


class _Connection(aiokafka.conn.AIOKafkaConnection):  # type: ignore[misc]
    def __init__(self, host: str, port: int, **options: Any) -> None:
        super().__init__(host, port, **options)
        if host.startswith("/"):
            self._loop = _PathDialler(asyncio.get_running_loop())


class _PathDialler:
    """Stands in for the event loop of one connection."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop

    async def create_connection(self, protocol: Callable[[], asyncio.Protocol], path: str, *_: Any, **__: Any) -> Any:
        return await self._loop.create_unix_connection(protocol, path)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loop, name)
