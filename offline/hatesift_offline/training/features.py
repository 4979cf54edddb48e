"""One pass of the tuned trunk over the examples, kept on disk for the members and the stack."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hatesift_models.network.packed import Layout, PackedNetwork
from hatesift_models.network.weights import Array
from hatesift_models.progress import progress
from hatesift_models.text.windows import Windower

_POSTS_A_PASS = 64


class TrunkOutputs:
    """Each text's first window: its words, its sentence vector, and its tokens in fp16."""

    def __init__(self, network: PackedNetwork, windower: Windower, texts: Sequence[str], path: Path) -> None:
        windows = [cut[0] for start in range(0, len(texts), 1024) for cut in windower(texts[start : start + 1024])]
        self.texts = [window.text for window in windows]
        self._lengths = np.array([len(window.ids) for window in windows])
        self._starts = np.cumsum(self._lengths) - self._lengths
        self._device = network.device
        if not path.exists():
            self._write(network, [window.ids for window in windows], path)
        self._tokens = np.load(path, mmap_mode="r")
        self.vectors = np.stack([self._of(n).mean(0, dtype=np.float32) for n in range(len(texts))])

    def batch(self, indices: Array) -> tuple[Array, Tensor, Layout]:
        """The indices sorted by length, with their packed tokens."""
        indices = indices[np.argsort(self._lengths[indices], kind="stable")]
        tokens = torch.from_numpy(np.concatenate([self._of(n) for n in indices])).to(self._device).float()
        return indices, tokens, Layout.of(self._lengths[indices].tolist(), self._device)

    def _of(self, index: int) -> Array:
        return np.asarray(self._tokens[self._starts[index] : self._starts[index] + self._lengths[index]])

    @torch.inference_mode()
    def _write(self, network: PackedNetwork, ids: list[list[int]], path: Path) -> None:
        shape = (int(self._lengths.sum()), network.tensors["embeddings.words"].shape[1])
        partial = path.with_suffix(".partial")
        self._tokens = np.lib.format.open_memmap(partial, "w+", np.float16, shape)
        passes = np.array_split(np.argsort(self._lengths), -(-len(ids) // _POSTS_A_PASS))
        np.random.default_rng(0).shuffle(passes)  # keeps the time estimate honest
        for indices in progress(passes, f"Encoding the {path.stem} split", unit="batch"):
            tokens, _ = network.trunk([ids[n] for n in indices])
            for index, post in zip(indices, tokens.half().cpu().split(self._lengths[indices].tolist()), strict=True):
                self._of(index)[:] = post.numpy()
        self._tokens.flush()
        partial.replace(path)
