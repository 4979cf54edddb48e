"""Finding listed words and phrases in a post. The cost hardly depends on how many are listed."""

import re
import string
from collections.abc import Iterable, Mapping

from ahocorasick_rs import AhoCorasick, BytesAhoCorasick

from hatesift_models.text.normalise import normalise

ANY_ENDING = "*"

# Punctuation and symbols part words as a space does. Those of ASCII go through a table, which is the fastest way.
_ASCII_MARKS = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))
_OTHER_MARKS = re.compile(
    r"[\xa1-\xbf\xd7\xf7\u060c\u061b\u061f\u0964\u2010-\u2bff\u2e00-\u2e7f\u3000-\u3004\u3008-\u3020]"
)
# Thai, Japanese and Chinese have no spaces, so each of their characters counts as a word.
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+")
_WORD = re.compile(rb"(?=( [^ ]+ ?))")  # with the spaces that it shares with its neighbours

# The normaliser reads "cheeeap" as "cheeap" and "fo11ow" as "foiiow". A post with such a word gets a second reading.
_LETTERS = string.ascii_lowercase.replace("w", "") + "абвгдежзийклмнопрстуфхцчшщыэюяё"
_AMBIGUOUS = AhoCorasick(
    [letter * 3 for letter in _LETTERS] + [f"{vowel}1" for vowel in "aeiouy"] + [f"1{vowel}" for vowel in "aeiouy"]
)
_STRETCHED = re.compile(r"([^\W\d_w])\1{2,}", re.IGNORECASE)


def readings(text: str) -> list[str]:
    """The normalised text, and a second one where a disguise can be undone in two ways."""
    plain = normalise(text)
    if plain == text or not _AMBIGUOUS.find_matches_as_indexes(text.lower()):
        return [plain]
    return [plain, normalise(_STRETCHED.sub(r"\1", text).replace("1", "l"))]


def parted(plain: str) -> bytes:
    """The words of a normalised text in lower case, with nothing but spaces around them."""
    plain = f" {plain.casefold()} "
    if not plain.isascii():
        plain = _OTHER_MARKS.sub(" ", plain)
        plain = _UNSPACED_SCRIPT.sub(lambda run: f" {' '.join(run[0])} ", plain)
    return plain.encode().translate(_ASCII_MARKS)


def spaced(words: bytes) -> bytes:
    """A parted text with exactly one space on either side of each word, so that a phrase can be found in it."""
    return b" %b " % b" ".join(words.split())


def pattern_of(word: str) -> bytes:
    """What to look for in a spaced text. Raises `ValueError` for a word that could never match as it was meant."""
    plain = normalise(word.removesuffix(ANY_ENDING))
    pieces = plain.split()
    if "@" in pieces or ("http" in pieces and "http" not in word.split()):
        raise ValueError("links and mentions are taken out of a post before its words are compared")
    pattern = spaced(parted(plain))
    if pattern.isspace():
        raise ValueError("it has no letter or digit")
    return pattern.rstrip() if word.endswith(ANY_ENDING) else pattern


class WordLists:
    """Many lists in one automaton. A set of lists is a whole number, in which bit n stands for list n."""

    def __init__(self, lists: Mapping[int, Iterable[str]]) -> None:
        lists_of: dict[bytes, int] = {}
        for number, words in lists.items():
            for pattern in map(pattern_of, words):
                lists_of[pattern] = lists_of.get(pattern, 0) | 1 << number
        self._lists_of = list(lists_of.values())
        self._automaton = BytesAhoCorasick(list(lists_of))
        self._longest_words = BytesAhoCorasick({max(_WORD.findall(pattern), key=len) for pattern in lists_of})

    def may_find(self, words: bytes) -> bool:
        """Whether a parted text has the longest word of any phrase. Most have none, and need not be spaced."""
        return bool(self._longest_words.find_matches_as_indexes(words))

    def find(self, text: bytes, among: int) -> list[tuple[int, int, int]]:
        """Each match in a spaced text of a word from the lists `among`: its lists, its start and its end."""
        found = []
        for pattern, start, end in self._automaton.find_matches_as_indexes(text, overlapping=True):
            lists = self._lists_of[pattern] & among
            if lists:
                found.append((lists, start, end))
        return found
