"""The types of arrays, and what is done to them alike on the host and on the card."""

import sys
from collections.abc import Callable, Sequence
from itertools import pairwise
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Weights = dict[str, Array]
Network = Callable[[Sequence[Sequence[int]]], tuple[Array, Array]]  # from token ids to logits and sentence vectors


def library(array: Array) -> ModuleType:
    """numpy or torch, whichever made the array. Code that keeps to what both have runs on the host and on the card."""
    return sys.modules[type(array).__module__]


def to_host(array: Array) -> Array:
    return np.asarray(library(array).asarray(array, device="cpu"))


def equal_spans(numbers: Array) -> list[slice]:
    """A slice for each stretch of equal neighbours."""
    edges = [0, *np.flatnonzero(np.diff(numbers)) + 1, len(numbers)]
    return [slice(start, end) for start, end in pairwise(edges)]
