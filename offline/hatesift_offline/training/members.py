"""Aspect members by the Combination method: each learns from every aspect but its own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from torch import Tensor

from hatesift_models.network.backbone import Backbone
from hatesift_models.network.packed import PackedNetwork
from hatesift_models.network.weights import Array, Weights, from_deltas, to_deltas
from hatesift_offline.data.examples import ALLOWED
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.descent import descend, partial_label_loss
from hatesift_offline.training.features import TrunkOutputs

_GMM_DIMENSIONS = 32
_GMM_SAMPLE = 20_000


def gmm_aspects(vectors: Array, count: int, seed: int) -> Array:
    """Each post's most probable component. Full covariances are affordable only after PCA."""
    sample = vectors[np.random.default_rng(seed).permutation(len(vectors))[:_GMM_SAMPLE]].astype(np.float64)
    model = make_pipeline(
        PCA(min(_GMM_DIMENSIONS, *sample.shape), random_state=seed),
        GaussianMixture(count, reg_covar=1e-4, max_iter=300, random_state=seed),
    )
    return np.asarray(model.fit(sample).predict(vectors))


def tune_members(
    backbone: Backbone,
    tuned: Weights,
    outputs: TrunkOutputs,
    labels: Sequence[str],
    recipe: Recipe,
    device: str,
    work: Path,
) -> Weights:
    """The members' deltas. All start from the last layer that was tuned with the trunk, and learn side by side."""
    count = recipe.members.count
    start = {name: weight.repeat(count, 0) for name, weight in tuned.items() if name.startswith("members.")}
    network = PackedNetwork(backbone.architecture, start, device)
    aspects = gmm_aspects(outputs.vectors, count, recipe.seed)
    learns = torch.tensor(aspects[:, None] != np.arange(count), device=device)
    allowed = torch.tensor([ALLOWED[label] for label in labels], device=device)

    def batch_loss(_: int, indices: Array) -> Tensor:
        indices, tokens, layout = outputs.batch(indices)
        return (partial_label_loss(network.members(tokens, layout), allowed[indices]) * learns[indices]).mean()

    descend(list(network.tensors.values()), batch_loss, len(labels), recipe.members, recipe.seed, work / "members.pt")
    return to_deltas(network.weights(), backbone.weights)


@torch.inference_mode()
def predict_members(backbone: Backbone, deltas: Weights, outputs: TrunkOutputs, count: int, device: str) -> Array:
    """Probabilities, [posts, members, labels]."""
    network = PackedNetwork(backbone.architecture, from_deltas(deltas, backbone.weights, count), device)
    order, parts = [], []
    for indices in np.array_split(np.arange(len(outputs.texts)), len(outputs.texts) // 512 + 1):
        by_length, tokens, layout = outputs.batch(indices)
        order.append(by_length)
        parts.append(network.members(tokens, layout).softmax(-1).cpu().numpy())
    return np.asarray(np.concatenate(parts)[np.argsort(np.concatenate(order))])
