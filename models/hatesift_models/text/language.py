"""Which language a text is in, and whether that is clearly one that a bundle does not know. In doubt it is scored."""

import re
import threading
from collections.abc import Collection, Sequence
from copy import copy
from functools import cache, lru_cache
from typing import NamedTuple

import pycld2
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from hatesift_models.text.emojis import NAMED
from hatesift_models.text.normalise import normalise

# How likely the known languages together may be, by the second identifier, for a text to count as foreign. Short slang
# is unlike any language, so the bar is higher where the two identifiers do not name the same one.
_RULED_OUT_BY_BOTH = 0.01
_RULED_OUT = 0.001
_PLAUSIBLE = 0.1  # a clause is in a known language when they are more likely than this
_CONVINCING = 0.5  # how sure the second identifier must be of one known language among the others
_FIRM_SCORE = 800  # CLD2 gives English prose about 1,000 to 1,500.
_KEPT_IDENTIFIERS = 4
_SAMPLE_CHARACTERS = 1000
_MIN_CLAUSE_WORDS = 2
_CLAUSE_END = re.compile(r"[.,!?;:。\n]+")
_LINK = re.compile(r"\bhttp\b")
_SYMBOL = re.compile(r"[^a-zA-Z \w\s.,!?;:'-]")  # CLD2 refuses some of these. Naming the plain letters is faster.
_ENGLISH_CLAUSE = 2  # words from the list below
_CHARACTERS_PER_ENGLISH_WORD = 50
# Two of these in a sentence are English, whatever surrounds them. Words that are also common in
# other languages (a, in, is, was, will, die, to, me) are left out.
_ENGLISH = frozenset(
    "the and you your they them their that this these those with are were have not don't should would all of it "
    "it's she his out from what who just like people hate kill fuck fucking fuckin ass shit i'm ain't my got".split()
)
_OFTEN_ENGLISH = _ENGLISH | set("is to for on at be by we but can get has how new now one our when why".split())
# CLD2's names for English in dialect spelling, and its outdated code for Hebrew.
_READ_AS = {"sco": "en", "ia": "en", "iw": "he"}
_loading = threading.Lock()


class _Guess(NamedTuple):
    """By CLD2, which takes microseconds, and errs on one short text in twenty."""

    languages: list[str]  # the likeliest first
    is_firm: bool


def language_of(text: str, known: Sequence[str], typed: str = "") -> str | None:
    """None for a text that `is_foreign`, and else its `language_among` the known ones, for the cost of one of them."""
    if "en" in known and _is_mostly_english(text):
        return "en"
    guess = _guess(text)
    return None if _is_foreign(text, guess, known, typed) else _likeliest(text, guess, known)


def is_foreign(text: str, known: Collection[str], typed: str = "") -> bool:
    """One clause in a known language is enough to have the whole text scored.

    `text` is normalised, which joins lines; `typed` is the text with its line breaks.
    """
    return _is_foreign(text, _guess(text), known, typed)


def language_among(text: str, known: Sequence[str]) -> str:
    """The known language that a normalised text is most like. One with no words gets the first."""
    if "en" in known and _is_mostly_english(text):
        return "en"
    return _likeliest(text, _guess(text), known)


def likely_languages(text: str) -> list[str]:
    """The likeliest first."""
    return _guess(normalise(text)).languages


def _is_foreign(text: str, guess: _Guess, known: Collection[str], typed: str) -> bool:
    if not guess.languages or not set(guess.languages).isdisjoint(known):
        return False
    if "en" in known and len(_ENGLISH.intersection(_words(text))) >= _ENGLISH_CLAUSE:
        return False
    likeliest, chance = _second_opinion(text, known)
    if chance >= (_RULED_OUT_BY_BOTH if likeliest in guess.languages else _RULED_OUT):
        return False
    lines = "\n".join(map(normalise, typed.splitlines())) if "\n" in typed else text
    clauses = (clause for clause in _CLAUSE_END.split(lines) if len(clause.split()) >= _MIN_CLAUSE_WORDS)
    return not any(_is_in(clause, known) for clause in clauses)


def _is_in(clause: str, known: Collection[str]) -> bool:
    return not set(_guess(clause).languages).isdisjoint(known) and _second_opinion(clause, known)[1] > _PLAUSIBLE


def _likeliest(text: str, guess: _Guess, known: Sequence[str]) -> str:
    if len(known) == 1 or not guess.languages:
        return known[0]
    guessed = next((language for language in guess.languages if language in known), None)
    # CLD2 leans towards English when it knows few of a text's words, above all in Italian and Spanish.
    is_doubtful = guessed == "en" and not guess.is_firm and _OFTEN_ENGLISH.isdisjoint(_words(text))
    if guessed and not is_doubtful:
        return guessed
    language, chance = _identifier_among(tuple(known)).classify(_sample(text))
    return language if chance > _CONVINCING and language in known else guessed or known[0]


def _is_mostly_english(text: str) -> bool:
    """Most of an English feed is settled here. A long text needs more words, so that a quote does not decide."""
    count = len(_ENGLISH.intersection(_words(text)))
    return count >= _ENGLISH_CLAUSE and count * _CHARACTERS_PER_ENGLISH_WORD >= len(text)


def _words(text: str) -> list[str]:
    return _without_emoji(text).lower().split()


def _without_emoji(text: str) -> str:
    return NAMED.sub(" ", text) if "[" in text else text


def _prose(text: str) -> str:
    """What is left without emoji, links and symbols, which are in no language."""
    text = _without_emoji(text)
    if "http" in text:
        text = _LINK.sub(" ", text)
    return _SYMBOL.sub(" ", text)


def _guess(text: str) -> _Guess:
    _, _, found = pycld2.detect(_prose(text), isPlainText=True, bestEffort=True)
    codes = [code for _, code, share, _ in found if share and code != "un"]
    _, _, _, best_score = found[0]
    return _Guess([_READ_AS.get(code, code.partition("-")[0]) for code in codes], best_score >= _FIRM_SCORE)


def _second_opinion(text: str, known: Collection[str]) -> tuple[str, float]:
    """The likeliest language, and the chance of any known one. It is slower, but sound on a few words."""
    ranked = _identifier().rank(_sample(text))
    return ranked[0][0], sum(chance for language, chance in ranked if language in known)


def _sample(text: str) -> str:
    return _prose(text[:_SAMPLE_CHARACTERS]).lower()


def _identifier() -> LanguageIdentifier:
    """Two batches may need it at once, and a second copy would keep 80 MB from the system for good."""
    with _loading:
        return _load_identifier()


@cache
def _load_identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@lru_cache(_KEPT_IDENTIFIERS)
def _identifier_among(known: tuple[str, ...]) -> LanguageIdentifier:
    """It weighs these languages alone, which is several times faster."""
    identifier = copy(_identifier())
    identifier.set_languages([language for language in known if language in identifier.labels] or None)
    return identifier
