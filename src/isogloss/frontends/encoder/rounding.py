"""Weights as a bundle stores them: whole steps in int8, with each output row's largest magnitude.

This is part of the file format. The steps are those that `Graph.linear` rounds to, and rounding the
restored weights gives the same steps and scales again, so an int8 network is rebuilt exactly.
"""

import numpy as np

from isogloss.core.arrays import Array, Arrays

_STEPS, _LEAST_PEAK = 63, 1e-12
_PEAKS = ".peaks"


def rounded(name: str, weight: Array) -> Arrays:
    """The two arrays that stand for float32 `weight` (outputs, ...), under their names."""
    inputs = tuple(range(1, weight.ndim))
    peaks = np.maximum(np.abs(weight).max(axis=inputs, keepdims=True), _LEAST_PEAK)
    return {name: np.rint(weight / (peaks / _STEPS)).astype(np.int8), name + _PEAKS: peaks}


def restored(stored: Arrays) -> Arrays:
    """The arrays in float32, with one weight in place of each pair from `rounded`."""
    weights = {}
    for name, array in stored.items():
        if name + _PEAKS in stored:
            # In this order a row's largest weight comes back to the last bit, and so its scale.
            weights[name] = array / np.float32(_STEPS) * stored[name + _PEAKS]
        elif not name.endswith(_PEAKS):
            weights[name] = array.astype(np.float32, copy=False)
    return weights
