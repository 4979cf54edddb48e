"""Tunes the whole encoder once, on all the training data, as a network with one member."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor

from hatesift_models.arrays import Array, Weights
from hatesift_models.labels import LABELS
from hatesift_models.network.backbone import Backbone
from hatesift_models.network.packed import PackedNetwork
from hatesift_models.network.weights import from_deltas, is_shared, to_deltas
from hatesift_models.scorer import Scorer
from hatesift_models.text.windows import Windower
from hatesift_offline.data.examples import Example
from hatesift_offline.data.variation import draw_epoch, epoch_size, vary
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.answers import Answers
from hatesift_offline.training.descent import descend, has_bfloat16, mixed_precision
from hatesift_offline.training.members import shared_layers
from hatesift_offline.training.sparing import SparingNetwork

_TEACHER_SHARE = 0.5


def with_head(backbone: Backbone, seed: int, attributes: Sequence[str] = ()) -> Weights:
    shape = (1, len(LABELS) + len(attributes), backbone.weights["embeddings.words"].shape[1])
    head = {
        "members.head.weight": np.random.default_rng(seed).normal(0, 0.02, shape).astype(np.float32),
        "members.head.bias": np.zeros(shape[:2], np.float32),
    }
    return from_deltas(head, backbone.weights, members=1)


@dataclass(frozen=True)
class TrunkTuner:
    backbone: Backbone
    windower: Windower
    recipe: Recipe
    attributes: Sequence[str]
    device: str
    teacher: Scorer | None = None
    moves_members: bool = True  # without it only the shared layers move, so that the members above them still fit

    def tune(self, start: Weights, examples: Sequence[Example], checkpoint: Path) -> Weights:
        """The tuned weights, rounded as a bundle stores them, so that later stages learn from what is served."""
        recipe = self.recipe
        network = self._network(start)

        @lru_cache(maxsize=1)
        def course(epoch: int) -> tuple[list[Example], Answers]:
            posts = vary(draw_epoch(examples, recipe.seed + epoch), Random(f"{recipe.seed}:{epoch}"))
            return posts, Answers(posts, self.attributes, recipe.trunk.weighted_loss)

        def batch_loss(epoch: int, indices: Array) -> Tensor:
            posts, answers = course(epoch)
            windows = self.windower.first([posts[n].text for n in indices])
            order = np.argsort([len(window.ids) for window in windows])
            with mixed_precision(network.device):
                tokens, layout = network.trunk_in_few_shapes([windows[n].ids for n in order])
                logits = network.members(tokens, layout, recipe.trunk.dropout)[:, 0]
            loss = answers.loss(logits, indices[order])
            if self.teacher:
                imitation = _imitation_loss(logits, self.teacher, [windows[n].text for n in order])
                loss = loss.lerp(imitation, _TEACHER_SHARE)
            return loss.mean()

        parameters = [tensor for name, tensor in network.tensors.items() if self._moves(name)]
        descend(parameters, batch_loss, epoch_size(examples), recipe.trunk, recipe.seed, checkpoint)
        base = self.backbone.weights
        return from_deltas(to_deltas(network.weights(), base), base, members=1)

    def _network(self, start: Weights) -> PackedNetwork:
        # Skipping gives every product a new shape, which costs bfloat16 more than it saves.
        skips = self.recipe.trunk.skip_easy_posts and not has_bfloat16(torch.device(self.device))
        kind = SparingNetwork if skips else PackedNetwork
        return kind(self.backbone.architecture, start, self.device)

    def _moves(self, name: str) -> bool:
        # Frozen embeddings keep the bundle small, and keep rare words where pretraining put them.
        if name.startswith("embeddings.") or is_shared(name, self.recipe.trunk.frozen_layers):
            return False
        return self.moves_members or is_shared(name, shared_layers(self.recipe, self.backbone.architecture))


def _imitation_loss(logits: Tensor, teacher: Scorer, texts: Sequence[str]) -> Tensor:
    """Cross-entropy with the mean of the teacher's members. A text that it does not score adds nothing."""
    taught = [
        list(score.ensemble.values()) if score.ensemble else [0.0] * len(LABELS) for score in teacher.score(texts)
    ]
    return -(torch.tensor(taught, device=logits.device) * logits[:, : len(LABELS)].log_softmax(-1)).sum(-1)
