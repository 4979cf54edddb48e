"""Writes ONNX graphs that take a block of windows which lie end to end."""

import hashlib
import math
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, external_data_helper, helper, numpy_helper

_INLINE_VALUES = 1024
_INPUTS = [
    helper.make_tensor_value_info("words", TensorProto.FLOAT, [None, None, None]),
    helper.make_tensor_value_info("positions", TensorProto.INT64, [None]),
    helper.make_tensor_value_info("firsts", TensorProto.INT64, [None]),
    helper.make_tensor_value_info("runs", TensorProto.INT64, [None, 7]),
]
_CONTRIB = "com.microsoft"
_CONTRIB_OPS = {"FusedMatMul", "MatMulIntegerToFloat", "MultiHeadAttention"}


class GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, TensorProto] = {}
        self._numbers = count()

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input is the name of an earlier result, or a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{kind}_{next(self._numbers)}"
        domain = _CONTRIB if kind in _CONTRIB_OPS else ""
        self.nodes.append(helper.make_node(kind, names, [result], domain=domain, **attributes))
        return result

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, order="C")
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        # Named by content, so that branches share the weights that they did not tune.
        name = hashlib.sha256(repr((array.shape, array.dtype)).encode() + array.tobytes()).hexdigest()
        self.constants[name] = numpy_helper.from_array(array, name)
        return name

    def by_run(self, compute: Callable[..., str], tokens: Sequence[str], per_window: Sequence[str] = ()) -> str:
        """A loop over the runs, whose results are joined.

        `compute` gets a run's part of each of `tokens`, as [windows, length, width], and then of each of `per_window`.
        """
        outer = self.nodes
        self.nodes = []
        turn, going, results = (f"loop_{next(self._numbers)}" for _ in range(3))
        run = self.op("Gather", "runs", turn)
        first_token, last_token, first, last = (self.op("Slice", run, [n], [n + 1]) for n in range(4))
        shape = self.op("Slice", run, [4], [7])
        shares = [self.op("Reshape", self.op("Slice", x, first_token, last_token, [1]), shape) for x in tokens]
        shares += [self.op("Slice", x, first, last) for x in per_window]
        more = self.op("SequenceInsert", results, compute(*shares))
        still_going = self.op("Identity", going)
        scalar = helper.make_tensor_value_info
        sequence = helper.make_tensor_sequence_value_info
        body = helper.make_graph(
            self.nodes,
            turn,
            [
                scalar(turn, TensorProto.INT64, []),
                scalar(going, TensorProto.BOOL, []),
                sequence(results, TensorProto.FLOAT, None),
            ],
            [scalar(still_going, TensorProto.BOOL, []), sequence(more, TensorProto.FLOAT, None)],
        )
        self.nodes = outer
        turns = self.op("Gather", self.op("Shape", "runs"), 0)
        by_run = self.op("Loop", turns, True, self.op("SequenceEmpty"), body=body)
        return self.op("ConcatFromSequence", by_run, axis=0)

    def mean(self, block: str) -> str:
        return self.op("ReduceMean", block, [1], keepdims=0)

    def save(self, outputs: Sequence[str], path: Path) -> None:
        for tensor in self.constants.values():  # a protobuf ends at 2 GB, which separate members can pass
            if math.prod(tensor.dims) > _INLINE_VALUES:
                external_data_helper.set_external_data(tensor, f"{path.stem}.bin")
                external_data_helper.save_external_data(tensor, str(path.parent))
                tensor.ClearField("raw_data")
        graph = helper.make_graph(
            self.nodes,
            "hatesift",
            _INPUTS,
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            list(self.constants.values()),
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIB, 1)]
        path.write_bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())
