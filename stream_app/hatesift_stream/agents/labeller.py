"""A batch of records to the events that it causes. It needs only the broker: whatever it asks of Redis may fail."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar

from hatesift_models.scorer import Score
from hatesift_stream import metrics
from hatesift_stream.agents.agent import Part
from hatesift_stream.agents.crashes import DeathWatch
from hatesift_stream.agents.holds import Holds
from hatesift_stream.db.redis_client import BestEffort
from hatesift_stream.db.stores import Stores
from hatesift_stream.drift.observer import Observer
from hatesift_stream.events.outputs import Event, Scored, alert_event, deletion_event, edit_event, labeled_event, now
from hatesift_stream.events.posts import Deletion, Item, Post
from hatesift_stream.events.routing import (
    Message,
    Topic,
    dead_letter,
    message,
    reject,
    route_alert,
    route_dead_letter,
    route_deletion,
)
from hatesift_stream.kafka.ledger import Batch, Record
from hatesift_stream.kafka.record_times import record_times
from hatesift_stream.policy.decide import AlertPolicy, priority
from hatesift_stream.review.authors import AuthorRecords
from hatesift_stream.review.tally import Tally
from hatesift_stream.scoring.batcher import Batcher
from hatesift_stream.scoring.service import FAILED
from hatesift_stream.settings import Settings
from hatesift_stream.sources.reader import Reader

T = TypeVar("T")
REPORT_SECONDS = 1
_INLINE_BYTES = 1 << 20  # reading more than this could hold the event loop up


class _Entry(NamedTuple):
    record: Record
    item: Item | None
    at: float


class _Held(NamedTuple):
    entry: _Entry
    earlier: set[asyncio.Event]
    release: Callable[[], None]


class Labeller:
    """With `in_order`, no record passes a costly post."""

    def __init__(
        self, settings: Settings, batcher: Batcher, stores: Stores, deaths: DeathWatch, in_order: bool = False
    ) -> None:
        self._in_order = in_order
        self._deaths = deaths
        self._holds = Holds()
        self._batcher, self._budget = batcher, settings.review_budget
        self._reader, self._policy = Reader.of(settings), AlertPolicy.of(settings)
        self._authors, self._ask = AuthorRecords(stores.impatient_redis, settings), BestEffort("authors' records")
        self._tally, self._observer = Tally(stores.redis, settings.topic_prefix), Observer(stores.redis, settings)
        self._tell, self._reporting = BestEffort("the tally and drift"), asyncio.Lock()
        self._threads = ThreadPoolExecutor(4, "labeller")  # the loop's own may all be waiting for the database

    async def start(self, batch: Batch) -> list[Part]:
        """A costly post is a part of its own, and so is each record that must follow one."""
        await self._deaths.try_suspects(batch.records, self._rehearse)
        close = self._deaths.open(batch.records)
        with metrics.timed("parse"):
            if batch.size > _INLINE_BYTES:
                items = await asyncio.get_running_loop().run_in_executor(self._threads, self._read, batch.records)
            else:
                items = self._read(batch.records)
        metrics.RECORDS.inc(len(items))
        metrics.SKIPPED.inc(items.count(None))
        entries = map(_Entry, batch.records, items, record_times(batch.records, items, time.time()))

        prompt, held = self._split(entries)
        scorings = [await self._submit(prompt)]
        parts = [Part([entry.record for entry in prompt], partial(self._finish, prompt, scorings[0]))]
        for entry, earlier, release in held:
            scorings.append(await self._submit([entry]))
            parts.append(Part([entry.record], partial(self._finish, [entry], scorings[-1], earlier), release))
        _when_all_succeed(scorings, close)
        return parts

    async def report(self) -> None:
        """Tells Redis what was scored since the last time, and learns what the budget allows."""
        async with self._reporting:
            if counts := self._tally.take():
                await self._in_thread(self._tell, partial(self._report, counts))

    def _in_thread(self, attempt: BestEffort, work: Callable[[], T]) -> Awaitable[T | None]:
        return asyncio.get_running_loop().run_in_executor(self._threads, attempt, work)

    def _report(self, counts: dict[int, Counter[str]]) -> None:
        self._tally.send(counts)
        with metrics.timed("drift"):
            self._observer.send()
        if self._budget:
            self._policy.floor = self._tally.floor(self._budget)
            metrics.REVIEW_THRESHOLD.set(self._policy.floor or 0)

    def _read(self, records: Sequence[Record]) -> list[Item | None]:
        return [
            dead_letter(record, "the process died again and again while this record was open")
            if self._deaths.is_fatal(record)
            else self._reader.record(record.value, record.topic, record.partition, record.offset)
            for record in records
        ]

    async def _rehearse(self, record: Record) -> None:
        (item,) = self._read([record])
        if isinstance(item, Post):
            await (await self._batcher.submit([item.text]))

    def _split(self, entries: Iterable[_Entry]) -> tuple[list[_Entry], list[_Held]]:
        if self._in_order:
            return list(entries), []
        prompt, held = [], []
        for entry in entries:
            item = entry.item
            earlier = self._holds.before(item)
            is_costly = isinstance(item, Post) and self._batcher.is_costly(item.text)
            if (earlier or is_costly) and isinstance(item, Post | Deletion):
                delivered = self._holds.hold(item)
                held.append(_Held(entry, earlier, partial(self._holds.release, item, delivered)))
            else:
                prompt.append(entry)
        return prompt, held

    async def _submit(self, entries: list[_Entry]) -> asyncio.Future[list[Score]]:
        return await self._batcher.submit([item.text for _, item, _ in entries if isinstance(item, Post)])

    async def _finish(
        self, entries: list[_Entry], scoring: Awaitable[list[Score]], earlier: Iterable[asyncio.Event] = ()
    ) -> list[Message]:
        for delivered in earlier:
            await delivered.wait()
        scores, messages, scored = iter(await scoring), [], []
        with metrics.timed("events"):
            scored_at = now()
            for record, item, at in entries:
                if isinstance(item, Post):
                    if (score := next(scores)).reason == FAILED:
                        messages.append(reject(record, "the text makes scoring fail"))
                        continue
                    labeled = labeled_event(item, score, scored_at)
                    scored.append(Scored(item, score, labeled, at, self._policy.reason(score, labeled["event_id"])))
                    messages.append(message(Topic.LABELED, item.id, labeled))
                    if item.replaces:
                        messages.append(message(Topic.EDITS, item.id, edit_event(scored[-1])))
                elif item is not None:
                    messages.append(route_deletion(item, at) if isinstance(item, Deletion) else route_dead_letter(item))
            if scored:
                self._tally.add([each.score for each in scored], scored[-1].at)
                self._observer.add(scored)
                _count(scored)
        deletions = [deletion_event(item, at) for _, item, at in entries if isinstance(item, Deletion)]
        return await self._alerts([each for each in scored if each.reason], deletions) + messages

    async def _alerts(self, flagged: list[Scored], deletions: list[Event]) -> list[Message]:
        alerts, records = list(map(alert_event, flagged)), {}
        if signed := [alert for alert in alerts if alert["author"]]:
            counts = await self._in_thread(self._ask, partial(self._authors.other_hate, signed, deletions))
            records = {alert["event_id"]: count for alert, count in zip(signed, counts or [], strict=False)}
        for each, alert in zip(flagged, alerts, strict=True):
            other_hate = records.get(alert["event_id"], 0)
            alert["priority"] = priority(each.score, alert["reason"], each.post.followers, other_hate)
        confident = (self._policy.is_confident_hate(each.score) for each in flagged)
        return list(map(route_alert, alerts, confident))


def _when_all_succeed(futures: Sequence[asyncio.Future[T]], then: Callable[[], None]) -> None:
    def on_done(together: asyncio.Future[list[T]]) -> None:
        if not together.cancelled() and together.exception() is None:
            then()

    asyncio.gather(*futures).add_done_callback(on_done)


def _count(scored: list[Scored]) -> None:
    scores = [each.score for each in scored]
    found = {
        metrics.POSTS: [score.label for score in scores],
        metrics.ATTRIBUTES: [name for score in scores for name in score.attributes or () if score.has(name)],
        metrics.ALERTS: [each.reason for each in scored if each.reason],
    }
    for counter, names in found.items():
        for name, count in Counter(names).items():
            counter.labels(name).inc(count)
