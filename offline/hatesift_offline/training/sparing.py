"""A backward pass that skips what has little to teach. It is for CPUs without bfloat16, where products cost the most.

Most posts of a batch are judged well already, and most tokens of a post hardly matter. Each is kept with a chance
that grows with its gradient, and is then scaled up by that chance, so that the gradient is right on average.
"""

from typing import Any

import torch
from torch import Tensor

from hatesift_models.network.layouts import AnyLayout
from hatesift_models.network.packed import PackedNetwork

_ALWAYS_KEPT = 1.5  # a row's gradient, in multiples of the mean, from which it is never skipped


class SparingNetwork(PackedNetwork):
    def members(self, tokens: Tensor, layout: AnyLayout, dropout: float = 0) -> Tensor:
        logits = super().members(tokens, layout, dropout)
        logits.register_hook(_skip_easy_posts)
        return logits

    def _linear(self, name: str, x: Tensor) -> Tensor:
        weight = self.tensors[f"{name}.weight"]
        if weight.ndim > 2:
            return super()._linear(name, x)
        result: Tensor = _SparingLinear.apply(x, weight, self.tensors[f"{name}.bias"])
        return result


class _SparingLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return torch.addmm(bias, x, weight.T)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        x, weight = context.saved_tensors
        sizes = gradients[0].norm(dim=1)
        # The tokens of a skipped post have no gradient.
        tokens = sizes.nonzero()[:, 0]
        gradient = gradients[0].index_select(0, tokens)
        for_x = None
        if context.needs_input_grad[0]:
            for_x = torch.zeros_like(x).index_copy_(0, tokens, gradient @ weight)
        # Skipping tokens on the way down would add noise at every layer, so only the weights' gradient does so.
        factors = _draw(sizes[tokens])
        drawn = factors.nonzero()[:, 0]
        scaled_x = x.index_select(0, tokens[drawn]) * factors[drawn, None]
        return for_x, gradient.index_select(0, drawn).T @ scaled_x, gradient.sum(0)


def _skip_easy_posts(gradient: Tensor) -> Tensor:
    return gradient * _draw(gradient.flatten(1).norm(dim=1))[:, None, None]


def _draw(sizes: Tensor) -> Tensor:
    """A factor for each row, whose mean is 1. It is 0 for a row that is skipped."""
    chances = (sizes / (_ALWAYS_KEPT * sizes.mean())).clamp(max=1)
    return torch.where(torch.rand_like(chances) < chances, 1 / chances, 0)
