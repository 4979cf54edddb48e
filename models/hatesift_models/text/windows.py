"""Normalised texts to token windows that the network can take."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tokenizers import Tokenizer

Offsets = list[tuple[int, int]]  # each token's start and end in the text

_SENTENCE_END = re.compile(r"(?<=[.!?]) |(?<=[。！？])|(?<= http) | @ ")
_PASSAGE = 48  # tokens of a long text that are judged together: few enough that one sentence does not drown


class Window(NamedTuple):
    ids: list[int]
    text: str
    is_excerpt: bool = False


class Windower:
    """A post that fits one window is read in one pass. A longer one is read as passages of whole sentences."""

    def __init__(self, tokenizer: Tokenizer, size: int) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # a typed "[SEP]" stays text
        self._tokenizer = tokenizer
        self._open, self._close = tokenizer.encode("").ids
        self._room = size - 2

    def __call__(self, texts: Sequence[str]) -> list[list[Window]]:
        return [self._windows(text, ids) for text, ids in self._tokenise(texts)]

    def first(self, texts: Sequence[str]) -> list[Window]:
        """As much of each text's start as fits one window, which is what training reads."""
        return [
            self._whole(text, ids)
            if len(ids) <= self._room
            else self._part(text, ids, self._offsets(text), 0, self._room)
            for text, ids in self._tokenise(texts)
        ]

    def _windows(self, text: str, ids: list[int]) -> list[Window]:
        if len(ids) <= self._room:
            return [self._whole(text, ids)]
        offsets = self._offsets(text)
        spans = _passages(sentence_ends(text, offsets), min(_PASSAGE, self._room))
        passages = (self._part(text, ids, offsets, start, end) for start, end in spans)
        return list({passage.text: passage for passage in passages}.values())

    def _tokenise(self, texts: Sequence[str]) -> Iterator[tuple[str, list[int]]]:
        texts = list(map(self._fold_case, texts))
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return zip(texts, (encoding.ids for encoding in encodings), strict=True)

    def _fold_case(self, text: str) -> str:
        """A tokenizer that knows case breaks a shouted word into scraps."""
        return text.lower()

    def _offsets(self, text: str) -> Offsets:
        return list(self._tokenizer.encode(text, add_special_tokens=False).offsets)

    def _whole(self, text: str, ids: list[int]) -> Window:
        return Window([self._open, *ids, self._close], text)

    def _part(self, text: str, ids: list[int], offsets: Offsets, start: int, end: int) -> Window:
        return self._whole(text[offsets[start][0] : offsets[end - 1][1]], ids[start:end])


def sentence_ends(text: str, offsets: Offsets, pattern: re.Pattern[str] = _SENTENCE_END) -> list[int]:
    """The number of tokens up to each sentence's end. The text's own end is the last."""
    inner = [count for count, (_, end) in enumerate(offsets[:-1], 1) if pattern.match(text, end)]
    return [*inner, len(offsets)]


def slide(start: int, end: int, size: int) -> list[tuple[int, int]]:
    """Spans that overlap by a third, so that no short phrase is only ever seen in halves."""
    last = max(end - size, start)
    return [(first, min(first + size, end)) for first in [*range(start, last, size * 2 // 3), last]]


def _passages(ends: list[int], size: int) -> Iterator[tuple[int, int]]:
    """As many whole sentences as fit the size. A sentence that is longer is cut."""
    start = 0
    while start < ends[-1]:
        next_sentence = bisect_right(ends, start)
        last_that_fits = bisect_right(ends, start + size) - 1
        end = ends[max(next_sentence, last_that_fits)]
        yield from slide(start, end, size)
        start = end
