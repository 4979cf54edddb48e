"""Which words drove a score: those without which it falls."""

import math
import re

from hatesift_models.scorer import Score
from hatesift_stream.desk.visit import ScoreTexts

PASSAGE_WORDS = 60
_WORD = re.compile(r"\S{1,30}")
_SENTENCE_END = (".", "!", "?", "。")
# A level needs both: a text that scores so high, and a fall so deep. So a mark means the same in every text.
# The fall is in log-odds, which still move when a probability is next to 1.
_LEVELS = ((0.3, 0.3), (0.5, 0.8), (0.7, 1.6))

Piece = tuple[str, int]  # a stretch of the text, and its level from 0 to 3
_Words = list[re.Match[str]]


async def highlight(text: str, score: ScoreTexts, cause: str = "hate") -> list[Piece]:
    """`cause` is hate or an attribute. The pieces join up to the text.

    A long text is read once in passages, and only the worst is taken apart.
    """
    words = list(_WORD.finditer(text))
    if len(words) > PASSAGE_WORDS:
        step = PASSAGE_WORDS * 3 // 4  # they overlap, so that a phrase is whole in one of them
        words = await _worst(
            [words[start : start + PASSAGE_WORDS] for start in range(0, len(words), step)], score, cause
        )
    levels = await _levels(words, score, cause)
    sentences = _sentences(words)
    if not any(levels.values()) and len(sentences) > 1:  # each may keep the score up without the others
        levels = await _levels(await _worst(sentences, score, cause), score, cause)

    pieces: list[Piece] = []
    end = 0
    for word in words:
        level = levels.get(_spelling(word))
        if level:
            pieces += [(text[end : word.start()], 0), (word[0], level)]
            end = word.end()
    pieces.append((text[end:], 0))
    return [piece for piece in pieces if piece[0]]


async def _levels(words: _Words, score: ScoreTexts, cause: str) -> dict[str, int]:
    """All uses of a word are left out together, since a repeat would keep the score up."""
    spellings = list(dict.fromkeys(map(_spelling, words)))
    shortened = [_join([word for word in words if _spelling(word) != spelling]) for spelling in spellings]
    whole, *without = await score([_join(words), *shortened])
    levels = {}
    for spelling, rest in zip(spellings, without, strict=True):
        fall = 0 if rest.reason == "language" else _log_odds(whole, cause) - _log_odds(rest, cause)
        levels[spelling] = sum(_chance(whole, cause) >= chance and fall >= least for chance, least in _LEVELS)
    return levels


async def _worst(passages: list[_Words], score: ScoreTexts, cause: str) -> _Words:
    chances = [_chance(each, cause) for each in await score([_join(passage) for passage in passages])]
    return passages[chances.index(max(chances))]


def _sentences(words: _Words) -> list[_Words]:
    sentences: list[_Words] = [[]]
    for word in words:
        sentences[-1].append(word)
        if word[0].endswith(_SENTENCE_END):
            sentences.append([])
    return [sentence for sentence in sentences if sentence]


def _spelling(word: re.Match[str]) -> str:
    return word[0].casefold().strip(".,;:!?\"'()")


def _join(words: _Words) -> str:
    return " ".join(word[0] for word in words)


def _chance(score: Score, cause: str) -> float:
    """0 where the text is unscored, or the model that serves now lacks the attribute."""
    every_score = (score.scores or {}) | (score.attributes or {})
    return every_score.get(cause, 0)


def _log_odds(score: Score, cause: str) -> float:
    chance = min(max(_chance(score, cause), 1e-6), 1 - 1e-6)
    return math.log(chance / (1 - chance))
