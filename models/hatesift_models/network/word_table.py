"""The CPU form's word embeddings. They lie outside its two graphs, so that both share one copy."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hatesift_models.network.weights import Array, Weights, quantise_rows

_LARGE_BYTES = 128 << 20


class WordTable(NamedTuple):
    """There is one table, or one for each branch if the members tuned their own."""

    values: Array  # [tables, vocabulary, width]
    scales: Array  # [tables, vocabulary, 1]

    @classmethod
    def of(cls, branches: Sequence[Weights]) -> "WordTable":
        """A multilingual table would be most of a worker's memory, so it is kept in int8."""
        tables = [branch["embeddings.words"] for branch in branches]
        if all(np.array_equal(table, tables[0]) for table in tables[1:]):
            tables = tables[:1]
        values = np.array(tables, np.float32)
        if tables[0].nbytes > _LARGE_BYTES:
            return cls(*quantise_rows(values, 127))
        return cls(values, np.ones_like(values[..., :1]))

    @classmethod
    def load(cls, folder: Path) -> "WordTable":
        return cls(*(np.asarray(np.load(folder / f"word-{name}.npy", mmap_mode="r")) for name in cls._fields))

    def save(self, folder: Path) -> None:
        for name, array in self._asdict().items():
            np.save(folder / f"word-{name}.npy", array)

    def rows(self, ids: Array) -> Array:
        """[tables, tokens, width]"""
        return np.asarray(self.values.take(ids, axis=1) * self.scales.take(ids, axis=1))
