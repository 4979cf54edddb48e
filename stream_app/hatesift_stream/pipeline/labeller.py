"""A batch of records to the events that it causes. It needs only the broker: whatever it asks of Redis may fail."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from hatesift_models.scorer import Score
from hatesift_stream import metrics
from hatesift_stream.alerts.authors import AuthorRecords
from hatesift_stream.alerts.policy import AlertPolicy, priority
from hatesift_stream.alerts.tally import Tally
from hatesift_stream.drift.observer import Observer
from hatesift_stream.events.outputs import Event, Scored, alert_event, deletion_event, edit_event, labeled_event, now
from hatesift_stream.events.posts import Deletion, Item, Post
from hatesift_stream.events.routing import (
    Message,
    Topic,
    message,
    reject,
    route_alert,
    route_dead_letter,
    route_deletion,
)
from hatesift_stream.feeds.reader import Reader
from hatesift_stream.kafka.ledger import Batch
from hatesift_stream.pipeline.agent import Finish
from hatesift_stream.pipeline.record_times import record_times
from hatesift_stream.pipeline.stores import Stores
from hatesift_stream.redis_client import BestEffort
from hatesift_stream.scoring.batcher import Batcher
from hatesift_stream.scoring.service import FAILED
from hatesift_stream.settings import Settings

T = TypeVar("T")
REPORT_SECONDS = 1


class Labeller:
    def __init__(self, settings: Settings, batcher: Batcher, stores: Stores) -> None:
        self._batcher, self._budget = batcher, settings.review_budget
        self._reader, self._policy = Reader.of(settings), AlertPolicy.of(settings)
        self._authors, self._ask = AuthorRecords(stores.impatient_redis, settings), BestEffort("authors' records")
        self._tally, self._observer = Tally(stores.redis, settings.topic_prefix), Observer(stores.redis, settings)
        self._tell, self._reporting = BestEffort("the tally and drift"), asyncio.Lock()
        self._threads = ThreadPoolExecutor(4, "labeller")  # the loop's own may all be waiting for the database

    async def start(self, batch: Batch) -> Finish:
        with metrics.timed("parse"):
            read = self._reader.record
            items = [read(record.value, record.topic, record.partition, record.offset) for record in batch.records]
        metrics.RECORDS.inc(len(items))
        metrics.SKIPPED.inc(items.count(None))
        scores = await self._batcher.submit([item.text for item in items if isinstance(item, Post)])
        return partial(self._finish, batch, items, scores)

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

    async def _finish(self, batch: Batch, items: list[Item | None], scoring: Awaitable[list[Score]]) -> list[Message]:
        scores, messages, scored = iter(await scoring), [], []
        with metrics.timed("events"):
            scored_at = now()
            times = record_times(batch.records, items, time.time())
            for record, item, at in zip(batch.records, items, times, strict=True):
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
        timed_items = zip(items, times, strict=True)
        deletions = [deletion_event(item, at) for item, at in timed_items if isinstance(item, Deletion)]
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
