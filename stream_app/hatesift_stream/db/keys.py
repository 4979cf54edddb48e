"""The keys by which stored posts are found. Users have stored them, so they must be the same in every release."""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from itertools import islice

from hatesift_stream.events.hashing import stable_hash

MOST_WORDS = 300  # of one post, so that a huge text cannot swell the index
# Thai, Japanese and Chinese have no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")


def post_key(source: str, post_id: str, replaces: Sequence[str] | None = None) -> str:
    """The same for every version of a post, also on X, where an edit gets a new id."""
    return stable_hash("post", source, replaces[0] if replaces else post_id)


def author_key(source: str, author: str) -> str:
    return stable_hash("author", source, author)


def parent_key(source: str, post_id: str) -> str:
    """For a post that is kept only because another replies to it."""
    return stable_hash("parent", source, post_id)


def words_of(text: str) -> list[str]:
    """Each once, in the order of the text."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return list(dict.fromkeys(_WORD.findall(folded)))


def term_of(word: str) -> int:
    """So short that many words share it. What a deleted row leaves in the file therefore spells nothing out."""
    return zlib.crc32(word.encode(errors="replace")) & 0xFFFFFF


def terms_of(text: str | None, url: str | None) -> set[int]:
    """All that a post is listed under for the search."""
    words = islice(words_of(text or ""), MOST_WORDS)
    return {term_of(word) for word in (*words, url) if word}
