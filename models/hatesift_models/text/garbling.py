"""Whether a text is largely made of words that a bundle has never seen, as a post in disguise is."""

import re
from collections.abc import Callable
from functools import partial

from hatesift_models.text.memo import Memo
from hatesift_models.text.respell import Rank

# Shorter words are seldom disguised, and other scripts may have no spaces between theirs.
_LONGER_WORD = re.compile(r"\b(?!http\b)[a-z]{4,}\b")


def garble_check(rank: Rank) -> Callable[[str], bool]:
    """A window's text is garbled if at least half of its longer words are unknown."""
    known_words = Memo(partial(_are_known, rank))

    def is_garbled(text: str) -> bool:
        are_known: list[bool] = []
        for piece in text.split():
            are_known += known_words[piece]
        return 0 < len(are_known) <= 2 * are_known.count(False)

    return is_garbled


def _are_known(rank: Rank, piece: str) -> tuple[bool, ...]:
    return tuple(rank(word) is not None for word in _LONGER_WORD.findall(piece))
