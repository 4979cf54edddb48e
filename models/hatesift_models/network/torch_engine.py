"""CUDA in half precision. With other arguments it is the plain path that the fast ones are checked against."""

import threading
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch

from hatesift_models.network.backbone import Tuned
from hatesift_models.network.packed import PackedNetwork
from hatesift_models.network.weights import Array


class TorchEngine:
    batch_tokens = 65_536
    is_coarse = False

    def __init__(self, tuned: Tuned, device: str = "cuda", dtype: torch.dtype = torch.float16) -> None:
        self.name = f"{device} {str(dtype).removeprefix('torch.')}"
        self.tokenizer = tuned.tokenizer
        self._shared_layers = tuned.shared_layers
        self._branches = [PackedNetwork(tuned.architecture, weights, device, dtype) for weights in tuned.branches]
        self._card = threading.Lock()

    def __call__(self, windows: Sequence[Sequence[int]], exact: bool = False) -> tuple[Array, Array]:
        # Long posts can make one batch many times the budget, so memory is bounded here.
        parts = np.cumsum([len(window) for window in windows]) // self.batch_tokens
        edges = [0, *np.flatnonzero(np.diff(parts)) + 1, len(windows)]
        results = [self._run(windows[start:end]) for start, end in pairwise(edges)]
        probabilities, vectors = map(np.concatenate, zip(*results, strict=True))
        return probabilities, vectors

    def _run(self, windows: Sequence[Sequence[int]]) -> tuple[Array, Array]:
        with self._card, torch.inference_mode():
            shared, layout = self._branches[0].trunk(windows, self._shared_layers)
            logits, vectors = [], []
            for branch in self._branches:
                tokens = (
                    branch.layers(shared, layout, self._shared_layers)
                    if self._shared_layers
                    else branch.trunk(windows)[0]
                )
                logits.append(branch.members(tokens, layout))
                vectors.append(layout.mean(tokens))
            return torch.cat(logits, 1).softmax(-1).cpu().numpy(), torch.stack(vectors).mean(0).cpu().numpy()
