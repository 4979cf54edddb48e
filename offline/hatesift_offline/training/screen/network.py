"""The screen in torch, for training. `hatesift_models.network.screen_graph` serves the same network.

It starts from the backbone's word embeddings, which it leaves as they are. Two convolutions mix each token with the
six before it. The highest value of every channel over the window then goes to the head, beside the mean, so that one
bad phrase counts as much among a hundred harmless words as alone.
"""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hatesift_models.arrays import Array, Weights
from hatesift_models.forecast import LEVELS
from hatesift_models.network.layouts import Layout
from hatesift_models.network.screen_graph import NORM_EPSILON, REACHES
from hatesift_offline.recipe import Tuning
from hatesift_offline.training.descent import descend

_GROUP = 16  # windows of about one length that stay together, since equally long ones are pooled in one step
_BATCH = 256

Ids = Sequence[Sequence[int]]


def fresh_weights(word_width: int, width: int, scores: int, seed: int) -> Weights:
    shapes = {
        "embed": (width, word_width),
        **{f"mix.{depth}": (width, (1 + len(reaches)) * width) for depth, reaches in enumerate(REACHES)},
        "hidden": (2 * width, 2 * width),
        "head": (scores * len(LEVELS), 2 * width),
    }
    random = np.random.default_rng(seed)
    weights = {}
    for name, (outputs, inputs) in shapes.items():
        weights[f"{name}.weight"] = random.normal(0, inputs**-0.5, (outputs, inputs)).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(outputs, np.float32)
    return weights


class ScreenNetwork:
    def __init__(self, words: Array, weights: Weights) -> None:
        self._words = words
        self._tensors = {name: torch.tensor(weight, dtype=torch.float32) for name, weight in weights.items()}

    def weights(self) -> Weights:
        return {name: tensor.detach().numpy() for name, tensor in self._tensors.items()}

    def fit(
        self, windows: Ids, targets: Array, importance: Sequence[float], tuning: Tuning, seed: int, checkpoint: Path
    ) -> None:
        """`targets` are chances, [windows, scores, levels], with NaN for the unknown. `importance` is by score."""
        shuffled = np.random.default_rng(seed).permutation(len(windows))
        by_length = shuffled[np.argsort([len(windows[n]) for n in shuffled], kind="stable")]
        groups = np.array_split(by_length, max(len(windows) // _GROUP, 1))

        def batch_loss(_epoch: int, chosen: Array) -> Tensor:
            rows = np.concatenate([groups[n] for n in chosen])
            truth = torch.tensor(targets[rows], dtype=torch.float32)
            logits = self._logits([windows[n] for n in rows], tuning.dropout).view(truth.shape)
            losses = F.binary_cross_entropy_with_logits(logits, truth.nan_to_num(), reduction="none") * ~truth.isnan()
            return (losses.sum(-1) @ torch.tensor(importance)).mean()

        by_group = tuning.model_copy(update={"batch_size": max(tuning.batch_size // _GROUP, 1)})
        descend(list(self._tensors.values()), batch_loss, len(groups), by_group, seed, checkpoint)

    @torch.no_grad()
    def predict(self, windows: Ids) -> Array:
        starts = range(0, len(windows), _BATCH)
        return torch.cat([self._logits(windows[start : start + _BATCH]) for start in starts]).numpy()

    def _logits(self, windows: Ids, dropout: float = 0) -> Tensor:
        layout = Layout.of([len(window) for window in windows], torch.device("cpu"))
        words = torch.from_numpy(self._words[np.fromiter(chain.from_iterable(windows), np.int64)])
        tokens = F.gelu(self._linear("embed", F.dropout(_norm(words), dropout)))
        own = torch.arange(len(tokens))
        for depth, reaches in enumerate(REACHES):
            normed = _norm(tokens)
            # No token looks back past the start of its window.
            earlier = [normed.index_select(0, own - layout.positions.clamp(max=reach)) for reach in reaches]
            tokens = tokens + F.gelu(self._linear(f"mix.{depth}", torch.cat([normed, *earlier], 1)))
        pooled = torch.cat([layout.peak(tokens), layout.mean(tokens)], 1)
        hidden = F.gelu(self._linear("hidden", F.dropout(_norm(pooled), dropout)))
        return self._linear("head", hidden)

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return F.linear(x, self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"])


def _norm(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], eps=NORM_EPSILON)
