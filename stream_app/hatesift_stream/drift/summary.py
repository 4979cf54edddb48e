"""Posts as tables of counts and sums. Tables add up, so any number of workers can fill one window.

A table's first cell is its number of posts. Its name is a signal's, with what its figures depend on after
a colon: tables from before and after a model swap are then never compared.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from hatesift_models.arrays import Array
from hatesift_models.scorer import Score
from hatesift_models.sketch import NO_ASPECT

Summary = dict[str, Array]
WORD_CELLS = 16_384  # words are counted by their hash, so a summary holds no text
_WORD = re.compile(r"https?://\S+|[@&]\w+|([^\W\d_]{3,30})")
_SCORE_EDGES = (0.02, 0.05, 0.15, 0.3, 0.5, 0.8)
_SPREAD_EDGES = (0.02, 0.05, 0.15, 0.3)


def words(text: str) -> set[str]:
    """Without links, mentions and entities."""
    return set(_WORD.findall(text.lower())) - {""}


def word_cell(word: str) -> int:
    return zlib.crc32(word.encode()) % WORD_CELLS


def summarise(texts: Sequence[str], scores: Sequence[Score]) -> Summary:
    cells = [word_cell(word) for text in texts for word in words(text)]
    tables = {
        "unscored": _counts([score.scores is None for score in scores], 2, len(scores)),
        "words": _counts(cells, WORD_CELLS, len(texts)),
    }
    by_model = defaultdict(list)
    for score in scores:
        if score.scores:
            by_model[score.manifest.version].append(score)
    return merge([tables, *map(_model_tables, by_model.values())])


def merge(summaries: Iterable[Summary]) -> Summary:
    merged: Summary = {}
    for summary in summaries:
        for name, table in summary.items():
            merged[name] = merged[name] + table if name in merged else table
    return merged


def attribute_table(model: str, attribute: str) -> str:
    return f"attributes:{model}:{attribute}"


def signal_of(table_name: str) -> str:
    return table_name.partition(":")[0]


def size(table: Array) -> int:
    return int(table.flat[0])


def _model_tables(scores: list[Score]) -> Summary:
    manifest = scores[0].manifest
    # With a leading 1, the products of the points hold their count, their sums and their sums of squares.
    points = np.array([[1, *(score.sketch or ())] for score in scores], np.float64)
    hate = [score.scores["hate"] for score in scores if score.scores]
    tables = {
        f"vectors:{manifest.trunk_checksum}": np.einsum("pi,pj->ij", points, points),
        f"scores:{manifest.version}": _histogram(hate, _SCORE_EDGES),
        f"disagreement:{manifest.version}": _histogram([score.spread for score in scores], _SPREAD_EDGES),
    }
    for name in manifest.attributes:
        values = [score.attributes[name] for score in scores if score.attributes]
        tables[attribute_table(manifest.version, name)] = _histogram(values, _SCORE_EDGES)
    if scores[0].aspect != NO_ASPECT:
        aspects = [score.aspect or 0 for score in scores]
        tables[f"aspects:{manifest.version}"] = _counts(aspects, len(manifest.aspects), len(scores))
    return tables


def _histogram(values: list[float], edges: Sequence[float]) -> Array:
    return _counts(np.digitize(values, edges).tolist(), len(edges) + 1, len(values))


def _counts(cells: Sequence[int], length: int, posts: int) -> Array:
    return np.append(posts, np.bincount(np.array(cells, int), minlength=length)).astype(np.int32)
