"""Linear SVMs with the squared hinge loss, on rows that are sparse but for a few shared vectors.

Dual coordinate descent (Hsieh et al., 2008), which solves the problem of LinearSVC. The shared
vectors cost a few numbers for each row, and sixteen problems advance in one pass.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from isogloss.core.arrays import Array
from isogloss.runtime.jit import kernel

_LANES = 16  # float32 values in a cache line
_TOLERANCE = 0.01  # of the largest projected gradient
_MAX_PASSES = 200
_INTERCEPT_ROWS = 30


class SparseRows(NamedTuple):
    """Row i is its sparse part plus `mix[i] @ basis`, for a `basis` that all the rows share."""

    starts: Array  # (rows + 1,)
    columns: Array  # int32
    values: Array  # float32
    mix: Array  # (rows, shared vectors)

    def sparse_product(self, matrix: Array) -> Array:
        """(rows, n): the sparse parts times `matrix` (dims, n)."""
        return _product(self.starts, self.columns, self.values, np.ascontiguousarray(matrix))

    def geometry(self, basis: Array, gram: Array) -> tuple[Array, Array]:
        """The sparse parts' products with `basis` (dims, shared), and the rows' squared norms."""
        along = self.sparse_product(basis)
        shared = ((2 * along + self.mix @ gram) * self.mix).sum(axis=1)
        return along, np.maximum(_squares(self.starts, self.values) + shared, 0)


@kernel
def _product(starts: Array, columns: Array, values: Array, matrix: Array) -> Array:
    out = np.zeros((len(starts) - 1, matrix.shape[1]))
    for row in range(len(out)):
        for n in range(matrix.shape[1]):
            total = 0.0
            for i in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                total += np.float64(values[i]) * matrix[np.uint32(columns[i]), n]
            out[row, n] = total
    return out


@kernel
def _squares(starts: Array, values: Array) -> Array:
    out = np.zeros(len(starts) - 1)
    for row in range(len(out)):
        for value in values[starts[row] : starts[row + 1]]:
            out[row] += np.float64(value) ** 2
    return out


def fit_svms(
    blocks: Sequence[SparseRows],
    basis: Array,
    truth: Array,
    weights: Array,
    labels: int,
    costs: Sequence[float],
    seed: int = 0,
) -> tuple[Array, Array]:
    """One label against the rest: coefficients (costs, dims, labels), intercepts (costs, labels).

    `blocks` is read once in every pass, and `basis` is (dims, shared). The rows count as if
    divided by their root-mean-square length, so that a cost means the same for any vectors.
    """
    gram = basis.T @ basis
    geometries = [block.geometry(basis, gram) for block in blocks]
    edges = np.cumsum([0, *(len(norms) for _, norms in geometries)])
    along, squares = map(np.concatenate, zip(*geometries, strict=True))
    unit = float(squares[weights > 0].mean()) or 1.0
    # The intercept is one more shared vector, at right angles to all else. At full length it would
    # tie the rows together, and blocks would take hundreds of passes to agree. So it is shortened,
    # and between passes it makes up the difference, which leaves the solution the same.
    reach = min(1.0, _INTERCEPT_ROWS / np.count_nonzero(weights))
    gram, along = np.pad(gram, (0, 1)), np.pad(along, ((0, 0), (0, 1)))
    gram[-1, -1] = reach * unit
    squares += reach * unit

    problems = len(costs) * labels
    coefficients, intercepts = (
        np.empty((len(costs), len(basis), labels), np.float32),
        np.empty(problems),
    )
    for first in range(0, problems, _LANES):
        lanes = np.minimum(first + np.arange(_LANES), problems - 1)
        softness = unit / (2 * np.array(costs)[lanes // labels])
        sparse, duals = _aligned(len(basis)), np.zeros((len(truth), _LANES))
        shared, seen = np.zeros((2, len(gram), _LANES))
        random = np.random.default_rng(seed)
        for _ in range(_MAX_PASSES):
            worst = 0.0
            for i in map(int, random.permutation(len(blocks))):  # a fixed order is far slower
                block, own = blocks[i], slice(edges[i], edges[i + 1])
                rows = (along[own], squares[own], truth[own], weights[own], duals[own])
                order = random.permutation(len(block.mix))
                state = (gram, lanes % labels, softness, sparse, shared, seen)
                worst = max(worst, _descend(order, *block, *rows, *state))
            lag = reach * (unit * shared[-1] - seen[-1])
            seen[-1] += lag
            if max(worst, np.abs(lag).max()) < _TOLERANCE:
                break
        solved = sparse + basis @ shared[:-1]
        for cost in np.unique(lanes // labels):  # a label at a time would miss the cache each time
            mine = np.flatnonzero(lanes[: problems - first] // labels == cost)
            start = lanes[mine[0]] % labels
            coefficients[cost, :, start : start + len(mine)] = solved[:, mine[0] : mine[-1] + 1]
        intercepts[lanes] = seen[-1]
    return coefficients, intercepts.reshape(len(costs), labels)


def _aligned(rows: int) -> Array:
    """Zeros (rows, lanes), each row in one cache line."""
    spare = np.zeros((rows + 1) * _LANES, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][: rows * _LANES].reshape(rows, _LANES)


@intrinsic  # type: ignore[untyped-decorator]
def _add_row(typing: Any, target: Any, i: Any, source: Any, j: Any, factor: Any) -> Any:
    """target[i] += factor * source[j] as one vector operation, which Numba would not make."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), _LANES)

        def row(at: int) -> Any:
            data = context.make_array(signature.args[at])(context, builder, arguments[at]).data
            return builder.gep(builder.bitcast(data, vector.as_pointer()), [arguments[at + 1]])

        factors = ir.Constant(vector, None)
        for lane in range(_LANES):
            factors = builder.insert_element(factors, arguments[4], ir.IntType(32)(lane))
        step = builder.fmul(factors, builder.load(row(2), align=4), flags=["contract"])
        total = builder.fadd(builder.load(row(0), align=4), step, flags=["contract"])
        builder.store(total, row(0), align=4)

    return numba.void(target, numba.int64, source, numba.int64, numba.float32), emit


@kernel
def _descend(
    order: Array,
    starts: Array,
    columns: Array,
    values: Array,
    mix: Array,
    along: Array,
    squares: Array,
    truth: Array,
    weights: Array,
    duals: Array,
    gram: Array,
    targets: Array,
    softness: Array,
    sparse: Array,
    shared: Array,
    seen: Array,
) -> float:
    """One step for each row. Returns the largest projected gradient.

    A lane's weights are `sparse + basis @ shared`, and `seen` is their product with the basis.
    """
    sums, steps = np.empty((4, _LANES), np.float32), np.empty((1, _LANES), np.float32)
    own, worst = np.ones(len(gram)), 0.0
    for row in order:
        if weights[row] == 0:
            continue
        span = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
        sums[:] = 0
        for i in span:  # four running sums, so that none waits for the last addition
            _add_row(sums, i & np.uint64(3), sparse, columns[i], values[i])
        own[:-1] = mix[row]
        for lane in range(_LANES):
            score = np.float64(sums[0, lane] + sums[1, lane] + sums[2, lane] + sums[3, lane])
            for k in range(len(gram)):
                score += along[row, k] * shared[k, lane] + own[k] * seen[k, lane]
            sign, ridge = 1 if truth[row] == targets[lane] else -1, softness[lane] / weights[row]
            gradient = sign * score - 1 + ridge * duals[row, lane]
            worst = max(worst, abs(gradient) if duals[row, lane] > 0 else -gradient)
            change = max(-duals[row, lane], -gradient / (squares[row] + ridge))
            duals[row, lane] += change
            steps[0, lane] = sign * change
        for k in range(len(gram)):
            product = along[row, k]
            for m in range(len(gram)):
                product += gram[k, m] * own[m]
            for lane in range(_LANES):
                shared[k, lane] += steps[0, lane] * own[k]
                seen[k, lane] += steps[0, lane] * product
        if steps.any():
            for i in span:
                _add_row(sparse, columns[i], steps, 0, values[i])
    return worst
