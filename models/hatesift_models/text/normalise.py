"""One spelling for what a reader takes as one text. Training and serving both start here."""

import html
import re
import unicodedata
from collections.abc import Callable

from hatesift_models.text.disguises import INVISIBLE, STYLED, fold_look_alikes, plain_words
from hatesift_models.text.emojis import name_emoji
from hatesift_models.text.markup import strip_emphasis, strip_tags

# A bundle names the normaliser it was trained with. Changing any result below needs a new name.
NORMALISER = "social-2"

# Lower-casing İ would add a character. NFKC would turn each of the two ligatures into a whole phrase.
_PLAIN_LETTERS = STYLED | str.maketrans("İ\ufdfa\ufdfb", "I  ")
_NOT_ASCII = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")  # This is found faster than the same with a plus.
_ENTITY = re.compile(r"&#?\w{1,10};")
_MAY_BE_GARBLED = re.compile(r"[\xc2-\xf4][^\x00-\x7f]")  # how UTF-8 starts when it is read as Latin-1
_SLICE_SIZE = 300
_SLICE = re.compile(rf".{{1,{_SLICE_SIZE}}}(?=\s|\Z)|.{{{_SLICE_SIZE}}}", re.DOTALL)
_MOST_GROWTH = 100_000  # characters, so that no text becomes much more work than the longest that is allowed
_IN_A_LINK = r"[!#-;=?-{}~]"  # printable ASCII but for the quote, angle brackets and bar, which end a link
_LINK = re.compile(rf"(?:https?://|\bwww\.){_IN_A_LINK}+", re.IGNORECASE)
_BARE_LINK_ENDING = re.compile(r"\.(?:com|org|net|app|gov|edu|social|be|co|ly|io|tv|uk)/")
_BARE_LINK = re.compile(rf"(?<![\w.@-])[a-z0-9.-]+{_BARE_LINK_ENDING.pattern}{_IN_A_LINK}*")
_RETWEET = re.compile(r"\bRT @\w+:?", re.ASCII)
_MENTIONS = re.compile(r"(?<![\w@])(?:@\w+(?:@[\w.-]*\w|\.bsky\.social)? ?)+", re.ASCII)


def normalise(text: str) -> str:
    """Markup goes; links become `http`, mentions `@` and emoji their names; disguised letters are undone."""
    text = decode_entities(text)
    if not text.isascii():
        text = "".join(map(_mend_encoding, slices(text)))
        text = _NOT_ASCII.sub(lambda run: run[0].translate(_PLAIN_LETTERS), text)
    # Often curly quotes were all that lay outside ASCII.
    if not text.isascii():
        text = expand(name_emoji(text), fold_compatible)
        text = fold_look_alikes(INVISIBLE.sub("", text))
    elif not text.isprintable():
        text = INVISIBLE.sub("", text)
    text = strip_tags(text)
    # A search for one character is many times cheaper than a pattern that finds nothing.
    if "/" in text or "www." in text.lower():
        text = _LINK.sub(" http ", text)
    if "/" in text and _BARE_LINK_ENDING.search(text):
        text = _BARE_LINK.sub(" http ", text)
    if "@" in text:
        text = _MENTIONS.sub("@ ", drop_retweet_marks(text))
    return plain_words(strip_emphasis(text))


def decode_entities(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def drop_retweet_marks(text: str) -> str:
    return _RETWEET.sub(" ", text) if "RT @" in text else text


def slices(text: str) -> list[str]:
    """Short pieces, for libraries that take quadratic time on chains of accents or joiners."""
    return _SLICE.findall(text) if len(text) > _SLICE_SIZE else [text]


def expand(text: str, spell_out: Callable[[str], str]) -> str:
    """Slice by slice. Once the text has grown past the limit, its words are still read, but nothing more grows."""
    parts = []
    growth = 0
    for part in slices(text):
        spelled = spell_out(part) if growth <= _MOST_GROWTH else "".join(map(_fold_in_place, part))
        growth += len(spelled) - len(part)
        parts.append(spelled)
    return "".join(parts)


def fold_compatible(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _fold_in_place(character: str) -> str:
    folded = fold_compatible(character)
    return folded if len(folded) == 1 else " "


def _mend_encoding(text: str) -> str:
    if not _MAY_BE_GARBLED.search(text):
        return text
    import ftfy  # Few texts need it, and a command starts sooner without it.

    return ftfy.fix_encoding(text)
