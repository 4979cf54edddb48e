"""Items in batches, read ahead by a thread so that a slow source never holds back what has arrived."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")
_PATIENCE_SECONDS = 0.05


@dataclass
class _Filling(Generic[T]):
    items: list[T] = field(default_factory=list)
    spent: int = 0


def batches(items: Iterable[T], cost: Callable[[T], int], budget: int, idle: float | None = None) -> Iterator[list[T]]:
    """A batch ends with the item that spends the budget, or when the source pauses. An error comes after the items
    that were read before it.

    With `idle`, an empty batch follows that many seconds of silence, so that a caller can give up.
    """
    changed = threading.Condition()
    ended: Future[None] = Future()
    batch = _Filling[T]()

    def read() -> None:
        try:
            for item in items:
                with changed:
                    batch.items.append(item)
                    batch.spent += cost(item)
                    if len(batch.items) == 1 or batch.spent >= budget:
                        changed.notify()
                    changed.wait_for(lambda: batch.spent < budget)
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)
        with changed:
            changed.notify()

    threading.Thread(target=read, name="reader", daemon=True).start()
    while True:
        with changed:
            changed.wait_for(lambda: batch.items or ended.done(), idle)
            changed.wait_for(lambda: batch.spent >= budget or ended.done(), _PATIENCE_SECONDS)
            taken = batch.items
            batch.items = []
            batch.spent = 0
            is_over = not taken and ended.done()
            changed.notify()
        if is_over:
            return ended.result()
        yield taken
