"""Ways of writing a word that a reader sees through and a tokenizer does not."""

import re

from hatesift_models.text.memo import Memo

_ALPHABET = "abcdefghijklmnopqrstuvwxyz"
# Small capitals and filled letters, which NFKC leaves alone.
STYLED = (
    str.maketrans("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡʏᴢɑɡ", _ALPHABET.replace("x", "") + "ag")
    | {first + n: ord(letter) for first in (0x1F150, 0x1F170) for n, letter in enumerate(_ALPHABET)}
    | str.maketrans("‘’“”\u2800\u3164\uffa0", "''\"\"   ")
)
_CYRILLIC = str.maketrans("авеіјкмнорстухѕԁһԛԝпгАВЕІЈКМНОРСТУХЅ", "abeijkmhopctyxsdhqwnrABEIJKMHOPCTYXS")
_GREEK = str.maketrans("αεικνορτυχωΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", "aeikvoptuxwABEZHIKMNOPTYX")
_LOOK_ALIKES = _CYRILLIC | _GREEK
LEET = str.maketrans("013457@$", "oieastas")
_ONE_LETTER_WORDS = frozenset("abciknoruy")  # "u r a" is three words

INVISIBLE = re.compile(
    r"[\x00-\x08\x0e-\x1b\x7f-\x9f\xad\u0300-\u036f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    r"\u1ab0-\u1aff\u1dc0-\u1dff\u200b-\u200f\u202a-\u202e\u2060-\u206f\u20d0-\u20ff"
    r"\ud800-\udfff\ufe00-\ufe0f\ufe20-\ufe2f\ufeff\ufff9-\ufffd\U000e0000-\U000e01ef]"
)
_GREEK_OR_CYRILLIC = re.compile(r"[\u0370-\u052f]")
_WORD = re.compile(r"[\w@$]+")
_HASHTAG = re.compile(r"#(\w+)")
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_TAG_AS_WORDS = Memo(lambda tag: " " + _WORD_BREAK.sub(" ", tag))
_LEET_INSIDE = re.compile(r"[013457@$](?<=[A-Za-z].)[013457@$]{0,2}[A-Za-z]")
_LONE_LETTER = re.compile(r"[ .*_-][A-Za-z][ .*_-][A-Za-z](?![A-Za-z])")
_SPELLED_OUT = re.compile(r"(?<![\w'])[A-Za-z]([ .*_-])(?:[A-Za-z]\1)+[A-Za-z](?![\w'])")
_STRETCHED = re.compile(r"([^\d\s])\1\1+")
_UNSTRETCHED = Memo(lambda word: _STRETCHED.sub(lambda letters: letters[0][:2], word))


def fold_look_alikes(text: str) -> str:
    """Real Greek and Cyrillic words stay: only words that pass for Latin ones are folded."""
    if not _GREEK_OR_CYRILLIC.search(text):
        return text
    mostly_latin = 2 * len(_GREEK_OR_CYRILLIC.findall(text)) < sum(map(str.isalpha, text))

    def fold(match: re.Match[str]) -> str:
        word = match[0]
        folded = word.translate(_LOOK_ALIKES)
        return folded if folded.isascii() and (mostly_latin or any(map(str.isascii, word))) else word

    return _WORD.sub(fold, text)


def plain_words(text: str) -> str:
    """Splits hashtags, undoes leetspeak, spaced-out and stretched letters, and leaves one space between words."""
    # A cheap search comes before each costly replacement, since most posts need none.
    if "#" in text:
        text = _HASHTAG.sub(lambda tag: _TAG_AS_WORDS[tag[1]], text)
    if _LEET_INSIDE.search(text):
        text = _WORD.sub(_undo_leet, text)
    if _LONE_LETTER.search(text):
        text = _SPELLED_OUT.sub(_join_letters, text)
    return " ".join(map(_UNSTRETCHED.__getitem__, text.split()))


def _undo_leet(word: re.Match[str]) -> str:
    return word[0].translate(LEET) if _LEET_INSIDE.search(word[0]) else word[0]


def _join_letters(run: re.Match[str]) -> str:
    letters = run[0][::2]
    return run[0] if len(letters) == 3 and _ONE_LETTER_WORDS.issuperset(letters.lower()) else letters
