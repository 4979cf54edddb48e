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
from hatesift_models.network.weights import Array, Weights, from_deltas, is_shared, to_deltas
from hatesift_models.scorer import Scorer
from hatesift_models.text.windows import Windower
from hatesift_offline.data.examples import ALLOWED, Example
from hatesift_offline.data.variation import vary
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.descent import descend, label_weights, partial_label_loss
from hatesift_offline.training.members import shared_layers

_TEACHER_SHARE = 0.5


def with_head(backbone: Backbone, seed: int) -> Weights:
    width = backbone.weights["embeddings.words"].shape[1]
    head = {
        "members.head.weight": np.random.default_rng(seed).normal(0, 0.02, (1, len(LABELS), width)).astype(np.float32),
        "members.head.bias": np.zeros((1, len(LABELS)), np.float32),
    }
    return from_deltas(head, backbone.weights, members=1)


def tune_trunk(
    backbone: Backbone,
    examples: Sequence[Example],
    recipe: Recipe,
    device: str,
    work: Path,
    teacher: Scorer | None,
    start: Weights | None = None,
) -> Weights:
    """The tuned weights, rounded as a bundle stores them, so that later stages learn from what is served.

    From a `start`, only the shared layers move, so that the members above them still fit.
    """
    network = PackedNetwork(backbone.architecture, start or with_head(backbone, recipe.seed), device)
    windower = Windower(backbone.tokenizer, recipe.window)
    # Frozen embeddings keep the bundle small, and keep rare words where pretraining put them.
    names = [name for name in network.tensors if not name.startswith("embeddings.")]
    shared = shared_layers(recipe, backbone.architecture)
    parameters = [network.tensors[name] for name in names if start is None or is_shared(name, shared)]

    @lru_cache(maxsize=1)
    def varied(epoch: int) -> tuple[list[Example], Array]:
        posts = vary(examples, Random(f"{recipe.seed}:{epoch}"))
        return posts, label_weights([post.label for post in posts], recipe.trunk)

    def batch_loss(epoch: int, indices: Array) -> Tensor:
        posts, weights = varied(epoch)
        windows = windower.first([posts[n].text for n in indices])
        order = np.argsort([len(window.ids) for window in windows])
        logits = network.members(*network.trunk([windows[n].ids for n in order]), recipe.trunk.dropout)
        allowed = torch.tensor([ALLOWED[posts[n].label] for n in indices[order]], device=device)
        loss = partial_label_loss(logits, allowed)[:, 0] * torch.tensor(weights[indices[order]], device=device)
        if teacher:
            loss = loss.lerp(_imitation_loss(logits[:, 0], teacher, [windows[n].text for n in order]), _TEACHER_SHARE)
        return loss.mean()

    descend(parameters, batch_loss, len(examples), recipe.trunk, recipe.seed, work / "trunk.pt")
    return from_deltas(to_deltas(network.weights(), backbone.weights), backbone.weights, members=1)


def _imitation_loss(logits: Tensor, teacher: Scorer, texts: Sequence[str]) -> Tensor:
    """Cross-entropy with the mean of the teacher's members. A text that it does not score adds nothing."""
    taught = [
        list(score.ensemble.values()) if score.ensemble else [0.0] * len(LABELS) for score in teacher.score(texts)
    ]
    return -(torch.tensor(taught, device=logits.device) * logits.log_softmax(-1)).sum(-1)
