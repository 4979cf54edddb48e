"""The columns in which a labelled file rates a post, as Hatesift, Perspective, Jigsaw and Detoxify name them."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from hatesift_models.errors import HatesiftError
from hatesift_models.labels import ATTRIBUTES

IDENTITY_ATTACK = "identity_attack"  # This is no attribute. It stands in for the label of hate.
RATING_COLUMNS = {name: name for name in (*ATTRIBUTES, IDENTITY_ATTACK)} | {
    "toxic": "toxicity",
    "severe_toxic": "severe_toxicity",
    "obscene": "profanity",
    "sexually_explicit": "sexual_explicit",
    "identity_hate": IDENTITY_ATTACK,
}

_YES = ("yes", "y", "true")
_NO = ("no", "n", "false")
_UNKNOWN = ("", "na", "n/a", "#n/a", "nan", "null")  # How R, spreadsheets, pandas and SQL write a gap.


def read_ratings(fields: Mapping[str, Any]) -> dict[str, float]:
    """What one row says, from 0 to 1. The fields' names are in lower_snake_case."""
    ratings: dict[str, float] = {}
    for column, name in RATING_COLUMNS.items():
        rating = _rating(column, fields.get(column))
        if rating is None:
            continue
        if ratings.get(name, rating) != rating:
            raise HatesiftError(f"{column} and another column both rate {name}, and differ. Rename one of them.")
        ratings[name] = rating
    return ratings


def _rating(column: str, value: object) -> float | None:
    text = "" if value is None else unicodedata.normalize("NFKC", str(value)).strip().lower()
    if text in _UNKNOWN:
        return None
    if text in _YES or text in _NO:
        return float(text in _YES)
    number = _number(text)
    if number is None or not 0 <= number <= 1:
        raise HatesiftError(
            f"{column} must be a number from 0 to 1, yes, no, true, false or empty, not {str(value)[:30]!r}."
        )
    return number


def _number(text: str) -> float | None:
    """No rating reaches a thousand, so a comma can only be a decimal one."""
    try:
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        return None
    return number / 100 if text.endswith("%") else number
