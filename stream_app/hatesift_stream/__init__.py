"""Hatesift's stream: events, agents, alerts, the API, the desk and the command line.

Programs in Python call `classify`, or `predict` if they were written for Detoxify.
"""

import math
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeGuard, overload

from hatesift_models.errors import HatesiftError

if TYPE_CHECKING:
    from hatesift_models.scorer import Score, Scorer

__all__ = ["classify", "predict"]

# Detoxify's keys in its own order, each with the name that Hatesift has for it.
_DETOXIFY_KEYS = {
    "toxicity": "toxicity",
    "severe_toxicity": "severe_toxicity",
    "obscene": "profanity",
    "threat": "threat",
    "insult": "insult",
    "identity_attack": "hate",
    "sexual_explicit": "sexual_explicit",
}


@overload
def classify(text: str, *, model: str | None = None) -> "Score": ...  # type: ignore[overload-overlap]
@overload
def classify(text: Iterable[str | None], *, model: str | None = None) -> "list[Score]": ...
def classify(text: str | Iterable[str | None], *, model: str | None = None) -> "Score | list[Score]":
    """Scores a text, or many at a higher rate. The first call loads the model, by the same settings as the commands.

    A missing value, such as None or NaN, is unscored. Raises `HatesiftError` for anything else that is no text, for a
    text past the limit, and for a model that cannot be loaded.
    """
    _refuse_table(text)
    if not _is_several(text):
        checked = _checked(text)
        return _scorer(model).score([checked])[0]
    return [score for batch in _scorer(model).stream(map(_checked, text), str) for _, score in batch]


def predict(text: str | Iterable[str | None], *, model: str | None = None) -> Any:
    """What `Detoxify(...).predict` gives: a dict of lists, or of floats for a single text, also in a list.

    A pandas Series gives a DataFrame with the same index. A text that is unscored has NaN, and a key whose attribute
    the model lacks is left out. The rest is as for `classify`.
    """
    from hatesift_stream.scoring.probabilities import probabilities, probability_names

    _refuse_table(text)
    texts = list(map(_checked, text)) if _is_several(text) else [_checked(text)]
    rows = list(map(probabilities, _score_closely(texts, model)))
    known = probability_names(_scorer(model).manifest)
    columns = {key: [row.get(name, math.nan) for row in rows] for key, name in _DETOXIFY_KEYS.items() if name in known}
    pandas = sys.modules.get("pandas")  # whoever has a Series has imported it
    if pandas and isinstance(text, pandas.Series):
        return pandas.DataFrame(columns, index=text.index)
    if len(rows) == 1:
        return {key: value for key, (value,) in columns.items()}
    return columns


def _score_closely(texts: list[str], model: str | None) -> "list[Score]":
    """The caller has thresholds of its own, which the screen does not know."""
    from hatesift_models.scorer import InFull
    from hatesift_stream.scoring.probabilities import is_rough

    scores = classify(texts, model=model)
    rough = [number for number, score in enumerate(scores) if is_rough(score)]
    for batch in _scorer(model).stream(rough, lambda number: InFull(texts[number])):
        for number, score in batch:
            scores[number] = score
    return scores


@cache
def _scorer(model: str | None) -> "Scorer":
    from hatesift_stream.scoring.loading import load_scorer  # every command imports this module, even for --help
    from hatesift_stream.settings import Settings

    return load_scorer(Settings.load(model=model))


def _is_several(texts: object) -> TypeGuard[Iterable[object]]:
    return isinstance(texts, Iterable) and not isinstance(texts, str | bytes)


def _refuse_table(texts: object) -> None:
    """Going through a data frame or a mapping gives the names of its columns, not its texts."""
    if isinstance(texts, Mapping) or hasattr(type(texts), "columns"):
        kind = type(texts).__name__
        raise HatesiftError(f'Hatesift takes texts, not a whole {kind}. Give one column, as in table["text"].')


def _checked(text: object) -> str:
    from hatesift_models.scorer import MAX_TEXT_CHARACTERS

    if _is_missing(text):
        return ""
    if not isinstance(text, str):
        raise HatesiftError(f"Hatesift takes strings, not {type(text).__name__}.")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise HatesiftError(f"A text may have {MAX_TEXT_CHARACTERS:,} characters, and this one has {len(text):,}.")
    return text


def _is_missing(value: object) -> bool:
    """An empty cell, as data frames give it. pandas' own marker is known by its name, to spare the import."""
    is_nan = isinstance(value, Real) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ == "NAType"
