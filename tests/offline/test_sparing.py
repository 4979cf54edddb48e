"""The backward pass that skips easy posts."""

import numpy as np
import torch

from hatesift_models.network.backbone import load_backbone
from hatesift_models.network.packed import PackedNetwork
from hatesift_offline.training.sparing import SparingNetwork
from hatesift_offline.training.trunk import with_head

POSTS = [[2, 10, 11, 3], [2, 12, 13, 3], [2, 14, 15, 16, 17, 3], [2, 18, 19, 20, 21, 22, 3]]
HOW_WRONG = torch.tensor([1.0, 0.3, 0.2, 0.1])
WATCHED = ("layers.0.up.weight", "layers.0.value.bias", "members.head.weight")


def gradients(kind, backbone, passes):
    network = kind(backbone.architecture, with_head(backbone, seed=0))
    watched = [network.tensors[name].requires_grad_() for name in WATCHED]
    torch.manual_seed(0)
    found = []
    for _ in range(passes):
        loss = network.members(*network.trunk(POSTS))[:, 0, 0] @ HOW_WRONG
        found.append(torch.autograd.grad(loss, watched))
    return [torch.stack(each).numpy() for each in zip(*found, strict=True)]


def test_skipping_changes_each_gradient_but_not_their_mean(tiny_backbone):
    backbone = load_backbone(str(tiny_backbone))
    exact = gradients(PackedNetwork, backbone, passes=1)
    spared = gradients(SparingNetwork, backbone, passes=400)
    for right, drawn in zip(exact, spared, strict=True):
        size = np.linalg.norm(right)
        assert np.linalg.norm(drawn[0] - right) > 0.1 * size
        assert np.linalg.norm(drawn.mean(0) - right) < 0.08 * size
