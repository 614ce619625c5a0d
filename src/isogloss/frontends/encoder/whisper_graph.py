"""Writes a Whisper encoder as an ONNX graph that takes a window at its true length."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx

from isogloss.core.arrays import Array
from isogloss.frontends.onnx_graph import ORT, Graph


def build(
    weights: Mapping[str, Array], heads: int, layers: Sequence[int], int8: bool
) -> onnx.ModelProto:
    """Log-mel (frames, bands) to: the positions (steps, width); for each layer its normalised
    output (1, steps, width); then for each layer its mean rectified activations (1, units).

    `weights` has the names that transformers uses inside the encoder. Layers count from 1, and
    the graph stops at the last one asked for.
    """
    graph = _Graph(weights, int8)
    hidden, positions = graph.stem("mel")
    outputs, activations = [], []
    normalised = graph.normalise(hidden)
    for layer in range(1, max(layers) + 1):
        hidden, units = graph.block(hidden, normalised, f"layers.{layer - 1}.", heads)
        normalised = graph.normalise(hidden)
        if layer in layers:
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

    def convolution(self, x: str, name: str, stride: int, exact: bool) -> str:
        """A width-3 convolution over (frames, channels), as one matrix product."""
        padded = self.op("Pad", x, [1, 0, 1, 0])
        ends = [-2, -1, np.iinfo(np.int64).max]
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
        return self.op("Unsqueeze", self.op("Add", x, positions), [0]), positions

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
