"""Normalised texts to token windows that the network can take."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tokenizers import Tokenizer

# In tokens: the longest text that gets no excerpts, the longest sentence that is one, and the cut of a longer one.
_READ_WHOLE, _SENTENCE, _PHRASE = 48, 32, 16
_SENTENCE_END = re.compile(r"(?<=[.!?]) |(?<= http) | @ ")


class Window(NamedTuple):
    ids: list[int]
    text: str
    is_excerpt: bool = False


class Windower:
    """Cuts a long text into windows that overlap by a third.

    One sentence can drown in a window of harmless ones, so each also follows alone, as an excerpt.
    """

    def __init__(self, tokenizer: Tokenizer, size: int) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # a typed "[SEP]" stays text
        self._tokenizer = tokenizer
        self._open, self._close = tokenizer.encode("").ids
        self._room = size - 2

    def __call__(self, texts: Sequence[str]) -> list[list[Window]]:
        whole = min(_READ_WHOLE, self._room)
        return [
            [Window([self._open, *ids, self._close], text)] if len(ids) <= whole else self._cut(text, ids)
            for text, ids in self._tokenise(texts)
        ]

    def first(self, texts: Sequence[str]) -> list[Window]:
        """Each text's first window alone, which is what training reads."""
        return [
            Window([self._open, *ids, self._close], text) if len(ids) <= self._room else self._cut(text, ids)[0]
            for text, ids in self._tokenise(texts)
        ]

    def _tokenise(self, texts: Sequence[str]) -> Iterator[tuple[str, list[int]]]:
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return zip(texts, (encoding.ids for encoding in encodings), strict=True)

    def _cut(self, text: str, ids: list[int]) -> list[Window]:
        offsets = self._tokenizer.encode(text, add_special_tokens=False).offsets
        ends = [n for n, (_, end) in enumerate(offsets[:-1], 1) if _SENTENCE_END.match(text, end)]
        spans = [(span, False) for span in _slide(0, len(ids), self._room)]
        for start, end in pairwise([0, *ends, len(ids)]):
            size = _SENTENCE if end - start <= _SENTENCE else _PHRASE
            spans += [(span, True) for span in _slide(start, end, min(size, self._room))]
        windows = (
            Window(
                [self._open, *ids[start:end], self._close], text[offsets[start][0] : offsets[end - 1][1]], is_excerpt
            )
            for (start, end), is_excerpt in spans
        )
        return list({(window.text, window.is_excerpt): window for window in windows}.values())


def _slide(start: int, end: int, size: int) -> list[tuple[int, int]]:
    last = max(end - size, start)
    return [(first, min(first + size, end)) for first in [*range(start, last, size * 2 // 3), last]]
