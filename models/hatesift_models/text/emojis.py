"""Emoji as their English names, which the encoder knows far better than the pictures."""

import re
from collections import Counter
from collections.abc import Callable

from hatesift_models.text.memo import Memo

# Brackets tell the model that `[ woman with headscarf ]` was a picture, and not the author's words.
NAMED = re.compile(r"\[ [^\[\]]* \]")

_MOST_REPEATS = 2  # of one emoji in a post, which bounds how far naming can grow a text
_PART_OF_EMOJI = re.compile(r"[\xa9\xae\u200d-\u3299\ufe0f\U0001f000-\U000e007f]")
_MAY_BE_EMOJI = re.compile(rf"[#*0-9]?{_PART_OF_EMOJI.pattern}{{1,100}}")  # A keycap starts with its plain character.
_SKIN_TONE = re.compile(r"[\U0001f3fb-\U0001f3ff]")
_FILLER_WORDS = re.compile(r"\bface with |^face | face$")
_BETWEEN_NAMES = re.compile(r" \]\s+\[ ")
_REGIONAL_INDICATORS = range(0x1F1E6, 0x1F200)
_EDGE = "\x00"  # around a name, until its repeats are counted


def name_emoji(text: str) -> str:
    """Skin tones are dropped, so that none can move a score."""
    if not _PART_OF_EMOJI.search(text):
        return text
    text = _SKIN_TONE.sub("", text.replace(_EDGE, ""))
    pieces = _MAY_BE_EMOJI.sub(lambda run: _MARKED[run[0]], text).split(_EDGE)
    seen = Counter[str]()
    for place in range(1, len(pieces), 2):
        name = pieces[place]
        seen[name] += 1
        is_repeat = seen[name] > _MOST_REPEATS or (seen[name] > 1 and not pieces[place - 1].strip())
        pieces[place] = " " if is_repeat else f" [ {name} ] "
    return _BETWEEN_NAMES.sub(" , ", "".join(pieces))


def replace_emoji(run: str, name: Callable[[str, dict[str, str]], str]) -> str:
    import emoji  # A command starts sooner without its tables.

    return emoji.replace_emoji(run, name)


def _marked_name(symbol: str, data: dict[str, str]) -> str:
    name = data.get("en", "").strip(":").replace("_", " ")
    if ord(symbol[0]) in _REGIONAL_INDICATORS:
        name = f"flag of {name}"
    return f"{_EDGE}{_FILLER_WORDS.sub('', name)}{_EDGE}" if name else " "


# The library takes quadratic time on chains of joiners, which is why runs are short.
_MARKED = Memo(lambda run: replace_emoji(run, _marked_name))
