"""The first step: a batch of records to posts, deletions and dead letters."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import Executor

from msgspec import Struct

from hatesift_stream import metrics
from hatesift_stream.agents.crashes import DeathWatch
from hatesift_stream.events.posts import Input
from hatesift_stream.events.routing import dead_letter
from hatesift_stream.kafka.ledger import Batch, Record
from hatesift_stream.kafka.record_times import record_times
from hatesift_stream.sources.reader import Reader

_INLINE_BYTES = 1 << 20  # reading more than this could hold the event loop up


class Parsed(Struct, frozen=True, gc=False):
    record: Record
    item: Input | None  # None for a keep-alive, or for a feed's notice
    at: float  # the record's time


class Parser:
    def __init__(self, reader: Reader, deaths: DeathWatch, threads: Executor) -> None:
        self._reader = reader
        self._deaths = deaths
        self._threads = threads

    async def wait_for_schemas(self, batch: Batch) -> None:
        """While a Schema Registry is down, the batch waits here, and no offset moves past it."""
        if self._reader.registry:
            await self._reader.registry.learn((record.value, record.headers) for record in batch.records)

    async def parse(self, batch: Batch) -> list[Parsed]:
        records = batch.records
        with metrics.timed("parse"):
            if batch.size > _INLINE_BYTES:
                items = await asyncio.get_running_loop().run_in_executor(self._threads, self._read_all, records)
            else:
                items = self._read_all(records)
        metrics.RECORDS.inc(len(items))
        metrics.SKIPPED.inc(items.count(None))
        times = record_times(records, items, time.time())
        return [Parsed(record=record, item=item, at=at) for record, item, at in zip(records, items, times, strict=True)]

    def read(self, record: Record) -> Input | None:
        if self._deaths.is_fatal(record):
            return dead_letter(record, "the process died again and again while this record was open")
        return self._reader.record(record.value, record.topic, record.partition, record.offset, record.headers)

    def _read_all(self, records: Sequence[Record]) -> list[Input | None]:
        return [self.read(record) for record in records]
