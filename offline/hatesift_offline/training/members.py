"""One member: the layers above the shared ones, and a head."""

from pathlib import Path

import torch
from torch import Tensor

from hatesift_models.arrays import Array, Weights
from hatesift_models.errors import HatesiftError
from hatesift_models.network.packed import PackedNetwork
from hatesift_models.network.weights import Architecture, is_shared
from hatesift_models.opinions import probabilities
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.answers import Answers
from hatesift_offline.training.descent import descend
from hatesift_offline.training.features import Encoded


def shared_layers(recipe: Recipe, architecture: Architecture) -> int:
    if recipe.shared_layers is None:
        return architecture.trunk_layers
    if recipe.shared_layers > architecture.trunk_layers:
        raise HatesiftError(f"shared_layers can be {architecture.trunk_layers} at most: members own the last layer.")
    return recipe.shared_layers


class Member:
    """`extras` are further features for each encoded post, which the head sees beside [CLS]."""

    def __init__(
        self, architecture: Architecture, start: Weights, recipe: Recipe, device: str, extras: Array | None = None
    ) -> None:
        self._recipe, self._shared = recipe, shared_layers(recipe, architecture)
        self._reads_cache = self._shared == architecture.trunk_layers
        held = {name: weight for name, weight in start.items() if name.startswith("members.") or not self._reads_cache}
        self._network = PackedNetwork(architecture, held, device)
        self._extras = None if extras is None else torch.tensor(extras, dtype=torch.float32, device=device)
        outputs = start["members.head.bias"].shape[1]
        self._extra_head = torch.zeros(0 if extras is None else extras.shape[1], outputs, device=device)

    def own_weights(self) -> Weights:
        return {name: weight for name, weight in self._network.weights().items() if not is_shared(name, self._shared)}

    def fit(
        self, posts: Encoded, answers: Answers, training: Array, validation: Array, seed: int, checkpoint: Path
    ) -> None:
        """`training` and `validation` are indices into `posts` and `answers`."""
        tuning = self._recipe.members

        def losses(indices: Array, dropout: float = 0) -> tuple[Array, Tensor]:
            indices, logits = self._logits(posts, indices, dropout)
            return indices, answers.loss(logits[:, 0], indices)

        parameters = [
            tensor
            for name, tensor in self._network.tensors.items()
            if not is_shared(name, self._shared) and (tuning.tune_embeddings or not name.startswith("embeddings."))
        ]
        descend(
            parameters if self._extras is None else [*parameters, self._extra_head],
            lambda _, batch: losses(training[batch], tuning.dropout)[1].mean(),
            len(training),
            tuning,
            seed,
            checkpoint,
            (lambda: float(posts.gather(losses, validation).mean())) if tuning.epochs > 1 else None,
        )

    def predict(self, posts: Encoded, indices: Array | None = None) -> Array:
        """Probabilities, [posts, outputs]."""
        logits = posts.gather(lambda batch: self._logits(posts, batch), indices)
        return probabilities(logits[:, 0])

    def vectors(self, posts: Encoded) -> Array:
        """Sentence vectors, from the input of this member's last layer."""

        def means(batch: Array) -> tuple[Array, Tensor]:
            batch, tokens, layout = posts.tokens(self._network, batch)
            return batch, layout.mean(tokens)

        return posts.vectors if self._reads_cache else posts.gather(means)

    def _logits(self, posts: Encoded, indices: Array, dropout: float = 0) -> tuple[Array, Tensor]:
        indices, tokens, layout = posts.tokens(self._network, indices)
        logits = self._network.members(tokens, layout, dropout)
        return indices, logits if self._extras is None else logits + (self._extras[indices] @ self._extra_head)[:, None]
