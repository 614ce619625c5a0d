"""The one GMM kernel: two matrix products around a vectorised softmax.

A frame x becomes the column [1, x, x * x], so that `rows @ columns` is the base-2 log of every
weighted density. Mixtures run down the rows and frames along them: then the maximum and the sum
over mixtures are element-wise, and vectorise.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from isogloss.core.arrays import Array
from isogloss.runtime.jit import kernel

_BLOCK = 128  # frames; their posteriors stay in the second-level cache
_LN2 = float(np.log(2))
_F = np.float32


@intrinsic  # type: ignore[untyped-decorator]
def _shifted_left(typing: Any, value: Any) -> Any:
    """The float32 whose bits are those of `value`, moved up into the exponent."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], context.get_value_type(numba.int32))
        return builder.bitcast(builder.shl(bits, bits.type(23)), arguments[0].type)

    return numba.float32(numba.float32), emit


@kernel
def _exp2(x: np.float32) -> np.float32:
    """2 ** x for x <= 0, to 2e-7. The library's own is a call, which does not vectorise."""
    clipped = x if x > _F(-60) else _F(-60)
    whole = np.rint(clipped)
    f = clipped - whole
    p = _F(1.3276472e-3) * f + _F(9.6755413e-3)
    p = ((p * f + _F(5.5507133e-2)) * f + _F(0.24022120)) * f + _F(0.69314697)
    # Adding 2 ** 23 + 127 leaves the biased exponent in the low bits.
    power: np.float32 = (p * f + _F(1)) * _shifted_left(whole + _F(8388735))
    return power if x > _F(-60) else _F(0)


@kernel
def _expand(frames: Array, centre: Array, columns: Array) -> None:
    """Fill `columns`. Those past the last frame are zero, and so add nothing to statistics."""
    count, dims = frames.shape
    if count < _BLOCK:
        columns[:] = 0
    columns[0, :count] = 1
    for d in range(dims):
        linear, square, shift = columns[1 + d], columns[1 + dims + d], centre[d]
        for t in range(count):
            linear[t] = frames[t, d] - shift
        for t in range(_BLOCK):
            square[t] = linear[t] * linear[t]


@kernel
def _add_densities(logs: Array, top: Array, total: Array) -> None:
    """Turn `logs` into densities over 2 ** top, and add them to `total`, which is on that scale."""
    new_top = top.copy()
    for m in range(len(logs)):
        row = logs[m]
        for t in range(_BLOCK):
            new_top[t] = row[t] if row[t] > new_top[t] else new_top[t]
    for t in range(_BLOCK):
        total[t] *= _exp2(top[t] - new_top[t])
        top[t] = new_top[t]
    for m in range(len(logs)):
        row = logs[m]
        for t in range(_BLOCK):
            row[t] = _exp2(row[t] - top[t])
            total[t] += row[t]


@kernel
def _densities(
    block: Array, centre: Array, rows: Array, columns: Array, logs: Array
) -> tuple[Array, Array]:
    """Fill `columns`, and `logs` with every density over 2 ** top. Returns top and their total."""
    _expand(block, centre, columns)
    np.dot(rows, columns, logs)
    top, total = logs[0].copy(), np.zeros(_BLOCK, np.float32)
    _add_densities(logs, top, total)
    return top, total


@kernel
def accumulate(frames: Array, centre: Array, rows: Array) -> Array:
    """Posterior-weighted sums (mixtures, 1 + 2 * dims) of [1, x, x * x]."""
    columns = np.empty((rows.shape[1], _BLOCK), np.float32)
    logs = np.empty((len(rows), _BLOCK), np.float32)
    block_sums = np.empty_like(rows)
    sums = np.zeros(rows.shape)
    flat_sums, flat_block = sums.ravel(), block_sums.ravel()
    for start in range(0, len(frames), _BLOCK):
        block = frames[start : start + _BLOCK]
        _, total = _densities(block, centre, rows, columns, logs)
        # Dividing the columns by the total is cheaper than dividing the densities.
        inverse = _F(1) / total
        for d in range(len(columns)):
            row = columns[d]
            for t in range(_BLOCK):
                row[t] *= inverse[t]
        np.dot(logs, columns.T, block_sums)
        for i in range(len(flat_sums)):
            flat_sums[i] += flat_block[i]
    return sums


@kernel
def log_likelihoods(frames: Array, centre: Array, rows: Array, counts: Array) -> Array:
    """(counts, frames) natural logs of the sum over the first n mixtures, for rising counts n."""
    columns = np.empty((rows.shape[1], _BLOCK), np.float32)
    logs = np.empty((len(rows), _BLOCK), np.float32)
    out = np.empty((len(counts), len(frames)), np.float32)
    for start in range(0, len(frames), _BLOCK):
        block = frames[start : start + _BLOCK]
        _expand(block, centre, columns)
        np.dot(rows, columns, logs)
        top, total = logs[0].copy(), np.zeros(_BLOCK, np.float32)
        done = 0
        for i, count in enumerate(counts):
            _add_densities(logs[done:count], top, total)
            done = count
            for t in range(len(block)):
                out[i, start + t] = top[t] * _F(_LN2) + np.log(total[t])
    return out


@kernel
def posteriors(frames: Array, centre: Array, rows: Array) -> Array:
    """Each mixture's probability given each frame, (mixtures, frames)."""
    columns = np.empty((rows.shape[1], _BLOCK), np.float32)
    logs = np.empty((len(rows), _BLOCK), np.float32)
    out = np.empty((len(rows), len(frames)), np.float32)
    for start in range(0, len(frames), _BLOCK):
        block = frames[start : start + _BLOCK]
        _, total = _densities(block, centre, rows, columns, logs)
        for m in range(len(rows)):
            row, target = logs[m], out[m, start:]
            for t in range(len(block)):
                target[t] = row[t] / total[t]
    return out
