"""Which rule decides a post.

The rules are not tried one by one. A set of rules is a whole number, in which bit n stands for rule n. Each kind of
condition gives the set of rules that it holds for, by one look-up, and the lowest bit that all sets share wins.
"""

from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from hatesift_models.bundle import Manifest
from hatesift_models.forecast import Threshold
from hatesift_models.scorer import Score
from hatesift_models.text.memo import Memo
from hatesift_stream.events.posts import Post
from hatesift_stream.policy.rules import SCORE_NAMES, Rule, Rules, read_rules
from hatesift_stream.policy.words import WordLists, parted, readings, spaced

_ALL = -1  # every bit is set
_CODES = Memo(lambda tag: tag.lower().replace("_", "-").partition("-")[0])


class _ByValue(dict[str | None, int]):
    """For a condition such as `authors`: the rules that it holds for, by a post's value."""

    def __init__(self, listed: Sequence[list[str] | None]) -> None:
        self.for_any = _bits([values is None for values in listed])
        for number, values in enumerate(listed):
            for value in values or ():
                self[value] = self.get(value, self.for_any) | 1 << number


class _ByScore:
    """For one score: the rules whose limits on it hold, between each limit and the next."""

    def __init__(self, name: str, rules: Sequence[Rule]) -> None:
        self.name = name
        self.limits = sorted(
            {limits[name] for rule in rules for limits in (rule.at_least, rule.below) if name in limits}
        )
        self.without_score = _bits([name not in rule.at_least and name not in rule.below for rule in rules])
        self.between_limits = [
            _bits([rule.at_least.get(name, 0) <= lowest < rule.below.get(name, 2) for rule in rules])
            for lowest in (0, *self.limits)
        ]


class Matcher:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules.rule
        self._communities = _ByValue([rule.communities for rule in self.rules])
        self._authors = _ByValue([rule.authors for rule in self.rules])
        self._sources = _ByValue([rule.sources for rule in self.rules])
        self._languages = _ByValue([rule.languages for rule in self.rules])
        by_score = (_ByScore(name, self.rules) for name in SCORE_NAMES)
        self._scores = [each for each in by_score if each.limits]
        self._without_limits = _bits([not rule.at_least and not rule.below for rule in self.rules])

        self._without_words = _bits([rule.words is None for rule in self.rules])
        self._words = WordLists({number: rule.words or () for number, rule in enumerate(self.rules)})
        self._allowed = WordLists({number: allowance.words for number, allowance in enumerate(rules.allow)})
        self._allowances = _ByValue([allowance.communities for allowance in rules.allow])

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(read_rules(path))

    @property
    def thresholds(self) -> list[Threshold]:
        return [(each.name, limit) for each in self._scores for limit in each.limits]

    def lacking_scores(self, manifest: Manifest) -> list[str]:
        """A sentence for each rule that can never hold with this model."""
        scored = {*manifest.labels, *manifest.attributes}
        return [
            f"The rule {rule.name!r} never holds, since the model {manifest.version} has no score for {name}."
            for rule in self.rules
            for name in rule.at_least | rule.below
            if name not in scored
        ]

    def first(self, post: Post, score: Score) -> Rule | None:
        holding = self._without_reading(post, score)
        lowest = holding & -holding
        # The text is read only when the answer depends on it.
        if lowest & ~self._without_words:
            holding &= self._without_words | self._by_words(post, holding)
            lowest = holding & -holding
        return self.rules[lowest.bit_length() - 1] if lowest else None

    def all(self, post: Post, score: Score) -> list[Rule]:
        """Also those that an earlier rule comes before."""
        holding = self._without_reading(post, score)
        holding &= self._without_words | self._by_words(post, holding)
        return [rule for number, rule in enumerate(self.rules) if holding >> number & 1]

    def _without_reading(self, post: Post, score: Score) -> int:
        holding = self._communities.get(post.community, self._communities.for_any)
        holding &= self._authors.get(post.author, self._authors.for_any)
        holding &= self._sources.get(post.source, self._sources.for_any)
        holding &= self._languages.get(_language(post, score), self._languages.for_any)
        if holding & ~self._without_limits:
            holding &= self._by_scores(score)
        return holding

    def _by_scores(self, score: Score) -> int:
        values = named_scores(score)
        holding = _ALL
        for by_score in self._scores:
            value = values.get(by_score.name)
            if value is None:
                holding &= by_score.without_score
            else:
                holding &= by_score.between_limits[bisect_right(by_score.limits, value)]
        return holding

    def _by_words(self, post: Post, among: int) -> int:
        holding = 0
        for plain in readings(post.text):
            words = parted(plain)
            if not self._words.may_find(words):
                continue
            text = spaced(words)
            allowed = self._allowed_bytes(text, post.community)
            for rules, start, end in self._words.find(text, among):
                if not all(allowed[start + 1 : end - 1]):
                    holding |= rules
        return holding

    def _allowed_bytes(self, text: bytes, community: str | None) -> bytearray:
        """1 for each byte of the text that lies within a word or phrase that the community allows."""
        allowed = bytearray(len(text))
        for _, start, end in self._allowed.find(text, self._allowances.get(community, self._allowances.for_any)):
            allowed[start:end] = b"\1" * (end - start)
        return allowed


def named_scores(score: Score) -> dict[str, float]:
    """The classes' and the attributes' together. A post that is unscored has none."""
    return (score.scores or {}) | (score.attributes or {})


def _bits(flags: Sequence[bool]) -> int:
    return sum(flag << number for number, flag in enumerate(flags))


def _language(post: Post, score: Score) -> str | None:
    """The post's own tag without its region, or else the language that the model took it for."""
    if post.lang is None or post.lang == "und":
        return score.language
    return _CODES[post.lang]
