"""A BUT recogniser's three networks: with the original's arithmetic, or in int8."""

from collections.abc import Callable
from functools import partial

import numpy as np

from isogloss.core.arrays import Array
from isogloss.frontends.but.folder import Folder, Network
from isogloss.runtime.jit import kernel

Posteriors = Callable[[Array, Array], Array]
"""From left and right contexts to log posteriors (frames, states)."""

_F = np.float32
_SLOPE, _OFFSET = _F(2**23 / np.log(2)), 127 * 2**23 - 8 * 60801


def exact(folder: Folder) -> Posteriors:
    left, right, merger = (partial(_forward, network) for network in folder.networks)
    return lambda before, after: merger(np.hstack([left(before), right(after)]))


def _forward(network: Network, inputs: Array) -> Array:
    posteriors = _perceptron((inputs - network.mean) * network.scale, *network[:4])
    return np.asarray(np.log(np.maximum(posteriors, _F(1e-37), out=posteriors), out=posteriors))


@kernel
def _exp(y: np.float32) -> np.float32:
    """Schraudolph's straight-line approximation. With the true one, 0.5% of phones change."""
    limited = min(max(y, _F(-87)), _F(87))
    return np.int32(np.int32(limited * _SLOPE) + _OFFSET).view(np.float32)


@kernel
def _perceptron(x: Array, hidden: Array, output: Array, bias: Array, output_bias: Array) -> Array:
    units = np.dot(x, hidden.T)
    for t in range(len(units)):
        row = units[t]
        for j in range(len(row)):
            row[j] = _F(1) / (_F(1) + _exp(-(row[j] + bias[j])))
    out: Array = np.dot(units, output.T)
    for t in range(len(out)):
        row = out[t]
        top, total = _F(-np.inf), _F(0)
        for j in range(len(row)):
            row[j] += output_bias[j]
            top = row[j] if row[j] > top else top
        for j in range(len(row)):
            row[j] = _exp(row[j] - top)
            total += row[j]
        for j in range(len(row)):
            row[j] /= total
    return out


def int8(folder: Folder) -> Posteriors:
    from isogloss.frontends.onnx_graph import Graph
    from isogloss.frontends.onnx_session import open_session

    graph = Graph(int8=True)

    def forward(network: Network, x: str) -> str:
        x = graph.op("Mul", graph.op("Sub", x, network.mean), network.scale)
        x = graph.op("Sigmoid", graph.linear(x, network.hidden, network.hidden_bias))
        return graph.op("LogSoftmax", graph.linear(x, network.output, network.output_bias))

    left, right, merger = folder.networks
    joined = graph.op("Concat", forward(left, "left"), forward(right, "right"), axis=1)
    model = graph.model(dict.fromkeys(("left", "right"), len(left.mean)), [forward(merger, joined)])
    session = open_session(model.SerializeToString())
    return lambda before, after: session.run(None, {"left": before, "right": after})[0]
