"""A few numbers that say where a post lies among the trunk's vectors, for telling when a feed has moved."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hatesift_models.arrays import Array, library, to_host
from hatesift_models.bundle import Bundle

SKETCH_SIZE = 32
NO_ASPECT = -1


@dataclass(frozen=True)
class Sketcher:
    directions: Array  # [the sketch's random ones, then the aspects' centres; width]
    offsets: Array  # Half of each centre's squared length. With it, a product with a centre ranks as nearness does.

    @classmethod
    def of(cls, bundle: Bundle, width: int, place: Callable[[Array], Array]) -> "Sketcher":
        """The random directions are the same everywhere, so that all workers' sketches can be merged."""
        random = np.random.RandomState(0).normal(0, width**-0.5, (SKETCH_SIZE, width))
        centres = bundle.arrays("aspects")["centres"] if bundle.has("aspects") else np.empty((0, width))
        directions = np.vstack([random, centres], dtype=np.float32)
        offsets = np.square(centres, dtype=np.float32).sum(1) / 2
        return cls(place(directions), offsets)

    def __call__(self, vectors: Array) -> tuple[list[int], list[list[float]]]:
        """Each vector's nearest aspect, and its sketch."""
        products = to_host(library(vectors).einsum("pw,dw->pd", vectors, self.directions))
        nearness = products[:, SKETCH_SIZE:] - self.offsets
        aspects = nearness.argmax(1) if len(self.offsets) else np.full(len(products), NO_ASPECT)
        return aspects.tolist(), products[:, :SKETCH_SIZE].astype(np.float64).round(2).tolist()
