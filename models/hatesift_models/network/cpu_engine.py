"""The CPU path: int8 in ONNX Runtime, with neither torch nor transformers in the process."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cached_property, partial
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from hatesift_models.arrays import Array, Network, equal_spans
from hatesift_models.bundle import Bundle
from hatesift_models.network.cpu_forms import CpuForm
from hatesift_models.network.word_table import WordTable

_BLOCK_TOKENS = 512  # A block's activations then stay in the core's cache.


class CpuEngine:
    name = "cpu int8"
    is_coarse = True

    def __init__(self, bundle: Bundle, threads: int, cache_dir: Path) -> None:
        self._form = CpuForm(bundle, cache_dir)
        folder = self._form.folder
        self.batch_tokens = 4096 * threads
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._words = WordTable.load(folder)
        self._int8 = _session(folder / "int8.onnx")
        self._pool = ThreadPoolExecutor(threads, "network")
        self.screen: Network | None = None
        if bundle.has("screen"):
            self.screen = partial(_run, _session(folder / "screen.onnx"), self._words, self._pool)

    def place(self, array: Array) -> Array:
        return array

    @cached_property
    def _fp32(self) -> onnxruntime.InferenceSession:
        return _session(self._form.folder / "fp32.onnx")

    def __call__(self, windows: Sequence[Sequence[int]], exact: bool = False) -> tuple[Array, Array]:
        return _run(self._fp32 if exact else self._int8, self._words, self._pool, windows)


def _run(
    session: onnxruntime.InferenceSession, words: WordTable, pool: Executor, windows: Sequence[Sequence[int]]
) -> tuple[Array, Array]:
    results = pool.map(lambda block: session.run(None, graph_inputs(block, words)), _blocks(windows))
    logits, vectors = map(np.concatenate, zip(*results, strict=True))
    return logits, vectors


def _session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a thread per block scales better than all threads on one small matrix
    options.enable_mem_pattern = False  # it would keep a plan for every shape it meets
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def graph_inputs(windows: Sequence[Sequence[int]], words: WordTable) -> dict[str, Array]:
    """A run is neighbouring windows of equal length. Its row holds its span of tokens, of windows, and its shape."""
    lengths = list(map(len, windows))
    bounds = np.cumsum([0, *lengths])
    runs = []
    first = 0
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
    """Divides the windows into blocks that have about as many tokens each."""
    ends = np.cumsum(list(map(len, windows)))
    count = math.ceil(ends[-1] / _BLOCK_TOKENS)
    return [windows[span] for span in equal_spans((ends - 1) * count // ends[-1])]
