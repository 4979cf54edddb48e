"""The network as an ONNX graph, for a block of windows that lie end to end.

Dense layers take all tokens at once, so their weights are read once a block. Attention goes by runs of windows
with equal length, which needs no padding: a window gets the same arithmetic in any company.

Activations are quantised token by token. One scale for a whole tensor, ONNX Runtime's usual way, is
twice as lossy and lets a post's neighbours move its score.
"""

from functools import partial
from pathlib import Path

import numpy as np

from hatesift_models.arrays import Array
from hatesift_models.network.backbone import Tuned
from hatesift_models.network.graph import GraphBuilder
from hatesift_models.network.weights import quantise_rows

# Without VNNI, x86 adds two products in 16 bits: 2 x 255 x 64 is the most that cannot overflow.
_WEIGHT_LIMIT = 64
_GELU_FLOOR = 0.17
_ZERO = np.uint8(128)


def save_graph(tuned: Tuned, path: Path, int8: bool) -> None:
    """The graph turns `cpu_engine.graph_inputs` into logits [windows, members, outputs] and sentence vectors."""
    builder = _Builder(tuned, int8)
    depths = range(tuned.architecture.trunk_layers)
    shared = builder.layers(builder.embed(0), depths[: tuned.shared_layers])
    logits = []
    vectors = []
    for n, branch in enumerate(tuned.branches):
        builder.weights = branch
        start = shared if tuned.shared_layers else builder.embed(n)
        tokens = builder.layers(start, depths[tuned.shared_layers :])
        logits.append(builder.members(tokens))
        vectors.append(builder.by_run(builder.mean, [tokens]))
    builder.save([builder.op("Concat", *logits, axis=1), builder.op("Mean", *vectors)], path)


class _Builder(GraphBuilder):
    def __init__(self, tuned: Tuned, int8: bool) -> None:
        super().__init__()
        self.int8 = int8
        self.weights = tuned.branches[0]
        self.architecture = tuned.architecture
        self.width = self.weights["embeddings.words"].shape[1]

    def embed(self, branch: int) -> str:
        table = self.op("Mod", [branch], self.op("Shape", "words", end=1))  # the first, where there is only one
        words = self.op("Gather", "words", table)
        positions = self.op("Gather", self.weights["embeddings.positions"], "positions")
        return self.norm("embeddings.norm", self.op("Add", words, positions))

    def layers(self, x: str, depths: range) -> str:
        for depth in depths:
            layer = f"layers.{depth}"
            parts = [f"{layer}.{part}" for part in ("query", "key", "value")]
            bias = np.concatenate([self.weights[f"{part}.bias"] for part in parts])
            projected = self.products(x, *(self.weights[f"{part}.weight"] for part in parts))
            mixed = self.by_run(partial(self.attend, bias), projected)
            x = self.finish_layer(layer, x, self.op("Reshape", mixed, [1, -1, self.width]))
        return x

    def attend(self, bias: Array, query: str, key: str, value: str) -> str:
        mixed = self.op("MultiHeadAttention", query, key, value, bias, num_heads=self.architecture.heads)
        return self.op("Reshape", mixed, [-1, self.width])

    def pool(self, tokens: str, probes: str) -> str:
        return self.op("MatMul", self.op("Softmax", self.op("FusedMatMul", probes, tokens, transB=1)), tokens)

    def members(self, tokens: str) -> str:
        """As in `packed.py`: the key matrix is folded into [CLS]'s query, and the value matrix comes last."""
        heads = self.architecture.heads
        key, value = (
            self.weights[f"members.{part}.weight"].reshape(-1, self.width // heads, self.width)
            for part in ("key", "value")
        )
        members = len(key) // heads
        first = self.op("Gather", tokens, "firsts", axis=1)
        first = self.op("Expand", first, [members, 1, 1])
        query = self.op("Reshape", self.linear("members.query", first), [0, 0, heads, -1])
        query = self.op("Reshape", self.op("Transpose", query, perm=[0, 2, 1, 3]), [len(key), -1, key.shape[1]])
        probes = self.op("Transpose", self.op("MatMul", query, key * key.shape[1] ** -0.5), perm=[1, 0, 2])
        pooled = self.op("Transpose", self.by_run(self.pool, [tokens], [probes]), perm=[1, 0, 2])
        mixed = self.op("Reshape", self.op("MatMul", pooled, value.mT), [members, heads, -1, key.shape[1]])
        mixed = self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])
        x = self.finish_layer("members", first, self.op("Add", mixed, self.weights["members.value.bias"][:, None]))
        logits = self.op("MatMul", x, self.weights["members.head.weight"].mT)
        logits = self.op("Add", logits, self.weights["members.head.bias"][:, None])
        return self.op("Transpose", logits, perm=[1, 0, 2])

    def finish_layer(self, layer: str, x: str, mixed: str) -> str:
        x = self.norm(f"{layer}.attention_norm", self.op("Add", x, self.linear(f"{layer}.out", mixed)))
        wide = self.op("Gelu", self.linear(f"{layer}.up", x))
        return self.norm(f"{layer}.output_norm", self.op("Add", x, self.linear(f"{layer}.down", wide)))

    def norm(self, name: str, x: str) -> str:
        weight, bias = (self.per_member(self.weights[f"{name}.{kind}"]) for kind in ("weight", "bias"))
        return self.op("LayerNormalization", x, weight, bias, epsilon=self.architecture.norm_epsilon)

    def linear(self, name: str, x: str) -> str:
        weight = self.weights[f"{name}.weight"]
        is_gelu = name.endswith(".down")
        if weight.ndim == 2:
            (product,) = self.products(x, weight, is_gelu=is_gelu)
        else:  # one by one, since only a plain matrix is packed ahead of time
            own = [
                self.products(self.op("Slice", x, [n], [n + 1]), matrix, is_gelu=is_gelu)[0]
                for n, matrix in enumerate(weight)
            ]
            product = self.op("Concat", *own, axis=0)
        return self.op("Add", product, self.per_member(self.weights[f"{name}.bias"]))

    def products(self, x: str, *matrices: Array, is_gelu: bool = False) -> list[str]:
        """`x` times each matrix. GELU's output is wide and never far below zero, so its scale needs no `Abs`."""
        if not self.int8:
            return [self.op("MatMul", x, matrix.T) for matrix in matrices]
        peak = self.op("ReduceMax", x if is_gelu else self.op("Abs", x), [-1])
        step = self.op("Div", self.op("Max", peak, _GELU_FLOOR if is_gelu else 1e-12), 127.0)
        zeros = self.op("Expand", _ZERO, self.op("Shape", step))
        rounded = self.op("QuantizeLinear", x, step, zeros, axis=2, block_size=matrices[0].shape[1])
        quantised = (quantise_rows(matrix, _WEIGHT_LIMIT) for matrix in matrices)
        return [
            self.op("Mul", self.op("MatMulIntegerToFloat", rounded, matrix.T, 1.0, scale[:, 0], _ZERO), step)
            for matrix, scale in quantised
        ]

    @staticmethod
    def per_member(vector: Array) -> Array:
        return vector[:, None] if vector.ndim == 2 else vector
