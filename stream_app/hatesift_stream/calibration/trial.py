"""What a policy file would do to posts, beside what the policy in force does."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from hatesift_models.scorer import Scorer
from hatesift_stream.events.decisions import Outcome
from hatesift_stream.events.outputs import event_id_of
from hatesift_stream.events.posts import Post
from hatesift_stream.policy.decide import AlertPolicy
from hatesift_stream.policy.matching import Matcher
from hatesift_stream.settings import Settings


def policy_in_force(settings: Settings, proposed: Path) -> AlertPolicy:
    """If the proposed file is the one that the settings name, it is held against having no rules."""
    if settings.policy and settings.policy.resolve() == proposed.resolve():
        return AlertPolicy.of(settings.changed(policy=None))
    return AlertPolicy.of(settings)


class Change(NamedTuple):
    before: Outcome
    after: Outcome


class PolicyTrial:
    """It keeps counts, and the first `shown` posts of each rule and of each kind of change."""

    def __init__(self, in_force: AlertPolicy, matcher: Matcher, shown: int) -> None:
        self._in_force = in_force
        self._proposed = in_force.with_rules(matcher)
        self._matcher = matcher
        self._shown = shown
        self.rules = matcher.rules
        self.posts = 0
        self.decided: Counter[str] = Counter()
        self.matched: Counter[str] = Counter()  # also where an earlier rule decided
        self.changed: Counter[Change] = Counter()
        self.examples_of_rules: defaultdict[str, list[Post]] = defaultdict(list)
        self.examples_of_changes: defaultdict[Change, list[Post]] = defaultdict(list)

    def run(self, posts: Iterable[Post], scorer: Scorer) -> None:
        for batch in scorer.stream(posts, lambda post: post.text):
            for post, score in batch:
                event_id = event_id_of(post)
                before = self._in_force.decide(post, score, event_id)
                after = self._proposed.decide(post, score, event_id)
                self.posts += 1
                self.matched.update(rule.name for rule in self._matcher.all(post, score))
                if after.rule:
                    self.decided[after.rule] += 1
                    self._keep(post, self.examples_of_rules[after.rule])
                if before.outcome != after.outcome:
                    change = Change(before.outcome, after.outcome)
                    self.changed[change] += 1
                    self._keep(post, self.examples_of_changes[change])

    def _keep(self, post: Post, examples: list[Post]) -> None:
        if len(examples) < self._shown:
            examples.append(post)
