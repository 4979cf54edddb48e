"""What the outbox needs from a place that it delivers to."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from aiohttp import ClientSession
from sqlalchemy import Connection, Row

from hatesift_stream.actions.requests import Reply

T = TypeVar("T")


@dataclass(frozen=True)
class Shipment(Generic[T]):
    """What one request delivers."""

    id: str  # The idempotency key. It is stored before the first attempt, and is the same in every later one.
    rows: list[int]  # The ids of its rows in the outbox.
    content: T
    pause: float  # The seconds between this request and the next.


class Sink(ABC, Generic[T]):
    key: str  # Its name in the outbox.
    title: str  # Its name in messages, which must give no secret away.
    most_rows: int  # How many waiting rows `pack` is shown.

    @abstractmethod
    def pack(self, connection: Connection, rows: Sequence[Row[Any]]) -> list[Shipment[T]]:
        """Makes the next requests from the first of these rows. Only the last request may have a pause."""

    @abstractmethod
    async def deliver(self, session: ClientSession, shipment: Shipment[T]) -> Reply: ...

    @abstractmethod
    def record(self, connection: Connection, shipment: Shipment[T], reply: Reply) -> None:
        """Keeps the outcome where an operator finds it."""
