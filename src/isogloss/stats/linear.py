"""The back end for dense vectors: least-squares SVMs, one label against the rest.

The rows are only ever multiplied, so they can stay on disk, and each pass over them serves many
training subsets, labels and penalties. Given the rows' products with each other, it solves the
dual problem instead, whose steps do not read the rows.
"""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np

from isogloss.core.arrays import Array
from isogloss.stats.conjugate_gradients import Nystrom, solve_preconditioned, solve_shifted

MOST_UNKNOWNS = 8_000_000  # solved for at a time; a solver holds some fifteen arrays of them
_RANK = 256  # of the preconditioner
# The largest variance over the least ridge. It grows with the corpus, and the passes with its root.
# A preconditioner stops that, but each penalty then needs its own products. They repay from here.
_WORST_CONDITION = 1500


class Rows(Protocol):
    """A matrix X of (rows, dims) that is known by its products."""

    def combine(self, coefficients: Array) -> Array:
        """coefficients @ X, from (n, rows) to (n, dims)."""

    def normal(self, vectors: Array, shifts: Array, weights: Array) -> Array:
        """(weights * (vectors @ X.T - shifts)) @ X, in one pass: (n, dims), (n, 1), (n, rows).

        One row of `weights` may stand for all.
        """

    def take(self, rows: Array) -> Array:
        """Some of the rows, (n, dims)."""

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
    residuals = (targets - priors[:, :, None]).reshape(problem_weights.shape)
    ridges = np.outer(penalties, np.repeat(variance, labels))
    if gram is None:
        solved = _solve_primal(rows, problem_weights, means.repeat(labels, 0), residuals, ridges)
    else:
        duals = _solve_dual(gram, problem_weights, residuals, ridges)
        solved = np.stack([rows.combine(own).astype(np.float32) for own in duals])
    coefficients = solved.reshape(len(penalties), subsets, labels, -1).swapaxes(0, 1)
    return coefficients, priors[:, None] - np.einsum("spld,sd->spl", coefficients, means)


def _solve_primal(
    rows: Rows, weights: Array, means: Array, residuals: Array, ridges: Array
) -> Array:
    """(penalties, n, dims), for `weights` (n, rows) and the `means` (n, dims) that they give."""
    right, means = rows.combine(weights * residuals).astype(np.float32), means.astype(np.float32)
    at_a_time, centre = max(1, MOST_UNKNOWNS // means.shape[1]), means.mean(axis=0)
    count = min(_RANK, at_a_time, weights.shape[1])
    probes = rows.take(np.random.default_rng(0).choice(weights.shape[1], count, replace=False))
    probes -= centre

    def covariance(problems: Array, vectors: Array, active: Array | slice = slice(None)) -> Array:
        own = problems[active]
        return rows.normal(vectors, np.vecdot(vectors, means[own])[:, None], weights[own])

    # In a sample this small, even a level spectrum gives each direction a share: the median.
    variances = np.linalg.eigvalsh(probes @ probes.T) / count
    if variances[-1] - np.median(variances) < _WORST_CONDITION * ridges.min():
        return solve_shifted(partial(covariance, np.arange(len(weights))), right, ridges)

    images = rows.normal(probes, (probes @ centre)[:, None], weights.mean(axis=0, keepdims=True))
    largest = Nystrom.of(probes, images)
    del probes, images
    solved = np.empty((ridges.size, means.shape[1]), np.float32)
    # Like penalties take about as many passes, so they share them. Any odd batch has the easiest.
    for batch in np.split(np.argsort(ridges, axis=None), range(at_a_time, ridges.size, at_a_time)):
        problems = batch % len(weights)
        product = partial(covariance, problems)
        solved[batch] = solve_preconditioned(product, right[problems], ridges.flat[batch], largest)
    return solved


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
