"""Which offsets may be committed."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from aiokafka import ConsumerRecord

Partition = tuple[str, int]


@dataclass(eq=False)
class Batch:
    """What one fetch returned for one partition. `done` means that the broker has all that it caused."""

    partition: Partition
    records: Sequence[ConsumerRecord[bytes, bytes]]
    done: bool = False

    @property
    def end(self) -> int:
        return int(self.records[-1].offset) + 1


class Ledger:
    """Batches may finish in any order. A commit never passes one that has not."""

    def __init__(self) -> None:
        self._open: defaultdict[Partition, deque[Batch]] = defaultdict(deque)
        self._finished: dict[Partition, int] = {}

    def add(self, batch: Batch) -> Batch:
        self._finished.setdefault(batch.partition, batch.records[0].offset)
        self._open[batch.partition].append(batch)
        return batch

    def finished(self) -> dict[Partition, int]:
        """For each partition, the offset before which everything is done."""
        for partition, batches in self._open.items():
            while batches and batches[0].done:
                self._finished[partition] = batches.popleft().end
        return dict(self._finished)

    def clear(self) -> None:
        self._open.clear()
        self._finished.clear()
