"""Writes a Whisper encoder as an ONNX graph that takes a window at its true length."""

from collections.abc import Mapping

import numpy as np
import onnx

from isogloss.core.arrays import Array
from isogloss.frontends.encoder.views import Layers
from isogloss.frontends.onnx_graph import ORT, Graph

_END = np.iinfo(np.int64).max  # of a slice


def build(weights: Mapping[str, Array], heads: int, layers: Layers, int8: bool) -> onnx.ModelProto:
    """Log-mel (frames, bands) to: the positions (1, steps, width); for each pooled layer its
    normalised output, of the same shape; then for each its mean rectified activations (1, units).

    `weights` has the names that transformers uses inside the encoder.
    """
    graph = _Graph(weights, int8)
    hidden, positions = graph.stem("mel")
    outputs, activations = [], []
    normalised = graph.normalise(hidden)
    for layer in range(1, layers.top + 1):
        if layer == layers.first_merged:
            hidden, positions = graph.merge_pairs(hidden), graph.merge_pairs(positions)
            normalised = graph.normalise(hidden)
        hidden, units = graph.block(hidden, normalised, f"layers.{layer - 1}.", heads)
        normalised = graph.normalise(hidden)
        if layer in layers.pooled:
            outputs.append(normalised)
            rectified = graph.op("Sqrt", graph.op("Relu", units))
            activations.append(graph.mean_over_steps(rectified))
    bands = weights["conv1.weight"].shape[1]
    return graph.model({"mel": bands}, [positions, *outputs, *activations])


class _Graph(Graph):
    def __init__(self, weights: Mapping[str, Array], int8: bool) -> None:
        super().__init__(int8)
        self.weights = weights
        self.width = len(weights["conv1.bias"])

    def normalise(self, x: str) -> str:
        return self.op("LayerNormalization", x, np.ones(self.width, np.float32), epsilon=1e-5)

    def affine(self, x: str, name: str) -> str:
        scaled = self.op("Mul", x, self.weights[name + "weight"])
        return self.op("Add", scaled, self.weights[name + "bias"])

    def mean_over_steps(self, x: str) -> str:
        """(1, steps, width) to (1, width). ReduceMean takes an eighth of the network's time."""
        steps = self.op("Shape", x, start=1, end=2)
        count = self.op("Cast", steps, to=onnx.TensorProto.FLOAT)
        return self.op("MatMul", self.op("Expand", self.op("Reciprocal", count), steps), x)

    def merge_pairs(self, x: str) -> str:
        """(1, steps, width) to the means of neighbouring steps. An odd one out stays as it is."""
        padded = self.op("Concat", x, self.op("Slice", x, [-1], [_END], [1]), axis=1)
        even, odd = (
            self.op("Slice", padded, [i], [end], [1], [2]) for i, end in ((0, -1), (1, _END))
        )
        return self.op("Mean", even, odd)

    def convolution(self, x: str, name: str, stride: int, exact: bool) -> str:
        """A width-3 convolution over (frames, channels), as one matrix product."""
        padded = self.op("Pad", x, [1, 0, 1, 0])
        ends = [-2, -1, _END]
        taps = [self.op("Slice", padded, [i], [end], [0], [stride]) for i, end in enumerate(ends)]
        weight = self.weights[name + "weight"].transpose(0, 2, 1).reshape(self.width, -1)
        out = self.linear(
            self.op("Concat", *taps, axis=1), weight, self.weights[name + "bias"], exact
        )
        return self.op("Gelu", out, domain=ORT)

    def stem(self, mel: str) -> tuple[str, str]:
        x = self.convolution(mel, "conv1.", stride=1, exact=True)
        x = self.convolution(x, "conv2.", stride=2, exact=False)
        steps = self.op("Shape", x, end=1)
        positions = self.op("Slice", self.weights["embed_positions.weight"], [0], steps, [0])
        positions = self.op("Unsqueeze", positions, [0])
        return self.op("Add", x, positions), positions

    def block(self, hidden: str, normalised: str, prefix: str, heads: int) -> tuple[str, str]:
        """The layer's output, and the activations of its feed-forward units."""

        def dense(x: str, name: str) -> str:
            weight = self.weights[f"{prefix}{name}.weight"]
            return self.linear(x, weight, self.weights.get(f"{prefix}{name}.bias"))

        x = self.affine(normalised, prefix + "self_attn_layer_norm.")
        query, key, value = (dense(x, f"self_attn.{part}_proj") for part in "qkv")
        x = self.op("MultiHeadAttention", query, key, value, num_heads=heads, domain=ORT)
        hidden = self.op("Add", hidden, dense(x, "self_attn.out_proj"))
        x = self.affine(self.normalise(hidden), prefix + "final_layer_norm.")
        units = self.op("Gelu", dense(x, "fc1"), domain=ORT)
        # From the middle layers on, a few frames are 30 times the rest here, and one int8 scale
        # for all would leave the rest three bits. Scaling each frame halves the output's error.
        peak = self.op("Max", self.op("ReduceMax", units, axes=[-1]), np.ones(1, np.float32))
        x = self.op("Mul", units, self.op("Reciprocal", peak))
        x = self.op("Mul", self.linear(x, self.weights[prefix + "fc2.weight"]), peak)
        return self.op("Add", hidden, self.op("Add", x, self.weights[prefix + "fc2.bias"])), units
