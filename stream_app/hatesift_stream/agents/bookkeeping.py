"""What is counted beside the way of a post: metrics, drift and what the desk needs. No post waits for any of it."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from functools import partial

import prometheus_client
from redis import Redis

from hatesift_models.scorer import Score
from hatesift_stream import metrics
from hatesift_stream.agents.publishing import Result
from hatesift_stream.db.redis_client import BestEffort
from hatesift_stream.drift.observer import Observer
from hatesift_stream.events.decisions import Decided
from hatesift_stream.events.posts import DeadLetter
from hatesift_stream.events.shapes import DeletionEvent
from hatesift_stream.policy.decide import AlertPolicy
from hatesift_stream.review.recent import Changes, RecentPosts
from hatesift_stream.review.tally import Tally
from hatesift_stream.review.traffic import TrafficCounter, TrafficNote
from hatesift_stream.settings import Settings


class Bookkeeper:
    """Under a review budget, it moves the policy's floor to where all workers' posts meet that budget."""

    def __init__(self, settings: Settings, redis: Redis, policy: AlertPolicy, threads: Executor) -> None:
        self._budget = settings.review_budget
        self._policy = policy
        self._threads = threads
        self._tally = Tally(redis, settings.topic_prefix)
        self._traffic = TrafficCounter(redis, settings.topic_prefix)
        self._recent = RecentPosts(redis, settings.topic_prefix)
        self._keeps_parents = settings.keep_parents
        self._observer = Observer(redis, settings)
        self._best_effort = BestEffort("the tally and drift")
        self._reporting = asyncio.Lock()

    def add(self, results: Sequence[Result]) -> None:
        decided = [each for each in results if isinstance(each, Decided)]
        self._traffic.add_dead_letters(sum(isinstance(each, DeadLetter) for each in results))
        if self._keeps_parents:
            self._recent.add(decided)
            self._recent.add_deletions(each for each in results if isinstance(each, DeletionEvent))
        _count(metrics.ALERTS, [each.decision.reason for each in decided if each.decision.reason])
        # A report is about a post that was counted when it came, and many reports would look like drift.
        posts = [each for each in decided if each.post.report is None]
        if not posts:
            return
        scores = [each.score for each in posts]
        over_budget = sum(map(self._policy.is_over_budget, posts)) if self._policy.floor else 0
        self._tally.add(posts)
        self._traffic.add(posts, over_budget)
        self._observer.add(posts)
        metrics.OVER_BUDGET.inc(over_budget)
        _count(metrics.POSTS, [score.label for score in scores])
        _count(metrics.STAGES, [score.stage for score in scores if score.stage])
        _count(metrics.ATTRIBUTES, _found_attributes(scores))
        _count(metrics.RULES, [each.decision.rule for each in posts if each.decision.rule])

    async def report(self) -> None:
        """Tells Redis what was scored since the last time, and learns what the budget allows."""
        async with self._reporting:
            counts = self._tally.take()
            note = self._traffic.take()
            changes = self._recent.take()
            if note or any(changes):
                send = partial(self._send, counts, note, changes)
                await asyncio.get_running_loop().run_in_executor(self._threads, self._best_effort, send)

    def _send(self, counts: dict[int, Counter[str]], note: TrafficNote | None, changes: Changes) -> None:
        self._tally.send(counts)
        self._recent.send(changes)
        if note:
            self._traffic.send(note)
        with metrics.timed("drift"):
            self._observer.send()
        if self._budget:
            self._policy.floor = self._tally.floor(self._budget)
            metrics.REVIEW_THRESHOLD.set(self._policy.floor or 0)


def _found_attributes(scores: Iterable[Score]) -> list[str]:
    """The same as asking `Score.has` of each attribute, without a call for each."""
    found = []
    for score in scores:
        if score.attributes:
            thresholds = score.manifest.attributes
            for name, value in score.attributes.items():
                if value >= thresholds[name]:
                    found.append(name)
    return found


def _count(counter: prometheus_client.Counter, names: Iterable[str]) -> None:
    """Once for each name and not for each post, since a counter takes a lock."""
    for name, count in Counter(names).items():
        counter.labels(name).inc(count)
