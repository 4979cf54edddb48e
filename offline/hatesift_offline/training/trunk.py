"""Tunes the whole encoder once, on all the training data, as a network with one member."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor

from hatesift_models.labels import LABELS
from hatesift_models.network.backbone import Backbone
from hatesift_models.network.packed import PackedNetwork
from hatesift_models.network.weights import Array, Weights, from_deltas, to_deltas
from hatesift_models.text.windows import Windower
from hatesift_offline.data.examples import ALLOWED, Example
from hatesift_offline.data.variation import vary
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.descent import descend, partial_label_loss


def tune_trunk(backbone: Backbone, examples: Sequence[Example], recipe: Recipe, device: str, work: Path) -> Weights:
    """The tuned weights, rounded as a bundle stores them, so that later stages learn from what is served."""
    width = backbone.weights["embeddings.words"].shape[1]
    head = {
        "members.head.weight": np.random.default_rng(recipe.seed).normal(0, 0.02, (1, len(LABELS), width)),
        "members.head.bias": np.zeros((1, len(LABELS))),
    }
    network = PackedNetwork(backbone.architecture, from_deltas(head, backbone.weights, members=1), device)
    windower = Windower(backbone.tokenizer, recipe.window)

    @lru_cache(maxsize=1)
    def varied(epoch: int) -> list[Example]:
        return vary(examples, Random(f"{recipe.seed}:{epoch}"))

    def batch_loss(epoch: int, indices: Array) -> Tensor:
        batch = [varied(epoch)[n] for n in indices]
        ids = [windows[0].ids for windows in windower([example.text for example in batch])]
        order = np.argsort([len(post) for post in ids])
        allowed = torch.tensor([ALLOWED[batch[n].label] for n in order], device=device)
        return partial_label_loss(network.members(*network.trunk([ids[n] for n in order])), allowed).mean()

    # Frozen embeddings keep the bundle small, and keep rare words where pretraining put them.
    parameters = [tensor for name, tensor in network.tensors.items() if not name.startswith("embeddings.")]
    descend(parameters, batch_loss, len(examples), recipe.trunk, recipe.seed, work / "trunk.pt")
    return from_deltas(to_deltas(network.weights(), backbone.weights), backbone.weights, members=1)
