"""The names under which a post's text and id are found without being told."""

import logging
import re
from collections.abc import Collection
from functools import lru_cache

TEXT_COLUMNS = (
    *("text", "tweet", "comment", "post", "content", "contents", "message", "body"),
    *("comment_text", "full_text", "textoriginal", "test_case"),
)
ID_COLUMNS = ("id", "comment_id", "tweet_id", "post_id", "case_id", "id_str")

_LONGEST_NAME = 64

log = logging.getLogger(__name__)


def column_name(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.replace("\ufeff", "").strip().lower())


def id_column(columns: Collection[str]) -> str | None:
    return next((name for name in ID_COLUMNS if name in columns), None)


def is_text_name(key: str) -> bool:
    return len(key) <= _LONGEST_NAME and _short_name(key) in TEXT_COLUMNS


def is_id_name(key: str) -> bool:
    return len(key) <= _LONGEST_NAME and _short_name(key) in ID_COLUMNS


def mention_title(text_name: str, names: Collection[str]) -> None:
    """A title may be the post's own, or that of the page that it answers. So it is read only on request."""
    if "title" in names:
        log.warning("The title is not read as text. To add it, give --text-column title,%s", column_name(text_name))


def listed(names: list[str], most: int = 8) -> str:
    """The first few of a file's own names, fit for a terminal."""
    shown = ["".join(filter(str.isprintable, name[:200])) for name in names[:most]]
    return ", ".join(shown) + (", …" if len(names) > most else "")


_short_name = lru_cache(4096)(column_name)
