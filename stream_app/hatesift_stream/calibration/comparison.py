"""Two models on the same posts."""

import heapq
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from hatesift_models.scorer import Score, Scorer
from hatesift_stream.events.decisions import Outcome
from hatesift_stream.events.outputs import event_id_of
from hatesift_stream.events.posts import Post
from hatesift_stream.policy.decide import AlertPolicy
from hatesift_stream.policy.matching import named_scores


class Assessment(NamedTuple):
    label: str
    outcome: Outcome
    hate: float | None


class Difference(NamedTuple):
    gap: float  # the widest between a score of one model and the same score of the other
    post: Post
    first: Assessment
    second: Assessment


class Comparison:
    """A post differs if its label or the policy's decision does. It keeps the `shown` posts that differ most."""

    def __init__(self, policy: AlertPolicy, shown: int) -> None:
        self._policy = policy
        self._shown = shown
        self.posts = 0
        self.differing = 0
        self.labels: Counter[tuple[str, str]] = Counter()
        self.outcomes: Counter[tuple[str, str]] = Counter()
        self.differences: list[Difference] = []

    def run(self, posts: Iterable[Post], first: Scorer, second: Scorer) -> None:
        for batch in first.stream(posts, lambda post: post.text):
            second_scores = second.score([post.text for post, _ in batch])
            for (post, first_score), second_score in zip(batch, second_scores, strict=True):
                self._add(post, first_score, second_score)
            self.differences = heapq.nlargest(self._shown, self.differences, key=lambda each: each.gap)

    def _add(self, post: Post, first_score: Score, second_score: Score) -> None:
        first = self._assess(post, first_score)
        second = self._assess(post, second_score)
        self.posts += 1
        self.labels[first.label, second.label] += 1
        self.outcomes[first.outcome, second.outcome] += 1
        if first.label != second.label or first.outcome != second.outcome:
            self.differing += 1
            self.differences.append(Difference(_gap(first_score, second_score), post, first, second))

    def _assess(self, post: Post, score: Score) -> Assessment:
        decision = self._policy.decide(post, score, event_id_of(post))
        return Assessment(score.label, decision.outcome, named_scores(score).get("hate"))


def _gap(first: Score, second: Score) -> float:
    """Hate and threats raise alerts, so they count also where only one of the models scores them."""
    ours = named_scores(first)
    theirs = named_scores(second)
    names = (ours.keys() & theirs.keys()) | {"hate", "threat"}
    return max(abs(ours.get(name, 0) - theirs.get(name, 0)) for name in names)
