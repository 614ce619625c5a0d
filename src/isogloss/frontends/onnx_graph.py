"""Writing networks as ONNX graphs, with int8 matrix products."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from isogloss.core.arrays import Array

ORT = "com.microsoft"
# Seven bits: on x86 without VNNI, ONNX Runtime sums pairs of products in 16 bits, and full
# 8-bit weights would overflow there and give that machine different answers.
_WEIGHT_LIMIT = 63


class Graph:
    def __init__(self, int8: bool) -> None:
        self.int8 = int8
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: str | Array | list[int], **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = np.array(value, np.int64) if isinstance(value, list) else value
                self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        output = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def linear(self, x: str, weight: Array, bias: Array | None = None, exact: bool = False) -> str:
        """Add a layer of `weight` (outputs, inputs). Each output has its own int8 scale."""
        if bias is None:
            bias = np.zeros(len(weight), np.float32)
        if exact or not self.int8:
            return self.op("Add", self.op("MatMul", x, weight.T), bias)
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / _WEIGHT_LIMIT
        rounded = np.rint(weight.T / scale).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, rounded, scale, "", bias, domain=ORT)

    def model(self, inputs: Mapping[str, int], outputs: Sequence[str]) -> onnx.ModelProto:
        """The finished ONNX model, whose `inputs` are each (frames, the given width)."""

        def tensor(name: str, shape: list[int | str] | None = None) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        given = [tensor(name, ["frames", width]) for name, width in inputs.items()]
        proto = helper.make_graph(
            self.nodes, "isogloss", given, list(map(tensor, outputs)), self.constants
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(ORT, 1)]
        return helper.make_model(proto, opset_imports=opsets, ir_version=8)
