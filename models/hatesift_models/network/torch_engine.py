"""CUDA in half precision. With other arguments it is the plain path that the fast ones are checked against."""

import threading
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch

from hatesift_models.bundle import Bundle
from hatesift_models.network.backbone import load_tuned
from hatesift_models.network.packed import PackedNetwork
from hatesift_models.network.weights import Array


class TorchEngine:
    batch_tokens = 65_536

    def __init__(self, bundle: Bundle, device: str = "cuda", dtype: torch.dtype = torch.float16) -> None:
        tuned = load_tuned(bundle)
        self.name = f"{device} {str(dtype).removeprefix('torch.')}"
        self.tokenizer = tuned.tokenizer
        self._network = PackedNetwork(tuned.architecture, tuned.weights, device, dtype)
        self._card = threading.Lock()

    def __call__(self, windows: Sequence[Sequence[int]]) -> tuple[Array, Array]:
        # Long posts can make one batch many times the budget, so memory is bounded here.
        parts = np.cumsum([len(window) for window in windows]) // self.batch_tokens
        edges = [0, *np.flatnonzero(np.diff(parts)) + 1, len(windows)]
        results = [self._run(windows[start:end]) for start, end in pairwise(edges)]
        probabilities, vectors = map(np.concatenate, zip(*results, strict=True))
        return probabilities, vectors

    def _run(self, windows: Sequence[Sequence[int]]) -> tuple[Array, Array]:
        with self._card, torch.inference_mode():
            tokens, layout = self._network.trunk(windows)
            probabilities = self._network.members(tokens, layout).softmax(-1)
            return probabilities.cpu().numpy(), layout.mean(tokens).cpu().numpy()
