"""Which language a text is in, and whether that is clearly one that a bundle does not know. In doubt it is scored."""

import re
from collections.abc import Collection, Sequence
from functools import cache

import pycld2
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from hatesift_models.text.emojis import NAMED
from hatesift_models.text.normalise import normalise

# How likely the known languages together may be, by the second identifier, for a text to count as foreign. Short slang
# is unlike any language, so the bar is higher where the two identifiers do not name the same one.
_RULED_OUT_BY_BOTH = 0.01
_RULED_OUT = 0.001
_PLAUSIBLE = 0.1  # a clause is in a known language when they are more likely than this
_SAMPLE_CHARACTERS = 1000
_MIN_CLAUSE_WORDS = 2
_CLAUSE_END = re.compile(r"[.,!?;:。\n]+")
_NOT_LANGUAGE = re.compile(rf"{NAMED.pattern}|\bhttp\b|[^\w\s.,!?;:'-]")  # CLD2 refuses some of these characters
# Two of these in a sentence are English, whatever surrounds them. Words that are also common in
# other languages (a, in, is, was, will, die, to, me) are left out.
_ENGLISH = frozenset(
    "the and you your they them their that this these those with are were have not don't should would all of it "
    "it's she his out from what who just like people hate kill fuck fucking fuckin ass shit i'm ain't my got".split()
)
# CLD2's names for English in dialect spelling, and its outdated code for Hebrew.
_READ_AS = {"sco": "en", "ia": "en", "iw": "he"}


def is_foreign(text: str, known: Collection[str], typed: str = "") -> bool:
    """One clause in a known language is enough to have the whole text scored.

    `text` is normalised, which joins lines; `typed` is the text with its line breaks.
    """
    if "en" in known and _is_plainly_english(text):
        return False
    languages = _guesses(text)
    if not languages or not set(languages).isdisjoint(known):
        return False
    likeliest, chance = _second_opinion(text, known)
    if chance >= (_RULED_OUT_BY_BOTH if likeliest in languages else _RULED_OUT):
        return False
    lines = "\n".join(map(normalise, typed.splitlines())) if "\n" in typed else text
    clauses = (clause for clause in _CLAUSE_END.split(lines) if len(clause.split()) >= _MIN_CLAUSE_WORDS)
    return not any(_is_in(clause, known) for clause in clauses)


def language_among(text: str, known: Sequence[str]) -> str:
    """The known language that a normalised text is most like. One with no words gets the first."""
    guesses = _guesses(text) if len(known) > 1 else []
    if guesses and set(guesses).isdisjoint(known):
        guesses = [language for language, _ in _ranked(text)]
    return next((language for language in guesses if language in known), known[0])


def likely_languages(text: str) -> list[str]:
    """The likeliest first."""
    return _guesses(normalise(text))


def _is_in(clause: str, known: Collection[str]) -> bool:
    return not set(_guesses(clause)).isdisjoint(known) and _second_opinion(clause, known)[1] > _PLAUSIBLE


def _is_plainly_english(text: str) -> bool:
    words = NAMED.sub(" ", text) if "[" in text else text
    return len(_ENGLISH.intersection(words.lower().split())) >= 2


def _guesses(text: str) -> list[str]:
    """By CLD2, which takes microseconds, and errs on one short text in twenty."""
    _, _, found = pycld2.detect(_NOT_LANGUAGE.sub(" ", text), isPlainText=True, bestEffort=True)
    return [_READ_AS.get(code, code.partition("-")[0]) for _, code, share, _ in found if share and code != "un"]


def _second_opinion(text: str, known: Collection[str]) -> tuple[str, float]:
    """The likeliest language, and the chance of any known one. It is slower, but sound on a few words."""
    ranked = _ranked(text)
    return ranked[0][0], sum(chance for language, chance in ranked if language in known)


def _ranked(text: str) -> list[tuple[str, float]]:
    return list(_identifier().rank(_NOT_LANGUAGE.sub(" ", text[:_SAMPLE_CHARACTERS]).lower()))


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
