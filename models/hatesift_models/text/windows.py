"""Normalised texts to token windows that the network can take."""

from collections.abc import Sequence
from typing import NamedTuple

from tokenizers import Tokenizer


class Window(NamedTuple):
    ids: list[int]
    text: str


class Windower:
    """Cuts a long text into windows that overlap by a third, so a sentence is whole in one of them."""

    def __init__(self, tokenizer: Tokenizer, size: int) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # a typed "[SEP]" stays text
        self._tokenizer = tokenizer
        self._open, self._close = tokenizer.encode("").ids
        self._room = size - 2

    def __call__(self, texts: Sequence[str]) -> list[list[Window]]:
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [self._cut(text, encoding.ids) for text, encoding in zip(texts, encodings, strict=True)]

    def _cut(self, text: str, ids: list[int]) -> list[Window]:
        if len(ids) <= self._room:
            return [Window([self._open, *ids, self._close], text)]
        offsets = self._tokenizer.encode(text, add_special_tokens=False).offsets
        last = len(ids) - self._room
        spans = ((start, start + self._room) for start in [*range(0, last, self._room * 2 // 3), last])
        return [
            Window([self._open, *ids[start:end], self._close], text[offsets[start][0] : offsets[end - 1][1]])
            for start, end in spans
        ]
