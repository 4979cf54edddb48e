"""Which words drove a score: those without which it falls."""

import math
import re

from hatesift_models.scorer import Score
from hatesift_stream.desk.visit import ScoreTexts

PASSAGE_WORDS = 60
LEVELS = 3
_WORD = re.compile(r"\S{1,30}")
_QUIET = 0.05  # below this score, nothing drove it
_SMALLEST_FALL = 0.2  # in log-odds, which still move when a probability is next to 1

Piece = tuple[str, int]  # a stretch of the text, and its weight from 0 to LEVELS


async def highlight(text: str, score: ScoreTexts, cause: str = "hate") -> list[Piece]:
    """`cause` is hate or an attribute. The pieces join up to the text.

    A long text is read once in passages, and only the worst is taken apart.
    """
    words = list(_WORD.finditer(text))
    if len(words) > PASSAGE_WORDS:
        step = PASSAGE_WORDS * 3 // 4  # they overlap, so that a phrase is whole in one of them
        passages = [words[start : start + PASSAGE_WORDS] for start in range(0, len(words), step)]
        scores = await score([_join(passage) for passage in passages])
        words = max(zip(passages, scores, strict=True), key=lambda pair: _chance(pair[1], cause))[0]
    whole, *without = await score([_join(words), *(_join(words[:n] + words[n + 1 :]) for n in range(len(words)))])
    if _chance(whole, cause) < _QUIET:
        return [(text, 0)]

    falls = [0 if each.reason == "language" else _log_odds(whole, cause) - _log_odds(each, cause) for each in without]
    largest, pieces, end = max(falls, default=0), list[Piece](), 0
    for word, fall in zip(words, falls, strict=True):
        if fall >= max(_SMALLEST_FALL, largest / 4):
            pieces += [(text[end : word.start()], 0), (word[0], math.ceil(LEVELS * (fall / largest)))]
            end = word.end()
    return [piece for piece in (*pieces, (text[end:], 0)) if piece[0]]


def _join(words: list[re.Match[str]]) -> str:
    return " ".join(word[0] for word in words)


def _chance(score: Score, cause: str) -> float:
    """0 where the text is unscored, or the model that serves now lacks the attribute."""
    return ((score.scores or {}) | (score.attributes or {})).get(cause, 0)


def _log_odds(score: Score, cause: str) -> float:
    chance = min(max(_chance(score, cause), 1e-6), 1 - 1e-6)
    return math.log(chance / (1 - chance))
