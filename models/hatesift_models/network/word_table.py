"""The CPU form's word embeddings. They lie outside its two graphs, so that both share one copy."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hatesift_models.arrays import Array, Weights
from hatesift_models.network.weights import quantise_rows

_LARGE_BYTES = 128 << 20
_ROWS_AT_ONCE = 4096  # Rounding makes several copies of what it is given.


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
        shape = (len(tables), *tables[0].shape)
        scales = np.ones((*shape[:2], 1), np.float32)
        if tables[0].nbytes <= _LARGE_BYTES:
            return cls(np.array(tables, np.float32), scales)

        values = np.empty(shape, np.int8)
        for n, table in enumerate(tables):
            for start in range(0, len(table), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                values[n, rows], scales[n, rows] = quantise_rows(table[rows], 127)
        return cls(values, scales)

    @classmethod
    def load(cls, folder: Path) -> "WordTable":
        return cls(*(np.asarray(np.load(folder / f"word-{name}.npy", mmap_mode="r")) for name in cls._fields))

    def save(self, folder: Path) -> None:
        for name, array in self._asdict().items():
            np.save(folder / f"word-{name}.npy", array)

    def rows(self, ids: Array) -> Array:
        """[tables, tokens, width]"""
        return np.asarray(self.values.take(ids, axis=1) * self.scales.take(ids, axis=1))
