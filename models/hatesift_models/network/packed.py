"""The network in torch, for training and for CUDA. Posts lie end to end, so nothing is padded."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, groupby

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn

from hatesift_models.network.weights import Architecture, Weights


@dataclass(frozen=True)
class Layout:
    """Where the posts lie among the tokens. Sort posts by length: equal neighbours share a kernel."""

    runs: list[tuple[int, int]]  # (posts, tokens in each)
    bounds: Tensor
    positions: Tensor

    @classmethod
    def of(cls, lengths: Sequence[int], device: torch.device) -> "Layout":
        bounds = np.cumsum([0, *lengths])
        positions = np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)
        return cls(
            [(len(list(run)), length) for length, run in groupby(lengths)],
            torch.tensor(bounds, dtype=torch.int32, device=device),
            torch.tensor(positions, device=device),
        )

    def blocks(self, tokens: Tensor) -> list[Tensor]:
        """[tokens, ...] as one [posts, length, ...] view per run."""
        pieces = tokens.split([posts * length for posts, length in self.runs])
        return [piece.unflatten(0, run) for piece, run in zip(pieces, self.runs, strict=True)]

    def mean(self, tokens: Tensor) -> Tensor:
        return torch.cat([block.mean(1, dtype=torch.float32) for block in self.blocks(tokens)])


def has_flash_attention(tensor: Tensor) -> bool:
    return tensor.is_cuda and tensor.element_size() == 2 and torch.cuda.get_device_capability(tensor.device) >= (8, 0)


def attend(query: Tensor, key: Tensor, value: Tensor, layout: Layout) -> Tensor:
    """Self-attention inside each post, on [tokens, heads, head width]."""
    if has_flash_attention(query):
        longest = max(length for _, length in layout.runs)
        return varlen_attn(query, key, value, layout.bounds, layout.bounds, longest, longest)  # type: ignore[return-value]
    runs = zip(*(layout.blocks(x) for x in (query, key, value)), strict=True)
    mixed = (F.scaled_dot_product_attention(*(x.transpose(1, 2) for x in run)) for run in runs)
    return torch.cat([block.transpose(1, 2).flatten(0, 1) for block in mixed])


class PackedNetwork:
    def __init__(
        self, architecture: Architecture, weights: Weights, device: str = "cpu", dtype: torch.dtype = torch.float32
    ) -> None:
        self.architecture = architecture
        self.device = torch.device(device)
        self.tensors = {name: torch.tensor(weight, device=device, dtype=dtype) for name, weight in weights.items()}

    def weights(self) -> Weights:
        return {name: tensor.detach().float().cpu().numpy() for name, tensor in self.tensors.items()}

    def trunk(self, posts: Sequence[Sequence[int]], stop: int | None = None) -> tuple[Tensor, Layout]:
        """Token ids to [tokens, width], after `stop` layers or else all but the last."""
        layout = Layout.of([len(post) for post in posts], self.device)
        ids = torch.from_numpy(np.fromiter(chain.from_iterable(posts), np.int64)).to(self.device)
        x = self.tensors["embeddings.words"][ids] + self.tensors["embeddings.positions"][layout.positions]
        return self.layers(self._norm("embeddings.norm", x), layout, 0, stop), layout

    def layers(self, x: Tensor, layout: Layout, start: int, stop: int | None = None) -> Tensor:
        for depth in range(self.architecture.trunk_layers)[start:stop]:
            layer = f"layers.{depth}"
            query, key, value = (self._heads(self._linear(f"{layer}.{part}", x)) for part in ("query", "key", "value"))
            x = self._finish_layer(layer, x, attend(query, key, value, layout).flatten(1))
        return x

    def members(self, tokens: Tensor, layout: Layout, dropout: float = 0) -> Tensor:
        """The trunk's output to logits, [posts, members, labels].

        Only [CLS] is classified. So each member's key matrix is folded into that one query, its value
        matrix is applied after mixing, and no matrix meets any other token.
        """
        key, value = (
            self.tensors[f"members.{part}.weight"].unflatten(1, (self.architecture.heads, -1))
            for part in ("key", "value")
        )
        count, heads, head_width, _ = key.shape
        first = tokens[layout.bounds[:-1]].expand(count, -1, -1)
        query = self._heads(self._linear("members.query", first)) * head_width**-0.5
        probes = torch.einsum("mphd,mhdw->pmhw", query, key).flatten(1, 2)  # the key bias cancels in softmax
        runs = zip(probes.split([posts for posts, _ in layout.runs]), layout.blocks(tokens), strict=True)
        pooled = torch.cat([(probe @ block.mT).softmax(-1) @ block for probe, block in runs])
        mixed = torch.einsum("pmhw,mhdw->mphd", pooled.unflatten(1, (count, heads)), value).flatten(2)
        x = self._finish_layer("members", first, mixed + self.tensors["members.value.bias"][:, None])
        return self._linear("members.head", F.dropout(x, dropout)).transpose(0, 1).float()

    def _finish_layer(self, layer: str, x: Tensor, mixed: Tensor) -> Tensor:
        x = self._norm(f"{layer}.attention_norm", x + self._linear(f"{layer}.out", mixed))
        wide = F.gelu(self._linear(f"{layer}.up", x))
        return self._norm(f"{layer}.output_norm", x + self._linear(f"{layer}.down", wide))

    def _heads(self, x: Tensor) -> Tensor:
        return torch.unflatten(x, -1, (self.architecture.heads, -1))

    def _linear(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]
        return F.linear(x, weight, bias) if weight.ndim == 2 else torch.baddbmm(bias[:, None], x, weight.mT)

    def _norm(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]
        if weight.ndim == 1:
            return F.layer_norm(x, weight.shape, weight, bias, self.architecture.norm_epsilon)
        return F.layer_norm(x, x.shape[-1:], eps=self.architecture.norm_epsilon) * weight[:, None] + bias[:, None]
