"""Where posts lie among a batch's tokens, and the steps that must not cross from one post to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn

from hatesift_models.arrays import Array

# On Hopper and later torch prefers cuDNN's attention, which builds a plan for each new shape and keeps it for ever.
# That takes far longer than attention itself, and nearly every batch of ours has a new shape. The switch is the whole
# process's, so a context manager around each call would race between threads.
torch.backends.cuda.enable_cudnn_sdp(False)


def upload(array: Array, device: torch.device) -> Tensor:
    """From pinned memory, a copy does not wait for the card's earlier work."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def has_flash_attention(query: Tensor) -> bool:
    """The kernel takes half precision on Ampere or later, and heads whose width is a multiple of 8, up to 256."""
    head_width = query.shape[-1]
    if not query.is_cuda or query.element_size() != 2 or head_width % 8 or head_width > 256:
        return False
    return torch.cuda.get_device_capability(query.device) >= (8, 0)


def _for_small_shapes(tensor: Tensor) -> Tensor:
    """On a CPU, bfloat16 compiles a kernel for every new shape, which costs far more than attention itself."""
    return tensor.float() if tensor.is_cpu else tensor


@dataclass(frozen=True)
class Layout:
    """Posts end to end, with no padding. Sort them by length: equal neighbours share a kernel."""

    runs: list[tuple[int, int]]  # For each run of equally long posts: their number and their length.
    bounds: Tensor
    positions: Tensor

    @classmethod
    def of(cls, lengths: Sequence[int], device: torch.device) -> "Layout":
        bounds = np.cumsum([0, *lengths], dtype=np.int32)
        positions = np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)
        runs = [(len(list(run)), length) for length, run in groupby(lengths)]
        return cls(runs, upload(bounds, device), upload(positions, device))

    def first(self, tokens: Tensor) -> Tensor:
        return tokens[self.bounds[:-1]]

    def mean(self, tokens: Tensor) -> Tensor:
        return torch.cat([block.mean(1, dtype=torch.float32) for block in self._blocks(tokens)])

    def peak(self, tokens: Tensor) -> Tensor:
        return torch.cat([block.amax(1) for block in self._blocks(tokens)])

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Self-attention inside each post, on [tokens, heads, head width]."""
        if has_flash_attention(query):
            longest = max(length for _, length in self.runs)
            return varlen_attn(query, key, value, self.bounds, self.bounds, longest, longest)  # type: ignore[return-value]
        runs = zip(*(self._blocks(_for_small_shapes(x)) for x in (query, key, value)), strict=True)
        mixed = (F.scaled_dot_product_attention(*(x.transpose(1, 2) for x in run)) for run in runs)
        with torch.autocast("cpu", enabled=False):
            return torch.cat([block.transpose(1, 2).flatten(0, 1) for block in mixed])

    def pool(self, probes: Tensor, tokens: Tensor) -> Tensor:
        """Each post's tokens, weighted by their likeness to each of its probes, [posts, probes, width]."""
        probes_by_run = _for_small_shapes(probes).split([posts for posts, _ in self.runs])
        runs = zip(probes_by_run, self._blocks(_for_small_shapes(tokens)), strict=True)
        with torch.autocast("cpu", enabled=False):
            return torch.cat([(probe @ block.mT).softmax(-1) @ block for probe, block in runs])

    def _blocks(self, tokens: Tensor) -> list[Tensor]:
        """[tokens, ...] as one [posts, length, ...] view per run."""
        pieces = tokens.split([posts * length for posts, length in self.runs])
        return [piece.unflatten(0, run) for piece, run in zip(pieces, self.runs, strict=True)]


@dataclass(frozen=True)
class PaddedLayout:
    """The same steps on a rectangle, whose fixed shape a CUDA graph needs."""

    is_real: Tensor  # [posts, length]

    @property
    def positions(self) -> Tensor:
        posts, length = self.is_real.shape
        return torch.arange(length, device=self.is_real.device).repeat(posts)

    def first(self, tokens: Tensor) -> Tensor:
        return self._block(tokens)[:, 0]

    def mean(self, tokens: Tensor) -> Tensor:
        is_real = self.is_real[..., None]
        return (self._block(tokens) * is_real).sum(1, dtype=torch.float32) / is_real.sum(1)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = (self._block(x).transpose(1, 2) for x in (query, key, value))
        mixed = F.scaled_dot_product_attention(query, key, value, self.is_real[:, None, None])
        return mixed.transpose(1, 2).flatten(0, 1)

    def pool(self, probes: Tensor, tokens: Tensor) -> Tensor:
        block = self._block(tokens)
        return (probes @ block.mT).masked_fill(~self.is_real[:, None], -torch.inf).softmax(-1) @ block

    def _block(self, tokens: Tensor) -> Tensor:
        return torch.unflatten(tokens, 0, self.is_real.shape)


AnyLayout = Layout | PaddedLayout
