"""Hatesift's stream: events, agents, alerts, the API, the desk and the command line. For Python, `classify`."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, overload

if TYPE_CHECKING:
    from hatesift_models.scorer import Score, Scorer

__all__ = ["classify"]


@overload
def classify(text: str, *, model: str | None = None) -> "Score": ...  # type: ignore[overload-overlap]
@overload
def classify(text: Iterable[str], *, model: str | None = None) -> "list[Score]": ...
def classify(text: str | Iterable[str], *, model: str | None = None) -> "Score | list[Score]":
    """Scores a text, or many at a higher rate. The first call loads the model, by the same settings as the commands.

    Raises `HatesiftError` for a text past the limit, and for a model that cannot be loaded.
    """
    if isinstance(text, str):
        return _scorer(model).score([_checked(text)])[0]
    return [score for batch in _scorer(model).stream(map(_checked, text), str) for _, score in batch]


@cache
def _scorer(model: str | None) -> "Scorer":
    from hatesift_stream.scoring.loading import load_scorer  # every command imports this module, even for --help
    from hatesift_stream.settings import Settings

    return load_scorer(Settings.load(model=model))


def _checked(text: object) -> str:
    from hatesift_models.errors import HatesiftError
    from hatesift_models.scorer import MAX_TEXT_CHARACTERS

    if not isinstance(text, str):
        raise TypeError(f"classify takes strings, not {type(text).__name__}")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise HatesiftError(f"A text may have {MAX_TEXT_CHARACTERS:,} characters, and this one has {len(text):,}.")
    return text
