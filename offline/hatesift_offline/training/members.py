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

# The encoder's rate suits weights that are nearly right. Those of the extra features start at zero and have far to go.
_EXTRAS_LEARNING_RATE = 0.02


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
        self._recipe = recipe
        self._shared = shared_layers(recipe, architecture)
        self._reads_cache = self._shared == architecture.trunk_layers
        held = {name: weight for name, weight in start.items() if name.startswith("members.") or not self._reads_cache}
        self._network = PackedNetwork(architecture, held, device)
        self._extra_head = None
        if extras is not None:
            outputs = start["members.head.bias"].shape[1]
            self._extra_head = _ExtraHead(extras, outputs, recipe.members.learning_rate, device)

    def own_weights(self) -> Weights:
        return {name: weight for name, weight in self._network.weights().items() if not is_shared(name, self._shared)}

    def fit(
        self, posts: Encoded, answers: Answers, training: Array, validation: Array, seed: int, checkpoint: Path
    ) -> None:
        """`training` and `validation` are indices into `posts` and `answers`."""
        tuning = self._recipe.members

        def batch_loss(_epoch: int, batch: Array) -> Tensor:
            indices, logits = self._logits(posts, training[batch], tuning.dropout)
            return answers.loss(logits[:, 0], indices).mean()

        def unweighted_losses(batch: Array) -> tuple[Array, Tensor]:
            indices, logits = self._logits(posts, batch)
            return indices, answers.unweighted_loss(logits[:, 0], indices)

        def validation_loss() -> float:
            """With class weights, a few rare posts would decide, and favour an early epoch with many false alarms."""
            return float(posts.gather(unweighted_losses, validation).mean())

        parameters = [
            tensor
            for name, tensor in self._network.tensors.items()
            if not is_shared(name, self._shared) and (tuning.tune_embeddings or not name.startswith("embeddings."))
        ]
        if self._extra_head:
            parameters.append(self._extra_head.parameter)
        has_epochs_to_choose_from = tuning.epochs > 1
        descend(
            parameters,
            batch_loss,
            len(training),
            tuning,
            seed,
            checkpoint,
            validation_loss if has_epochs_to_choose_from else None,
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
        if self._extra_head:
            logits = logits + self._extra_head.logits(indices)[:, None]
        return indices, logits


class _ExtraHead:
    """The part of a member's head that reads the extra features. It learns at a rate of its own."""

    def __init__(self, extras: Array, outputs: int, encoder_rate: float, device: str) -> None:
        self._extras = torch.tensor(extras, dtype=torch.float32, device=device)
        self._gain = max(_EXTRAS_LEARNING_RATE / encoder_rate, 1)
        self.parameter = torch.zeros(extras.shape[1], outputs, device=device)

    def logits(self, indices: Array) -> Tensor:
        # The weights are the parameter times the gain, so each step of the optimiser moves them that much further.
        # The gradient is left without the gain, which would otherwise make clipping shrink the encoder's gradients.
        weights = self.parameter + (self._gain - 1) * self.parameter.detach()
        return self._extras[indices] @ weights
