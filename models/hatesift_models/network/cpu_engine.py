"""The CPU path: int8 in ONNX Runtime, with neither torch nor transformers in the process."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from hatesift_models.bundle import Bundle
from hatesift_models.errors import HatesiftError
from hatesift_models.network.engine import usable_cores
from hatesift_models.network.weights import Array
from hatesift_models.progress import note

GRAPH_VERSION = 2  # raise it with any change to the graph, so that cached ones are built again
_BLOCK_TOKENS = 512  # keeps a block's activations in the core's cache


class CpuEngine:
    name = "cpu int8"
    is_coarse = True

    def __init__(self, bundle: Bundle, threads: int | None, cache_dir: Path) -> None:
        folder = cache_dir / f"{bundle.checksum[:32]}-cpu{GRAPH_VERSION}"
        if not folder.exists():
            _build(bundle, folder)
        threads = threads or usable_cores()
        self.batch_tokens = 4096 * threads
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._folder, self._int8 = folder, _session(folder / "int8.onnx")
        self._pool = ThreadPoolExecutor(threads, "network")

    def place(self, array: Array) -> Array:
        return array

    @cached_property
    def _fp32(self) -> onnxruntime.InferenceSession:
        return _session(self._folder / "fp32.onnx")

    def __call__(self, windows: Sequence[Sequence[int]], exact: bool = False) -> tuple[Array, Array]:
        session = self._fp32 if exact else self._int8
        results = self._pool.map(lambda ids: session.run(None, {"ids": ids}), _blocks(windows))
        probabilities, vectors = map(np.concatenate, zip(*results, strict=True))
        return probabilities, vectors


def _session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a thread per block scales better than all threads on one small matrix
    options.enable_mem_pattern = False  # it would keep a plan for every shape it meets
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def _blocks(windows: Sequence[Sequence[int]]) -> Iterator[Array]:
    """Rectangles of windows with equal length, which need neither padding nor a mask."""
    for _, run in groupby(windows, len):
        ids = np.array(list(run), np.int64)
        yield from np.array_split(ids, -(-ids.size // _BLOCK_TOKENS))


def _build(bundle: Bundle, folder: Path) -> None:
    """In a process of its own, whose memory goes back to the system."""
    note(f"Preparing model {bundle.manifest.version} for this CPU. This happens once.")
    command = [sys.executable, "-P", "-m", "hatesift_models.network.cpu_build", str(bundle.folder), str(folder)]
    build = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if build.returncode:
        raise HatesiftError(build.stderr.strip().rpartition("\n")[2] or "Preparing the model for this CPU failed.")
