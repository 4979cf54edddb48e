"""Small batches on CUDA, where launching a few hundred kernels takes far longer than running them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hatesift_models.network.layouts import PaddedLayout

Forward = Callable[[Tensor, PaddedLayout], tuple[Tensor, Tensor]]
_POSTS = (1, 8, 32, 128)
_LENGTHS = (32, 64, 96)
_PADDING = -1


class Buckets:
    """The network on a few fixed shapes, each captured as a CUDA graph. One caller at a time."""

    def __init__(self, forward: Forward, device: torch.device, longest: int) -> None:
        shapes = {(posts, min(length, longest)) for posts in _POSTS for length in _LENGTHS}
        # During a swap the old model goes on scoring, on streams of normal priority: this one is never among them.
        capture = None
        if device.type == "cuda":
            capture = {"pool": torch.cuda.graph_pool_handle(), "stream": torch.cuda.Stream(device, -1)}
        # The largest is captured first, so that the others fit in the memory that it leaves.
        largest_first = sorted(shapes, key=np.prod, reverse=True)
        self._buckets = {shape: _Bucket(forward, shape, device, capture) for shape in largest_first}

    def fitting(self, windows: Sequence[Sequence[int]]) -> "_Bucket | None":
        """The smallest that holds these windows, which are sorted by length."""
        for (posts, length), bucket in reversed(self._buckets.items()):
            if len(windows) <= posts and len(windows[-1]) <= length:
                return bucket
        return None


class _Bucket:
    """It keeps no bound method of its own. Such a cycle would hold a replaced model on the card."""

    def __init__(self, forward: Forward, shape: tuple[int, int], device: torch.device, capture: Any) -> None:
        self._forward = forward
        self._ids = torch.zeros(shape, dtype=torch.int64, device=device)
        self._graph: torch.cuda.CUDAGraph | None = None
        if capture is not None:
            self._run()  # the libraries set themselves up on a first call, which must not be captured
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local", **capture):
                self._run()

    def __call__(self, windows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """Views of buffers that the next call to any bucket may overwrite."""
        ids = np.full(self._ids.shape, _PADDING)
        ids[:, 0] = 0  # a row with no token at all would divide by zero
        for row, window in zip(ids, windows, strict=False):
            row[: len(window)] = window
        self._ids.copy_(torch.from_numpy(ids))
        if self._graph is None:
            self._run()
        else:
            self._graph.replay()
        logits, vectors = self._results
        return logits[: len(windows)], vectors[: len(windows)]

    def _run(self) -> None:
        self._results = self._forward(self._ids.clamp(min=0).flatten(), PaddedLayout(self._ids != _PADDING))
