"""Normalised texts to token windows that the network can take."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tokenizers import Tokenizer

from hatesift_models.text.memo import Memo

Offsets = list[tuple[int, int]]  # each token's start and end in the text

_SENTENCE_END = re.compile(r"(?<=[.!?]) |(?<=[。！？])|(?<= http) | @ ")
_PASSAGE = 48  # tokens of a long text that are judged together: few enough that one sentence does not drown


class Window(NamedTuple):
    ids: list[int]
    text: str
    is_excerpt: bool = False


class Tokens(NamedTuple):
    ids: list[int]
    offsets: Offsets


class Windower:
    """A post that fits one window is read in one pass. A longer one is read as passages of whole sentences."""

    def __init__(self, tokenizer: Tokenizer, size: int) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # a typed "[SEP]" stays text
        self._tokenizer = tokenizer
        self._open, self._close = tokenizer.encode("").ids
        self._room = size - 2
        # Some tokenizers read a word differently after a space.
        self._first_word_ids = Memo(partial(_ids, tokenizer, ""))
        self._later_word_ids = Memo(partial(_ids, tokenizer, " "))

    def __call__(self, texts: Sequence[str]) -> list[list[Window]]:
        return [self._windows(text, self._tokenise(text)) for text in map(self._fold_case, texts)]

    def first(self, texts: Sequence[str]) -> list[Window]:
        """As much of each text's start as fits one window, which is what training reads."""
        return [self._first(text, self._tokenise(text)) for text in map(self._fold_case, texts)]

    def _first(self, text: str, ids: list[int]) -> Window:
        if len(ids) <= self._room:
            return self._whole(text, ids)
        return self._part(text, self._encode(text), 0, self._room)

    def _windows(self, text: str, ids: list[int]) -> list[Window]:
        if len(ids) <= self._room:
            return [self._whole(text, ids)]
        tokens = self._encode(text)
        spans = _passages(sentence_ends(text, tokens.offsets), min(_PASSAGE, self._room))
        passages = (self._part(text, tokens, start, end) for start, end in spans)
        return list({passage.text: passage for passage in passages}.values())

    def _tokenise(self, text: str) -> list[int]:
        """No token spans a space, so each word's tokens can be looked up. That is many times faster."""
        first, *later = text.split(" ")
        ids = list(self._first_word_ids[first])
        for word in later:
            ids += self._later_word_ids[word]
        return ids

    def _fold_case(self, text: str) -> str:
        """A tokenizer that knows case breaks a shouted word into scraps."""
        return text.lower()

    def _encode(self, text: str) -> Tokens:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        return Tokens(encoding.ids, encoding.offsets)

    def _whole(self, text: str, ids: list[int]) -> Window:
        return Window([self._open, *ids, self._close], text)

    def _part(self, text: str, tokens: Tokens, start: int, end: int) -> Window:
        ids, offsets = tokens
        return self._whole(text[offsets[start][0] : offsets[end - 1][1]], ids[start:end])


def sentence_ends(text: str, offsets: Offsets, pattern: re.Pattern[str] = _SENTENCE_END) -> list[int]:
    """The number of tokens up to each sentence's end. The text's own end is the last."""
    inner = [count for count, (_, end) in enumerate(offsets[:-1], 1) if pattern.match(text, end)]
    return [*inner, len(offsets)]


def slide(start: int, end: int, size: int) -> list[tuple[int, int]]:
    """Spans that overlap by a third, so that no short phrase is only ever seen in halves."""
    last = max(end - size, start)
    return [(first, min(first + size, end)) for first in [*range(start, last, size * 2 // 3), last]]


def _ids(tokenizer: Tokenizer, before: str, word: str) -> tuple[int, ...]:
    return tuple(tokenizer.encode(before + word, add_special_tokens=False).ids)


def _passages(ends: list[int], size: int) -> Iterator[tuple[int, int]]:
    """As many whole sentences as fit the size. A sentence that is longer is cut."""
    start = 0
    while start < ends[-1]:
        next_sentence = bisect_right(ends, start)
        last_that_fits = bisect_right(ends, start + size) - 1
        end = ends[max(next_sentence, last_that_fits)]
        yield from slide(start, end, size)
        start = end
