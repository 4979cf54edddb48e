"""The network's weights as plain arrays, under the same names for every backbone.

`embeddings.*` and `layers.N.*` are the trunk. `members.*` is the last layer and the head, with one
leading row per member.
"""

import numpy as np
from pydantic import BaseModel

from hatesift_models.arrays import Array, Weights

_SCALE = ":scale"


class Architecture(BaseModel, frozen=True):
    trunk_layers: int
    heads: int
    norm_epsilon: float


def is_shared(name: str, shared_layers: int) -> bool:
    if name.startswith("layers."):
        return int(name.split(".")[1]) < shared_layers
    return name.startswith("embeddings.") and shared_layers > 0


def to_deltas(tuned: Weights, base: Weights) -> Weights:
    """What tuning changed: matrices in int8 with a scale per row, the small rest in fp32."""
    deltas: Weights = {}
    for name, weight in tuned.items():
        delta = weight - base.get(name, 0)
        if not delta.any() and not name.startswith("members."):
            continue
        if name in base and base[name].ndim == 2:
            deltas[name], deltas[name + _SCALE] = quantise_rows(delta, 127)
        else:
            deltas[name] = delta
    return deltas


def from_deltas(deltas: Weights, base: Weights, members: int) -> Weights:
    """The base's last layer is copied for each member, and the deltas are added."""
    merged = {
        name: np.stack([weight] * members) if name.startswith("members.") else weight for name, weight in base.items()
    }
    for name, delta in deltas.items():
        if not name.endswith(_SCALE):
            merged[name] = merged.get(name, 0) + delta * deltas.get(name + _SCALE, 1)
    return merged


def quantise_rows(matrix: Array, limit: int) -> tuple[Array, Array]:
    """Integers within ±limit and a scale per row, whose product is close to the matrix."""
    scale = np.maximum(np.abs(matrix).max(-1, keepdims=True), 1e-12) / limit
    return np.round(matrix / scale).astype(np.int8), scale.astype(np.float32)
