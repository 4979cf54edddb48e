"""The counts by which the review budget moves its threshold, over all workers and by ten minutes.

They go by the records' time, so that a backlog gets the budget of all the hours that it spans.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from redis import Redis

from hatesift_stream.events.decisions import Decided
from hatesift_stream.events.times import DAY
from hatesift_stream.policy.decide import LOWEST_FLOOR

PERIOD_SECONDS = 600
_A_DAY = DAY // PERIOD_SECONDS
_KEPT_SECONDS = 8 * DAY
_STEPS = 100
_LOWEST_STEP = round(LOWEST_FLOOR * _STEPS)


class Tally:
    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis = redis
        self._prefix = prefix
        self._unsent: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._latest = 0

    def add(self, posts: Sequence[Decided]) -> None:
        self._latest = int(posts[-1].at // PERIOD_SECONDS)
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
        return LOWEST_FLOOR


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
