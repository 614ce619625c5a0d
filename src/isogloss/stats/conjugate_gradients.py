"""Solves (A + shift) x = b for many shifts and right-hand sides, knowing A only by its products."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from isogloss.core.arrays import Array

# Of the residual, relative to where it starts. A preconditioner leaves it in A's small directions,
# where it means a larger error, so these two give about the same precision.
_TOLERANCE, _PRECONDITIONED_TOLERANCE = 3e-3, 1e-3
_MAX_ITERATIONS = 300
_ROUNDING = 1e-6  # of the largest eigenvalue. Float32 products cannot tell smaller ones from zero.


class Nystrom(NamedTuple):
    """The directions in which a positive semi-definite matrix A is largest, approximately.

    It is the preconditioner of Frangella, Tropp and Udell (2021), "Randomized Nyström
    Preconditioning".
    """

    axes: Array  # (rank, dims), orthonormal
    values: Array  # (rank,), rising

    @classmethod
    def of(cls, probes: Array, images: Array) -> Self:
        """From any `probes` (n, dims), and A times each."""
        sizes, turn = _nonzero_eigen(probes @ images.T)
        whitening = turn / np.sqrt(sizes)
        values, turn = _nonzero_eigen(whitening.T @ (images @ images.T) @ whitening)
        axes = (whitening @ turn / np.sqrt(values)).T @ images
        return cls(axes.astype(np.float32), values)

    def flatten(self, vectors: Array, shifts: Array) -> Array:
        """Shrink `vectors` (n, dims) along the axes, until A + `shifts` (n, 1) is level there."""
        gains = (self.values[:1] + shifts) / (self.values + shifts)
        return np.asarray(vectors - (vectors @ self.axes.T * _float32(1 - gains)) @ self.axes)


def solve_preconditioned(
    product: Callable[[Array, Array], Array], right: Array, shifts: Array, largest: Nystrom
) -> Array:
    """Solve for `right` (n, dims), each with its own of `shifts` (n,). Returns (n, dims) float32.

    `product` takes vectors and the problem that each is of. Solved problems drop out.
    """
    problems, shifts, residual = np.arange(len(right)), _float32(shifts[:, None]), _float32(right)
    solutions, direction = np.zeros_like(residual), np.zeros_like(residual)
    small_enough, size = (
        _dot(residual, residual) * _PRECONDITIONED_TOLERANCE**2,
        np.ones(len(right)),
    )
    for _ in range(_MAX_ITERATIONS):
        active = _dot(residual, residual) > small_enough[problems]
        if not active.all():
            problems, shifts, size = problems[active], shifts[active], size[active]
            residual, direction = residual[active], direction[active]
        if not len(problems):
            break
        flattened = largest.flatten(residual, shifts)
        last_size, size = size, _dot(residual, flattened)
        direction = flattened + _column(size / last_size) * direction
        image = _float32(product(direction, problems)) + shifts * direction
        step = _column(size / _dot(direction, image))
        solutions[problems] += step * direction
        residual -= step * image
    return solutions


def solve_shifted(product: Callable[[Array], Array], right: Array, shifts: Array) -> Array:
    """Solve (A + shift) x = b for `right` (n, dims) and positive `shifts` (count, n).

    Multi-shift conjugate gradients: shifting A keeps its Krylov space, so the hardest problem's
    residuals serve all the others, scaled by `zeta`. Returns (count, n, dims) float32.
    """
    least = shifts.min(axis=0)
    residual: Array = right.astype(np.float32)
    direction = residual.copy()
    directions = np.tile(residual, (len(shifts), 1, 1))
    solutions = np.zeros_like(directions)
    size = _dot(residual, residual)
    small_enough = size * _TOLERANCE**2
    zeta, ratio = np.ones(shifts.shape), np.ones(shifts.shape)  # ratio: zeta over its last value
    step, turn = np.ones(len(right)), np.zeros(len(right))

    for _ in range(_MAX_ITERATIONS):
        active = size > small_enough
        if not active.any():
            break
        image = product(direction).astype(np.float32) + _column(least) * direction
        last_step = step
        step = np.divide(size, _dot(direction, image), out=np.ones_like(size), where=active)
        ratio = 1 / (1 + step * (shifts - least) + step * turn / last_step * (1 - ratio))
        residual -= _column(step * active) * image
        last_size, size = size, _dot(residual, residual)
        turn = np.divide(size, last_size, out=np.zeros_like(size), where=active)
        direction = residual + _column(turn) * direction
        unsolved = zeta**2 * last_size > small_enough
        for i in np.flatnonzero(unsolved.any(axis=1)):
            solutions[i] += _column(step * ratio[i] * unsolved[i]) * directions[i]
            directions[i] *= _column(turn * ratio[i] ** 2)
            directions[i] += _column(zeta[i] * ratio[i]) * residual
        zeta *= ratio
    return solutions


def _nonzero_eigen(matrix: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    kept = values > _ROUNDING * values.max(initial=0)
    return values[kept], vectors[:, kept]


def _dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("nd,nd->n", a, b, dtype=np.float64))


def _float32(values: Array) -> Array:
    return values.astype(np.float32)


def _column(values: Array) -> Array:
    return _float32(values)[..., None]
