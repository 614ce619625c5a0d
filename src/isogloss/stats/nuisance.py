"""Turns down the directions of a supervector in which a change of channel moves it.

They are learned from the differences between windows and their degraded copies. There are far
fewer of those than dimensions, so their covariance is taken to be diagonal in a basis of two
factors: a rotation of the mixtures, and one of the values that each mixture measures. A noise
that is seen to move some sounds is thereby expected to move similar sounds in the same way.
"""

from typing import NamedTuple, Self

import numpy as np

from isogloss.core.arrays import Array


def scatter(differences: Array) -> tuple[Array, Array]:
    """The scatter of (pairs, mixtures, dims) among the mixtures, and among the dims."""
    stacked = differences.reshape(-1, differences.shape[2])
    return np.asarray(sum(own @ own.T for own in differences)), stacked.T @ stacked


def gains_against(moved: Array, strength: float) -> Array:
    """A gain for each coordinate, given the sum of squares by which copies `moved` in it.

    Whitening would divide by its root. That leaves too much of the channel to a classifier for
    which the channel gives the label away.
    """
    return np.asarray(1 / (1 + strength * moved / (moved.mean() + 1e-30)), np.float32)


class Suppression(NamedTuple):
    """A linear map of supervectors: two rotations, and then a gain on each coordinate."""

    mixture_axes: Array  # (mixtures, mixtures), in columns
    value_axes: Array  # (dims, dims), in columns
    gains: Array  # (mixtures, dims)

    @classmethod
    def rotation(cls, among_mixtures: Array, among_dims: Array) -> Self:
        """To the principal axes of the two scatters, with no gain yet."""
        mixture_axes, value_axes = (
            np.linalg.eigh(x)[1].astype(np.float32) for x in (among_mixtures, among_dims)
        )
        return cls(mixture_axes, value_axes, np.ones((len(mixture_axes), len(value_axes)), "f"))

    def with_gains(self, moved: Array, strength: float) -> Self:
        """Given `moved` (mixtures * dims,), the rotated differences' sum of squares."""
        return self._replace(gains=gains_against(moved, strength).reshape(self.gains.shape))

    def apply(self, vectors: Array) -> Array:
        """(rows, mixtures * dims) to the same shape."""
        rotated = vectors.reshape(-1, len(self.value_axes)) @ self.value_axes
        rotated = self.mixture_axes.T @ rotated.reshape(-1, *self.gains.shape)
        return np.asarray((rotated * self.gains).reshape(vectors.shape))

    def fold_into(self, coefficients: Array) -> Array:
        """From (..., mixtures * dims) for mapped vectors, those that score plain vectors alike."""
        scaled = coefficients.reshape(-1, *self.gains.shape) * self.gains
        rotated = (self.mixture_axes @ scaled).reshape(-1, len(self.value_axes))
        return np.asarray((rotated @ self.value_axes.T).reshape(coefficients.shape))
