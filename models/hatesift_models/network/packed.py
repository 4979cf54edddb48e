"""The network in torch, for training and for CUDA. Posts lie end to end, so nothing is padded."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hatesift_models.arrays import Weights
from hatesift_models.network.layouts import AnyLayout, Layout, upload
from hatesift_models.network.weights import Architecture

_TOKEN_STEP = 64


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
        ids, layout = self.pack(posts)
        return self.layers(self.embed(ids, layout), layout, 0, stop), layout

    def trunk_in_few_shapes(self, posts: Sequence[Sequence[int]]) -> tuple[Tensor, Layout]:
        """The same result. On a CPU, bfloat16 compiles a kernel for each shape, so a filler rounds the tokens up."""
        if not torch.is_autocast_enabled("cpu"):
            return self.trunk(posts)
        lengths = [len(post) for post in posts]
        filler = [0] * (_TOKEN_STEP - sum(lengths) % _TOKEN_STEP)
        tokens, _ = self.trunk([*posts, filler])
        return tokens[: sum(lengths)], Layout.of(lengths, self.device)

    def pack(self, posts: Sequence[Sequence[int]]) -> tuple[Tensor, Layout]:
        ids = np.fromiter(chain.from_iterable(posts), np.int64)
        return upload(ids, self.device), Layout.of([len(post) for post in posts], self.device)

    def embed(self, ids: Tensor, layout: AnyLayout) -> Tensor:
        x = self.tensors["embeddings.words"][ids] + self.tensors["embeddings.positions"][layout.positions]
        return self._norm("embeddings.norm", x)

    def layers(self, x: Tensor, layout: AnyLayout, start: int, stop: int | None = None) -> Tensor:
        for depth in range(self.architecture.trunk_layers)[start:stop]:
            layer = f"layers.{depth}"
            query, key, value = (self._heads(self._linear(f"{layer}.{part}", x)) for part in ("query", "key", "value"))
            x = self._finish_layer(layer, x, layout.attend(query, key, value).flatten(1))
        return x

    def members(self, tokens: Tensor, layout: AnyLayout, dropout: float = 0) -> Tensor:
        """The trunk's output to logits, [posts, members, outputs].

        Only [CLS] is classified. So each member's key matrix is folded into that one query, its value
        matrix is applied after mixing, and no matrix meets any other token.
        """
        key, value = (
            self.tensors[f"members.{part}.weight"].unflatten(1, (self.architecture.heads, -1))
            for part in ("key", "value")
        )
        count, heads, head_width, _ = key.shape
        first = layout.first(tokens).expand(count, -1, -1)
        query = self._heads(self._linear("members.query", first)) * head_width**-0.5
        probes = torch.einsum("mphd,mhdw->pmhw", query, key).flatten(1, 2)  # the key bias cancels in softmax
        pooled = layout.pool(probes, tokens)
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
        weight = self.tensors[f"{name}.weight"]
        bias = self.tensors[f"{name}.bias"]
        return F.linear(x, weight, bias) if weight.ndim == 2 else torch.baddbmm(bias[:, None], x, weight.mT)

    def _norm(self, name: str, x: Tensor) -> Tensor:
        weight = self.tensors[f"{name}.weight"]
        bias = self.tensors[f"{name}.bias"]
        if weight.ndim == 1:
            return F.layer_norm(x, weight.shape, weight, bias, self.architecture.norm_epsilon)
        return F.layer_norm(x, x.shape[-1:], eps=self.architecture.norm_epsilon) * weight[:, None] + bias[:, None]
