"""Whether a text is clearly in a language that a bundle does not know. In doubt it is scored."""

import re
from collections.abc import Collection

import pycld2

from hatesift_models.text.normalise import normalise

_MIN_LETTER_BYTES = 40
_MIN_CLAUSE_WORDS = 2
_CLAUSE_END = re.compile(r"[.,!?;:。\n]+")
_REFUSED_BY_CLD2 = re.compile(r"[^\w\s.,!?;:'-]")
# Two of these in a sentence are English, whatever surrounds them. Words that are also common in
# other languages (a, in, is, was, will, die, to, me) are left out.
_ENGLISH = frozenset(
    "the and you your they them their that this these those with are were have not don't should would all of it "
    "it's she his out from what who just like people hate kill fuck fucking fuckin ass shit i'm ain't my got".split()
)
# The identifier's names for English in dialect spelling.
_READ_AS = {"sco": "en", "ia": "en"}


def is_foreign(text: str, known: Collection[str], typed: str = "") -> bool:
    """One clause in a known language is enough to have the whole text scored.

    `text` is normalised, which joins lines; `typed` is the text with its line breaks.
    """
    if len(text.encode()) < _MIN_LETTER_BYTES:
        return False
    if "en" in known and len(_ENGLISH.intersection(text.lower().split())) >= 2:
        return False
    languages = _languages(text)
    if not languages or not set(languages).isdisjoint(known):
        return False
    lines = "\n".join(map(normalise, typed.splitlines())) if "\n" in typed else text
    clauses = (clause for clause in _CLAUSE_END.split(lines) if len(clause.split()) >= _MIN_CLAUSE_WORDS)
    return all(set(_languages(clause, guess=True)).isdisjoint(known) for clause in clauses)


def likely_languages(text: str) -> list[str]:
    """The likeliest first."""
    return _languages(normalise(text), guess=True)


def _languages(text: str, guess: bool = False) -> list[str]:
    reliable, size, found = pycld2.detect(_REFUSED_BY_CLD2.sub(" ", text), isPlainText=True, bestEffort=guess)
    if not guess and not (reliable and size >= _MIN_LETTER_BYTES):
        return []
    return [_READ_AS.get(code, code.partition("-")[0]) for _, code, share, _ in found if share and code != "un"]
