"""CUDA in half precision. With other arguments it is the plain path that the fast ones are checked against."""

import logging
import threading
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hatesift_models.network.backbone import Tuned
from hatesift_models.network.buckets import Buckets
from hatesift_models.network.engine import LANE
from hatesift_models.network.layouts import AnyLayout
from hatesift_models.network.packed import PackedNetwork
from hatesift_models.network.weights import Array

log = logging.getLogger(__name__)


class TorchEngine:
    is_coarse = False

    def __init__(self, tuned: Tuned, device: str = "cuda", dtype: torch.dtype = torch.float16) -> None:
        self.name = f"{device} {str(dtype).removeprefix('torch.')}"
        self.tokenizer = tuned.tokenizer
        self.batch_tokens = 65_536
        self._device, self._shared_layers = torch.device(device), tuned.shared_layers
        self._branches = [PackedNetwork(tuned.architecture, weights, device, dtype) for weights in tuned.branches]
        with torch.inference_mode():
            self._buckets = Buckets(self.forward, self._device, len(tuned.branches[0]["embeddings.positions"]))
        self._one_bucket = threading.Lock()
        self._lane = threading.local()

    def place(self, array: Array) -> Any:
        return torch.tensor(array, device=self._device)

    @torch.inference_mode()
    def __call__(self, windows: Sequence[Sequence[int]], exact: bool = False) -> tuple[Array, Any]:
        # With a stream for each scoring thread, one batch is copied while another is computed.
        is_lane = self._device.type == "cuda" and threading.current_thread().name.startswith(LANE)
        if is_lane and not hasattr(self._lane, "stream"):
            self._lane.stream = torch.cuda.Stream(self._device)
            torch.cuda.set_stream(self._lane.stream)
        if bucket := self._buckets.fitting(windows):
            with self._one_bucket:
                logits, vectors = bucket(windows)
                vectors = vectors.clone()
                return logits.cpu().numpy(), vectors  # the copy waits for the clone too
        logits, vectors = self.packed(windows)
        return logits.cpu().numpy(), vectors

    def packed(self, windows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """Long posts can make one batch many times the budget, so memory is bounded here."""
        while True:
            ends = np.cumsum([len(window) for window in windows])
            edges = [0, *np.flatnonzero(np.diff(ends // self.batch_tokens)) + 1, len(windows)]
            try:
                parts = [self.forward(*self._branches[0].pack(windows[start:end])) for start, end in pairwise(edges)]
            except torch.OutOfMemoryError:
                if self.batch_tokens <= len(windows[-1]):
                    raise
                self.batch_tokens = min(self.batch_tokens, int(ends[-1])) // 2
                log.warning("The card is out of memory: going on with %d tokens at a time", self.batch_tokens)
            else:
                logits, vectors = map(torch.cat, zip(*parts, strict=True))
                return logits, vectors

    def forward(self, ids: Tensor, layout: AnyLayout) -> tuple[Tensor, Tensor]:
        """Token ids on the card to logits and sentence vectors there."""
        first, depth = self._branches[0], self._shared_layers
        shared = first.layers(first.embed(ids, layout), layout, 0, depth) if depth else None
        logits, vectors = [], []
        for branch in self._branches:
            tokens = branch.layers(branch.embed(ids, layout) if shared is None else shared, layout, depth)
            logits.append(branch.members(tokens, layout))
            vectors.append(layout.mean(tokens))
        return torch.cat(logits, 1), torch.stack(vectors).mean(0)
