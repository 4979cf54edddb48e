"""How bundles of format 1 read a text. Their weights were tuned on exactly this, so none of it may change."""

import re
from itertools import pairwise

from hatesift_models.text.disguises import INVISIBLE, STYLED, fold_look_alikes, plain_words
from hatesift_models.text.emojis import replace_emoji
from hatesift_models.text.memo import Memo
from hatesift_models.text.normalise import decode_entities, drop_retweet_marks, expand, fold_compatible
from hatesift_models.text.windows import Window, Windower, sentence_ends, slide

NORMALISER = "social-1"

_REPEATED_SYMBOL = re.compile(r"([^\w\x00-\x7f][\ufe0f\U0001f3fb-\U0001f3ff]?)(?: ?\1)+")
_LINK = re.compile(r"(?:https?://|\bwww\.)[!-~]+", re.IGNORECASE)
_MENTIONS = re.compile(r"(?<![\w@])(?:@\w+(?:@[\w.-]*\w)? ?)+", re.ASCII)
_MAY_BE_EMOJI = re.compile(r"[#*0-9]?[^\x00-\x7f]+")  # a keycap starts with its plain character
_EMOJI_NAMED = Memo(lambda run: replace_emoji(run, _emoji_name))

_READ_WHOLE = 48  # A text of up to this many tokens gets no excerpts.
_SENTENCE = 32  # A sentence of up to this many tokens is one excerpt.
_PHRASE = 16  # A longer sentence is cut into excerpts of this many.
_SENTENCE_END = re.compile(r"(?<=[.!?]) |(?<= http) | @ ")


def normalise(text: str) -> str:
    text = decode_entities(text)
    if not text.isascii():
        text = _REPEATED_SYMBOL.sub(r"\1", text.translate(STYLED))
        text = expand(text, _spell_out)
    text = fold_look_alikes(INVISIBLE.sub("", text))
    text = _LINK.sub(" http ", text)
    return plain_words(_MENTIONS.sub("@ ", drop_retweet_marks(text)))


def _spell_out(text: str) -> str:
    return fold_compatible(_MAY_BE_EMOJI.sub(lambda run: _EMOJI_NAMED[run[0]], text))


def _emoji_name(_: str, data: dict[str, str]) -> str:
    return f" {data.get('en', '').strip(':').replace('_', ' ')} "


class ExcerptWindower(Windower):
    """Cuts a long text into overlapping windows, and adds each of its sentences alone, as an excerpt."""

    def _windows(self, text: str, ids: list[int]) -> list[Window]:
        if len(ids) <= min(_READ_WHOLE, self._room):
            return [self._whole(text, ids)]
        tokens = self._encode(text)
        windows = [self._part(text, tokens, *span) for span in slide(0, len(tokens.ids), self._room)]
        for start, end in pairwise([0, *sentence_ends(text, tokens.offsets, _SENTENCE_END)]):
            size = _SENTENCE if end - start <= _SENTENCE else _PHRASE
            for span in slide(start, end, min(size, self._room)):
                windows.append(self._part(text, tokens, *span)._replace(is_excerpt=True))
        return list({(window.text, window.is_excerpt): window for window in windows}.values())

    def _fold_case(self, text: str) -> str:
        return text
