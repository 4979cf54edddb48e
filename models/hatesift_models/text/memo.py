"""Most of a post's words were in an earlier post, so what is done to a word is done once."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
_SIZE = 100_000
_LONGEST = 40


class Memo(dict[str, T]):
    """`memo[word]` is `compute(word)`. Unlike `lru_cache`, it keeps no long keys, so its memory is bounded."""

    def __init__(self, compute: Callable[[str], T]) -> None:
        self._compute = compute

    def __missing__(self, word: str) -> T:
        result = self._compute(word)
        if len(word) <= _LONGEST:
            if len(self) >= _SIZE:
                self.clear()
            self[word] = result
        return result
