"""Which offsets may be committed."""

from collections import deque
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import TypeAlias

from aiokafka import ConsumerRecord

Partition = tuple[str, int]
Record: TypeAlias = ConsumerRecord[bytes, bytes]


class Batch:
    """What one fetch returned, from all partitions. `done` means that the broker has all that it caused."""

    def __init__(self, fetched: Mapping[Partition, Sequence[Record]]) -> None:
        self.records = list(chain.from_iterable(fetched.values()))
        self.spans = {place: range(part[0].offset, part[-1].offset + 1) for place, part in fetched.items() if part}
        self.done = False

    @cached_property
    def size(self) -> int:
        """In bytes."""
        return sum(len(record.value or b"") + len(record.key or b"") for record in self.records)

    def finish(self) -> None:
        """Only its offsets are kept, since it may stay in the ledger behind a costly post for a while."""
        self.done = True
        self.records = []


class Ledger:
    """Batches may finish in any order. A commit never passes one that has not."""

    def __init__(self) -> None:
        self._open: deque[Batch] = deque()
        self._finished: dict[Partition, int] = {}

    def add(self, batch: Batch) -> Batch:
        for partition, span in batch.spans.items():
            self._finished.setdefault(partition, span.start)
        self._open.append(batch)
        return batch

    def finished(self) -> dict[Partition, int]:
        """For each partition, the offset before which everything is done."""
        while self._open and self._open[0].done:
            batch = self._open.popleft()
            self._finished |= {partition: span.stop for partition, span in batch.spans.items()}
        return dict(self._finished)

    def clear(self) -> None:
        self._open.clear()
        self._finished.clear()
