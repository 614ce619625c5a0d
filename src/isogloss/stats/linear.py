"""The back end for dense vectors: least-squares SVMs, one label against the rest.

The rows are only ever multiplied, so they can stay on disk. One run of conjugate gradients
solves every training subset, every label and every penalty together. Given the rows' products
with each other, it solves the dual problem instead, whose steps do not read the rows.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from isogloss.core.arrays import Array

_TOLERANCE = 3e-3  # of the residual, relative to where it starts
_MAX_ITERATIONS = 300


class Rows(Protocol):
    """A matrix X of (rows, dims) that is known by its products."""

    def combine(self, coefficients: Array) -> Array:
        """coefficients @ X, from (n, rows) to (n, dims)."""

    def normal(self, vectors: Array, shifts: Array, weights: Array) -> Array:
        """(weights * (vectors @ X.T - shifts)) @ X, in one pass: (n, dims), (n, 1), (n, rows)."""

    def squared_norms(self) -> Array:
        """Each row's squared length, (rows,)."""


def fit_least_squares(
    rows: Rows,
    truth: Array,
    labels: int,
    weights: Array,
    penalties: Sequence[float],
    gram: Array | None = None,
) -> tuple[Array, Array]:
    """Coefficients (subsets, penalties, labels, dims) and intercepts (subsets, penalties, labels).

    Each row of `weights` (subsets, rows) sums to one and describes a training subset. Penalties
    are in units of the data's total variance, so that they do not depend on its scale.
    `gram` (rows, rows) is X @ X.T.
    """
    subsets = len(weights)
    targets = truth == np.arange(labels)[:, None]  # (labels, rows)
    priors = weights @ targets.T
    means = rows.combine(weights)
    norms = rows.squared_norms() if gram is None else gram.diagonal()
    variance = np.maximum(weights @ norms - (means**2).sum(axis=1), 1e-12)

    # One problem for each subset and label.
    problem_weights = np.repeat(weights, labels, axis=0).astype(np.float32)
    problem_means = np.repeat(means, labels, axis=0)
    residuals = (targets - priors[:, :, None]).reshape(problem_weights.shape)

    def covariance(vectors: Array) -> Array:
        shifts = np.einsum("nd,nd->n", vectors, problem_means)[:, None]
        return rows.normal(vectors, shifts, problem_weights)

    ridges = np.outer(penalties, np.repeat(variance, labels))
    if gram is None:
        solved = solve_shifted(covariance, rows.combine(problem_weights * residuals), ridges)
    else:
        duals = _solve_dual(gram, problem_weights, residuals, ridges)
        solved = np.stack([rows.combine(own).astype(np.float32) for own in duals])
    coefficients = solved.reshape(len(penalties), subsets, labels, -1).swapaxes(0, 1)
    return coefficients, priors[:, None] - np.einsum("spld,sd->spl", coefficients, means)


def _solve_dual(gram: Array, weights: Array, residuals: Array, ridges: Array) -> Array:
    """(penalties, n, rows): the solutions as sums of the rows, for `weights` (n, rows)."""
    roots = np.sqrt(weights)

    def in_rows(vectors: Array) -> Array:
        """From multiples of the weighted, centred rows to multiples of the plain ones."""
        scaled = roots * vectors
        return np.asarray(scaled - weights * scaled.sum(axis=-1, keepdims=True))

    def kernel(vectors: Array) -> Array:
        products = in_rows(vectors) @ gram
        return np.asarray(roots * (products - (weights * products).sum(axis=1, keepdims=True)))

    return in_rows(solve_shifted(kernel, roots * residuals, ridges))


def solve_shifted(product: Callable[[Array], Array], right: Array, shifts: Array) -> Array:
    """Solve (A + shift) x = b for `right` (n, dims) and positive `shifts` (count, n).

    Multi-shift conjugate gradients: shifting A keeps its Krylov space, so the hardest problem's
    residuals serve all the others, scaled by `zeta`. Returns (count, n, dims) float32.
    """

    def dot(a: Array, b: Array) -> Array:
        return np.asarray(np.einsum("nd,nd->n", a, b, dtype=np.float64))

    def column(values: Array) -> Array:
        return values.astype(np.float32)[..., None]

    least = shifts.min(axis=0)
    residual: Array = right.astype(np.float32)
    direction = residual.copy()
    directions = np.tile(residual, (len(shifts), 1, 1))
    solutions = np.zeros_like(directions)
    size = dot(residual, residual)
    small_enough = size * _TOLERANCE**2
    zeta, ratio = np.ones(shifts.shape), np.ones(shifts.shape)  # ratio: zeta over its last value
    step, turn = np.ones(len(right)), np.zeros(len(right))

    for _ in range(_MAX_ITERATIONS):
        active = size > small_enough
        if not active.any():
            break
        image = product(direction).astype(np.float32) + column(least) * direction
        last_step = step
        step = np.divide(size, dot(direction, image), out=np.ones_like(size), where=active)
        ratio = 1 / (1 + step * (shifts - least) + step * turn / last_step * (1 - ratio))
        residual -= column(step * active) * image
        last_size, size = size, dot(residual, residual)
        turn = np.divide(size, last_size, out=np.zeros_like(size), where=active)
        direction = residual + column(turn) * direction
        unsolved = zeta**2 * last_size > small_enough
        for i in np.flatnonzero(unsolved.any(axis=1)):
            solutions[i] += column(step * ratio[i] * unsolved[i]) * directions[i]
            directions[i] *= column(turn * ratio[i] ** 2)
            directions[i] += column(zeta[i] * ratio[i]) * residual
        zeta *= ratio
    return solutions
