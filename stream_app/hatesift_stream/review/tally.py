"""Counts of all workers' posts by ten minutes.

The overview's go by when the posts were scored, so that no stamp hides any. The review budget's go by the records'
time, so that a backlog gets the budget of all the hours that it spans.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from redis import Redis

from hatesift_models.labels import LABELS
from hatesift_stream.events.decisions import Decided

PERIOD_SECONDS = 600
_A_DAY = 144
_KEPT_SECONDS = 8 * 86_400
_STEPS = 100
_LOWEST_STEP = 10  # spare capacity is not spent on posts that are plainly harmless


class Period(NamedTuple):
    start: datetime
    labels: dict[str, int]
    lag_seconds: float
    threats: int = 0
    over_budget: int = 0  # posts that passed only because the budget had raised the review threshold


class Tally:
    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis, self._prefix = redis, prefix
        self._unsent: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._latest = 0

    def add(self, posts: Sequence[Decided], over_budget: int = 0) -> None:
        now = time.time()
        at = posts[-1].at
        overview = self._unsent[int(now // PERIOD_SECONDS)]
        overview.update([each.score.label for each in posts])
        overview["threats"] += sum(each.score.has("threat") for each in posts)
        overview["over_budget"] += over_budget
        overview["lag_ms"] += int(max(now - at, 0) * 1000) * len(posts)

        self._latest = int(at // PERIOD_SECONDS)
        budget = self._unsent[self._latest]
        budget["alerted"] += 0  # a period counts as soon as it has traffic
        for each in posts:
            score = each.score
            if each.decision.rule or each.decision.reason == "threat" or score.label == "hate":
                budget["alerted"] += each.decision.outcome != "pass"  # wherever the review threshold stands
            elif score.scores and score.scores["hate"] * _STEPS >= _LOWEST_STEP:
                budget[str(int(score.scores["hate"] * _STEPS))] += 1

    def take(self) -> dict[int, Counter[str]]:
        unsent = self._unsent
        self._unsent = defaultdict(Counter)
        return unsent

    def send(self, periods: dict[int, Counter[str]]) -> None:
        commands = self._redis.pipeline(transaction=False)
        for period, counts in periods.items():
            for name, count in counts.items():
                commands.hincrby(_key(self._prefix, period), name, count)
            commands.expire(_key(self._prefix, period), _KEPT_SECONDS)
        commands.execute()

    def floor(self, budget: int) -> float | None:
        """The lowest review threshold at which the last day's posts would have raised `budget` alerts at most."""
        periods = _read(self._redis, self._prefix, range(self._latest - _A_DAY + 1, self._latest + 1))
        if not periods:
            return None
        counts = sum(periods.values(), Counter[str]())
        room = budget * (self._latest - min(periods) + 1) / _A_DAY - counts["alerted"]
        for step in range(_STEPS - 1, _LOWEST_STEP - 1, -1):
            room -= counts[str(step)]
            if room < 0:
                return (step + 1) / _STEPS
        return _LOWEST_STEP / _STEPS


def read_tally(redis: Redis, prefix: str, hours: float) -> list[Period]:
    """Those with traffic, oldest first."""
    now = int(time.time() // PERIOD_SECONDS)
    found = []
    for period, counts in _read(redis, prefix, range(now - int(hours * 3600 / PERIOD_SECONDS) + 1, now + 1)).items():
        labels = {label: counts[label] for label in (*LABELS, "unscored")}
        start = datetime.fromtimestamp(period * PERIOD_SECONDS, UTC)
        if any(labels.values()):
            lag_seconds = counts["lag_ms"] / 1000 / sum(labels.values())
            found.append(Period(start, labels, lag_seconds, counts["threats"], counts["over_budget"]))
    return found


def _read(redis: Redis, prefix: str, periods: range) -> dict[int, Counter[str]]:
    commands = redis.pipeline(transaction=False)
    for period in periods:
        commands.hgetall(_key(prefix, period))
    return {
        period: Counter({name.decode(): int(count) for name, count in counts.items()})
        for period, counts in zip(periods, commands.execute(), strict=True)
        if counts
    }


def _key(prefix: str, period: int) -> str:
    return f"{prefix}tally:{period}"
