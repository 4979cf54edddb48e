"""CUDA in half precision. With other arguments it is the plain path that the fast ones are checked against."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hatesift_models.arrays import Array, Network, equal_spans
from hatesift_models.network.backbone import Tuned
from hatesift_models.network.buckets import Buckets
from hatesift_models.network.layouts import AnyLayout
from hatesift_models.network.packed import PackedNetwork

RECOVERY_BATCHES = 100  # After this many good batches, a limit that was set for lack of memory is doubled.
_STREAMS = 2  # one batch is copied while another is computed

log = logging.getLogger(__name__)


class Branches:
    """The network. It is apart from the engine, so that the buckets can hold it without a cycle."""

    def __init__(self, tuned: Tuned, device: str, dtype: torch.dtype) -> None:
        self._shared_layers = tuned.shared_layers
        self._branches = [PackedNetwork(tuned.architecture, weights, device, dtype) for weights in tuned.branches]
        self.pack = self._branches[0].pack

    def forward(self, ids: Tensor, layout: AnyLayout) -> tuple[Tensor, Tensor]:
        """Token ids on the card to logits and sentence vectors there."""
        first = self._branches[0]
        depth = self._shared_layers
        shared = first.layers(first.embed(ids, layout), layout, 0, depth) if depth else None
        logits = []
        vectors = []
        for branch in self._branches:
            start = branch.embed(ids, layout) if shared is None else shared
            tokens = branch.layers(start, layout, depth)
            logits.append(branch.members(tokens, layout))
            vectors.append(layout.mean(tokens))
        return torch.cat(logits, 1), torch.stack(vectors).mean(0)


class TorchEngine:
    is_coarse = False
    screen: Network | None = None  # A card reads posts faster than its host can prepare them, so it reads them all.

    def __init__(self, tuned: Tuned, device: str = "cuda", dtype: torch.dtype = torch.float16) -> None:
        self.name = f"{device} {str(dtype).removeprefix('torch.')}"
        self.tokenizer = tuned.tokenizer
        self.batch_tokens = 65_536
        self.network = Branches(tuned, device, dtype)
        self._device = torch.device(device)
        with torch.inference_mode():
            self._buckets = Buckets(self.network.forward, self._device, len(tuned.branches[0]["embeddings.positions"]))
        self._one_bucket = threading.Lock()
        self._streams = cycle([torch.cuda.Stream(self._device) for _ in range(_STREAMS)]) if device == "cuda" else None
        self._memory_limit: int | None = None  # In tokens. It is set when the card runs out of memory.
        self._good_batches = 0

    def place(self, array: Array) -> Any:
        return torch.tensor(array, device=self._device)

    @torch.inference_mode()
    def __call__(self, windows: Sequence[Sequence[int]], exact: bool = False) -> tuple[Array, Any]:
        """With `exact`, even a small batch goes the way of large ones, so that a check of the model tries both."""
        bucket = None if exact else self._buckets.fitting(windows)
        with self._next_stream():
            if bucket is None:
                logits, vectors = self.packed(windows)
                on_host = logits.cpu().numpy()
            else:
                with self._one_bucket:
                    logits, vectors = bucket(windows)
                    vectors = vectors.clone()
                    on_host = logits.cpu().numpy()
        # The copy to the host has waited for the vectors too. Their memory is not reused while the caller's stream,
        # which is another, still works on them.
        if vectors.is_cuda:
            vectors.record_stream(torch.cuda.current_stream())
        return on_host, vectors

    def packed(self, windows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """Long posts can make one batch many times the budget, so memory is bounded here."""
        ends = np.cumsum([len(window) for window in windows])
        while True:
            limit = self._memory_limit or self.batch_tokens
            groups = [windows[span] for span in equal_spans(ends // limit)]
            try:
                parts = [self.network.forward(*self.network.pack(group)) for group in groups]
            except torch.OutOfMemoryError:
                if limit <= len(windows[-1]):
                    raise
                self._memory_limit = min(limit, int(ends[-1])) // 2
                self._good_batches = 0
                log.warning("The card is out of memory: going on with %d tokens at a time", self._memory_limit)
            else:
                self._recover()
                logits, vectors = map(torch.cat, zip(*parts, strict=True))
                return logits, vectors

    def _recover(self) -> None:
        """Memory may have been short only for a while, as during a swap or a refresh on the same card."""
        limit = self._memory_limit
        self._good_batches += 1
        if limit is not None and self._good_batches >= RECOVERY_BATCHES:
            self._memory_limit = 2 * limit if 2 * limit < self.batch_tokens else None
            self._good_batches = 0

    @contextmanager
    def _next_stream(self) -> Iterator[None]:
        """Calls take the streams in turn, whichever thread they are in. The thread's own stream is put back."""
        if self._streams is None:
            yield
        else:
            with torch.cuda.stream(next(self._streams)):
                yield
