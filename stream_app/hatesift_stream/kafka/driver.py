"""Faust's aiokafka transport, changed to deliver one event per fetch.

Stock Faust spends more CPU on each event than a GPU worker has for a whole post, and its offset
bookkeeping commits past failed and unfinished events. Here a ledger decides what is committed.
These classes override private methods, which is why the Faust, mode and aiokafka versions are pinned.
"""

import logging
import time
from collections.abc import Iterator, Mapping
from typing import Any, cast

from aiokafka import AIOKafkaConsumer
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.transport.drivers import aiokafka as stock
from faust.types import TP
from faust.types.tuples import ConsumerMessage
from mode import Service

from hatesift_stream import metrics
from hatesift_stream.kafka.clients import new_consumer
from hatesift_stream.kafka.ledger import Batch, Ledger
from hatesift_stream.settings.kafka import KafkaSettings

FAUST_LOG = logging.getLogger("faust.driver")  # mode would file our subclasses' chatter under Hatesift's log
# These two are Faust's own defaults.
_LONGEST_BATCH_MS = 1_000_000
_REBALANCE_MS = 60_000
# A fetch costs as much as hundreds of records, so the broker gathers them for a moment.
_GATHER_MS = 20
_GATHER_BYTES = 64 << 10
_POLL_SECONDS = 0.2  # commits queue behind a poll on the consumer's thread


class BatchThread(stock.AIOKafkaConsumerThread):
    logger = FAUST_LOG

    def _create_worker_consumer(self, transport: stock.Transport) -> AIOKafkaConsumer:
        """Faust's own would read aborted transactions, and wait 1.5 s in an empty fetch."""
        return new_consumer(
            cast(BatchTransport, transport).settings,
            group_id=self.app.conf.id,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            max_poll_records=self.app.conf.broker_max_poll_records,
            fetch_max_wait_ms=_GATHER_MS,
            fetch_min_bytes=_GATHER_BYTES,
            max_poll_interval_ms=_LONGEST_BATCH_MS,
            rebalance_timeout_ms=_REBALANCE_MS,
        )

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Faust drops what it fetches during a rebalance and seeks back, which aiokafka skips without a commit."""
        offsets = await super().seek_to_committed()
        uncommitted = [partition for partition, offset in offsets.items() if not offset or offset < 0]
        if uncommitted:
            await self.seek_to_beginning(*uncommitted)
        return offsets

    async def check_group(self) -> None:
        await self.call_thread(self._ensure_consumer()._coordinator.check_errors)

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would log an error for every partition that is merely quiet."""


class BatchConsumer(stock.Consumer):
    logger = FAUST_LOG
    _thread: BatchThread

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.ledger = Ledger()
        self._fetched = time.monotonic()
        super().__init__(*args, **kwargs)

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._fetched

    async def _wait_next_records(self, timeout: float) -> Any:
        records = await super()._wait_next_records(timeout)
        self._fetched = time.monotonic()
        return records

    def _new_consumer_thread(self) -> BatchThread:
        return BatchThread(self, loop=self.loop, beacon=self.beacon)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> dict[TP, list[Batch]]:
        """A batch enters the ledger as it is fetched, so one that Faust drops later blocks commits too."""
        fetched = await super()._getmany(active_partitions, _POLL_SECONDS)
        batch = Batch({(tp.topic, tp.partition): records for tp, records in fetched.items()})
        if not batch.records:
            return {}
        self._read_offset.clear()  # or Faust would drop the batch if a topic was made anew, and its offsets fell
        last = batch.records[-1]  # Faust files an event under one partition and offset
        return {TP(last.topic, last.partition): [self.ledger.add(batch)]}

    def _to_message(self, tp: TP, record: Batch) -> ConsumerMessage:
        message = super()._to_message(tp, record.records[-1])
        message.key = None
        message.value = record  # type: ignore[assignment]
        return message

    def _filter_tps_with_pending_acks(self, topics: object = None) -> Iterator[TP]:
        self._acked.clear()
        self._acked_index.clear()
        return (TP(*partition) for partition in self.ledger.finished())

    def _should_commit(self, tp: TP, offset: int) -> bool:
        return offset != self._committed_offset[tp]

    def _new_offset(self, tp: TP) -> int | None:
        if self.app.crashed:
            return None  # a crash has ended the thread that commits
        return self.ledger.finished().get(tp)

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """Faust would take the offsets inside a batch for a gap, and count them as finished."""

    def on_buffer_full(self, tp: TP) -> None:
        """The full queue already blocks the fetcher. Pausing every partition would make it sleep a second."""

    async def perform_seek(self) -> None:
        await super().perform_seek()
        self.ledger.clear()

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        await super().on_partitions_revoked(revoked)
        self.ledger.clear()
        metrics.LAG.clear()

    @Service.task
    async def _watch(self) -> None:
        """Faust never looks at aiokafka's fatal group errors: the worker would live on, consuming nothing."""
        async for _ in self.itertimer(1.0, name="watch", max_drift_correction=0):
            await self._thread.check_group()
            finished = self.ledger.finished()
            for tp in self.assignment():
                end = self.highwater(tp) or 0
                start = finished.get(tp, self._committed_offset[tp])
                metrics.LAG.labels(tp.topic, tp.partition).set(0 if start is None else max(end - start, 0))


class BatchTransport(stock.Transport):
    Consumer = BatchConsumer
    settings: KafkaSettings
