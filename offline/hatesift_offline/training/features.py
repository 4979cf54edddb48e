"""One pass of the tuned trunk over the examples, kept on disk for the members and the stack."""

import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hatesift_models.arrays import Array
from hatesift_models.network.layouts import Layout
from hatesift_models.network.packed import PackedNetwork
from hatesift_models.progress import progress
from hatesift_models.text.windows import Windower
from hatesift_offline.training.descent import mixed_precision

_POSTS_A_PASS = 64
_POSTS_A_GATHER = 256
_TEXTS_A_TOKENISING = 1024

log = logging.getLogger(__name__)


class Encoded:
    """Each text's first window: its words and ids, and the trunk's sentence vector and tokens (in fp16)."""

    def __init__(self, network: PackedNetwork, windower: Windower, texts: Sequence[str], path: Path) -> None:
        windows = []
        for start in range(0, len(texts), _TEXTS_A_TOKENISING):
            windows += windower.first(texts[start : start + _TEXTS_A_TOKENISING])
        self.texts = [window.text for window in windows]
        cut = sum(len(kept) < len(whole) for kept, whole in zip(self.texts, texts, strict=True))
        if cut:
            log.info("%d of %d posts are longer than the window, and count by their start", cut, len(texts))
        self._ids = [window.ids for window in windows]
        self._lengths = np.array([len(ids) for ids in self._ids])
        self._starts = np.cumsum(self._lengths) - self._lengths
        if not path.exists():
            self._write(network, path)
        self._tokens = np.asarray(np.load(path, mmap_mode="r"))
        self.vectors = np.stack([self._of(n).mean(0, dtype=np.float32) for n in range(len(texts))])

    def tokens(self, network: PackedNetwork, indices: Array) -> tuple[Array, Tensor, Layout]:
        """The indices sorted by length, and the input of the network's last layer for them.

        A network that holds only a last layer gets it from disk; any other computes its own.
        """
        indices = indices[np.argsort(self._lengths[indices], kind="stable")]
        if "embeddings.words" in network.tensors:
            with mixed_precision(network.device):
                return indices, *network.trunk_in_few_shapes([self._ids[n] for n in indices])
        tokens = torch.from_numpy(np.concatenate([self._of(n) for n in indices])).to(network.device).float()
        return indices, tokens, Layout.of(self._lengths[indices].tolist(), network.device)

    def gather(self, compute: Callable[[Array], tuple[Array, Tensor]], indices: Array | None = None) -> Array:
        """Runs `compute` over batches, and puts the rows that it returns back into the order of `indices`."""
        indices = np.arange(len(self.texts)) if indices is None else indices
        by_length = np.argsort(self._lengths[indices], kind="stable")
        batches = np.array_split(indices[by_length], len(indices) // _POSTS_A_GATHER + 1)
        with torch.no_grad():
            parts = [compute(batch)[1].cpu().numpy() for batch in batches]
        return np.asarray(np.concatenate(parts)[np.argsort(by_length)])

    def _of(self, index: int) -> Array:
        return self._tokens[self._starts[index] : self._starts[index] + self._lengths[index]]

    @torch.inference_mode()
    def _write(self, network: PackedNetwork, path: Path) -> None:
        shape = (int(self._lengths.sum()), network.tensors["embeddings.words"].shape[1])
        partial = path.with_suffix(".partial")
        mapped = np.lib.format.open_memmap(partial, "w+", np.float16, shape)
        self._tokens = mapped
        passes = np.array_split(np.argsort(self._lengths), math.ceil(len(self._ids) / _POSTS_A_PASS))
        np.random.default_rng(0).shuffle(passes)  # Short passes first would make the estimate of the time too low.
        for indices in progress(passes, f"Encoding {path.stem}", unit="batch", leave=False):
            with mixed_precision(network.device):
                tokens, _ = network.trunk_in_few_shapes([self._ids[n] for n in indices])
            for index, post in zip(indices, tokens.half().cpu().split(self._lengths[indices].tolist()), strict=True):
                self._of(index)[:] = post.numpy()
        mapped.flush()
        partial.replace(path)
