"""The CPU path: int8 in ONNX Runtime, with neither torch nor transformers in the process."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain, groupby, pairwise
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from hatesift_models.bundle import Bundle
from hatesift_models.network.cpu_forms import CpuForm
from hatesift_models.network.engine import usable_cores
from hatesift_models.network.weights import Array
from hatesift_models.network.word_table import WordTable

_BLOCK_TOKENS = 512  # keeps a block's activations in the core's cache


class CpuEngine:
    name = "cpu int8"
    is_coarse = True

    def __init__(self, bundle: Bundle, threads: int | None, cache_dir: Path) -> None:
        self._form = CpuForm(bundle, cache_dir)
        folder = self._form.folder
        threads = threads or usable_cores()
        self.batch_tokens = 4096 * threads
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._words = WordTable.load(folder)
        self._int8 = _session(folder / "int8.onnx")
        self._pool = ThreadPoolExecutor(threads, "network")

    def place(self, array: Array) -> Array:
        return array

    @cached_property
    def _fp32(self) -> onnxruntime.InferenceSession:
        return _session(self._form.folder / "fp32.onnx")

    def __call__(self, windows: Sequence[Sequence[int]], exact: bool = False) -> tuple[Array, Array]:
        session = self._fp32 if exact else self._int8
        results = self._pool.map(lambda block: session.run(None, graph_inputs(block, self._words)), _blocks(windows))
        logits, vectors = map(np.concatenate, zip(*results, strict=True))
        return logits, vectors


def _session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a thread per block scales better than all threads on one small matrix
    options.enable_mem_pattern = False  # it would keep a plan for every shape it meets
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def graph_inputs(windows: Sequence[Sequence[int]], words: WordTable) -> dict[str, Array]:
    """A run of windows with equal length is its span of tokens, its span of windows, and its shape."""
    lengths = list(map(len, windows))
    bounds, runs, first = np.cumsum([0, *lengths]), [], 0
    for length, run in groupby(lengths):
        last = first + len(list(run))
        runs.append([bounds[first], bounds[last], first, last, last - first, length, -1])
        first = last
    return {
        "words": words.rows(np.fromiter(chain.from_iterable(windows), np.int64)),
        "positions": np.arange(bounds[-1]) - bounds[:-1].repeat(lengths),
        "firsts": bounds[:-1],
        "runs": np.array(runs),
    }


def _blocks(windows: Sequence[Sequence[int]]) -> list[Sequence[Sequence[int]]]:
    """With about as many tokens each."""
    ends = np.cumsum(list(map(len, windows)))
    count = -(-ends[-1] // _BLOCK_TOKENS)
    edges = [0, *np.flatnonzero(np.diff((ends - 1) * count // ends[-1])) + 1, len(windows)]
    return [windows[start:end] for start, end in pairwise(edges)]
