"""Disguises that only a vocabulary can undo: words run together, and digits or `i` standing in for letters."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tokenizers import Tokenizer

from hatesift_models.text.disguises import LEET
from hatesift_models.text.language import language_among
from hatesift_models.text.memo import Memo

Rank = Callable[[str], int | None]  # a word's place by frequency in the training data

_WORD = re.compile(r"(?<![\w$'])[A-Za-z0-9$]{2,60}(?![\w$'])")
_QUANTITY = re.compile(r"[\d$]+(?:st|nd|rd|th|am|pm|s|k|m)?")
_DOUBLE_I = re.compile("ii(?!i)")
_LONGEST_PART = 16
_LONGEST_NAME = 12
# A word this short counts only if it is at least this common, since a rarer one would match by accident.
_SHORT_PART = 3
_COMMON_RANK = 1500


def respeller(rank: Rank, tokenizer: Tokenizer, languages: Sequence[str]) -> Callable[[str], str]:
    """Changes only words that neither the tokenizer nor the bundle knows, and only into words that the bundle does.

    The bundle knows its words by their English stems. In its other `languages` it lacks many real words, such as
    "einkaufen", so a text in one of those is respelled with more care.
    """
    speller = _Speller(rank, tokenizer)
    # No memo points back at its owner, since a cycle would keep a replaced model in memory.
    freely = Memo(speller.respell_freely)
    carefully = Memo(speller.respell_carefully)

    def respell(text: str) -> str:
        pieces = text.split(" ")
        respelled = " ".join(map(freely.__getitem__, pieces))
        if respelled == text or language_among(text, languages) == "en":
            return respelled
        return " ".join(piece if freely[piece] == piece else carefully[piece] for piece in pieces)

    return respell


class _Speller:
    def __init__(self, rank: Rank, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._cost = Memo(partial(_cost, rank)).__getitem__

    def respell_freely(self, piece: str) -> str:
        return _WORD.sub(lambda word: self._reading(word[0]), piece)

    def respell_carefully(self, piece: str) -> str:
        return _WORD.sub(lambda word: self._careful_reading(word[0]), piece)

    def _reading(self, typed: str) -> str:
        """The tokenizer is asked last, since that costs most."""
        reading = self._in_known_words(typed)
        return reading if reading and self._token_count(typed) != 1 else typed

    def _in_known_words(self, typed: str) -> str | None:
        """None for a word that is right as it stands, or that cannot be made known."""
        word = typed.lower()
        if self._cost(word) < math.inf or _QUANTITY.fullmatch(word):
            return None
        best = min(_spellings(word), key=self._cost)
        if self._cost(best) < math.inf:
            return best
        may_be_a_name = typed.istitle() and len(typed) <= _LONGEST_NAME
        return None if may_be_a_name else self._split(word)

    def _careful_reading(self, typed: str) -> str:
        """A real word may be two known ones. It is seldom more of them, with fewer tokens apart than together."""
        reading = self._reading(typed)
        if not typed.isalpha():
            return reading
        is_a_phrase = reading.count(" ") > 1 and self._token_count(reading) < self._token_count(typed.lower())
        return reading if is_a_phrase else typed

    def _token_count(self, words: str) -> int:
        return len(self._tokenizer.encode(f" {words}", add_special_tokens=False))

    def _split(self, word: str) -> str | None:
        """The likeliest division into known words, unless it is mostly scraps."""
        # For each length up to which the word can be divided, this holds the least cost and the parts that give it.
        best: dict[int, tuple[float, list[str]]] = {0: (0, [])}
        for start in range(len(word)):
            if start not in best:
                continue
            cost_so_far, parts = best[start]
            for end in range(start + 1, min(start + _LONGEST_PART, len(word)) + 1):
                cost = self._cost(word[start:end])
                if cost < math.inf:
                    option = (cost_so_far + cost, [*parts, word[start:end]])
                    best[end] = min(option, best.get(end, option))
        _, parts = best.get(len(word), (0, []))
        is_scraps = len(word) < _SHORT_PART * len(parts)
        return " ".join(parts) if parts and not is_scraps else None


def _cost(rank_of: Rank, word: str) -> float:
    """By Zipf's law, minus the log of the word's probability."""
    if not word.isalpha():
        return math.inf
    rank = 0 if word in ("a", "i") else rank_of(word)
    if rank is None or (len(word) <= _SHORT_PART and rank > _COMMON_RANK):
        return math.inf
    return math.log(10 * (rank + 10))


def _spellings(word: str) -> Iterator[str]:
    """A 1 may be an i or an l, and the normaliser has already read those inside a word as i."""
    plain = word.translate(LEET)
    yield plain
    if len(plain) > _SHORT_PART or not word.isalpha():
        yield from (f"{plain[:place]}l{plain[place + 1 :]}" for place, letter in enumerate(plain) if letter == "i")
        yield _DOUBLE_I.sub("ll", plain)
