"""The way of a batch of records: parse, score, decide, publish. It needs only the broker, since Redis may fail."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from hatesift_models.scorer import Score
from hatesift_stream import metrics
from hatesift_stream.agents.agent import Part
from hatesift_stream.agents.bookkeeping import Bookkeeper
from hatesift_stream.agents.crashes import DeathWatch
from hatesift_stream.agents.holds import Group, Holds
from hatesift_stream.agents.parsing import Parsed, Parser
from hatesift_stream.agents.publishing import Alerter, Result, record_messages
from hatesift_stream.db.stores import Stores
from hatesift_stream.events.decisions import Decided
from hatesift_stream.events.outputs import deletion_event, event_id_of
from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.events.routing import Message, dead_letter
from hatesift_stream.events.times import now
from hatesift_stream.kafka.ledger import Batch, Record
from hatesift_stream.policy.reloading import LivePolicy
from hatesift_stream.review.authors import AuthorRecords
from hatesift_stream.scoring.batcher import Batcher
from hatesift_stream.scoring.service import FAILED
from hatesift_stream.settings import Settings
from hatesift_stream.sources.reader import Reader

REPORT_SECONDS = 1


class Labeller:
    """With `in_order`, no record passes a costly post."""

    def __init__(
        self,
        settings: Settings,
        batcher: Batcher,
        live: LivePolicy,
        stores: Stores,
        deaths: DeathWatch,
        in_order: bool = False,
    ) -> None:
        threads = ThreadPoolExecutor(4, "labeller")  # the loop's own may all be waiting for the database
        self._in_order = in_order
        self._deaths = deaths
        self._holds = Holds()
        self._parser = Parser(Reader.of(settings), deaths, threads)
        self._batcher = batcher
        self._threads = threads
        self._live = live
        self._policy = self._live.policy
        self._alerter = Alerter(AuthorRecords(stores.impatient_redis, settings), threads)
        self._bookkeeper = Bookkeeper(settings, stores.redis, self._policy, threads)

    async def start(self, batch: Batch) -> list[Part]:
        """Parses the records and sets their scoring going. The agent finishes each part when it is its turn."""
        await self._parser.wait_for_schemas(batch)
        await self._deaths.try_suspects(batch.records, self._rehearse)
        close_journal = self._deaths.open(batch.records)

        # 1. Parse. A costly post becomes a group of its own, so that the others need not wait for it.
        parsed = await self._parser.parse(batch)
        groups = [Group(parsed)] if self._in_order else self._holds.split(parsed, self._batcher.is_costly)

        # 2. Score. The batcher merges these texts with those of other batches and requests.
        parts = []
        scorings = []
        for group in groups:
            texts = [each.item.text for each in group.parsed if isinstance(each.item, Post)]
            scoring = await self._batcher.submit(texts)
            scorings.append(scoring)
            records = [each.record for each in group.parsed]
            parts.append(Part(records, finish=partial(self._finish, group, scoring), on_delivered=group.release))
        _when_all_succeed(scorings, close_journal)
        return parts

    async def _finish(self, group: Group, scoring: Awaitable[list[Score]]) -> list[Message]:
        await group.wait_for_its_turn()
        scores = await scoring

        with metrics.timed("events"):
            # 3. Decide.
            results = self._decide(group, scores)
            self._bookkeeper.add(results)

            # 4. Publish. The agent sends these messages, and only then lets the offset move.
            events = record_messages(results)
        alerts = await self._alerter.messages(results)
        return alerts + events

    def _decide(self, group: Group, scores: Sequence[Score]) -> list[Result]:
        """`scores` has one for each post among the records."""
        scored_at = now()
        remaining = iter(scores)
        results: list[Result] = []
        for each in group.parsed:
            item = each.item
            if isinstance(item, Post):
                results.append(self._decide_post(each, item, next(remaining), scored_at, group.is_held))
            elif isinstance(item, Deletion):
                results.append(deletion_event(item, each.at))
            elif item is not None:
                results.append(item)
        return results

    def _decide_post(self, parsed: Parsed, post: Post, score: Score, scored_at: str, is_held: bool) -> Result:
        if score.reason == FAILED:
            return dead_letter(parsed.record, "the text makes scoring fail")
        event_id = event_id_of(post)
        decision = self._policy.decide(post, score, event_id)
        return Decided(
            post=post,
            score=score,
            decision=decision,
            event_id=event_id,
            at=parsed.at,
            scored_at=scored_at,
            record=None if is_held else parsed.record,
        )

    async def report(self) -> None:
        """To be called every `REPORT_SECONDS`. It also takes up a change of the policy file."""
        await asyncio.get_running_loop().run_in_executor(self._threads, self._live.reload)
        await self._bookkeeper.report()

    async def _rehearse(self, record: Record) -> None:
        """Reads and scores one record, only to see whether the process survives that."""
        item = self._parser.read(record)
        if isinstance(item, Post):
            scoring = await self._batcher.submit([item.text])
            await scoring


def _when_all_succeed(scorings: Sequence[asyncio.Future[list[Score]]], then: Callable[[], None]) -> None:
    def on_done(together: asyncio.Future[list[list[Score]]]) -> None:
        if not together.cancelled() and together.exception() is None:
            then()

    asyncio.gather(*scorings).add_done_callback(on_done)
