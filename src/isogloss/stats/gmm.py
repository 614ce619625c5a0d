"""Gaussian mixtures with diagonal covariance: accumulate, add, then update."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from isogloss.core.arrays import Array
from isogloss.stats import gmm_kernel
from isogloss.stats.kmeans import kmeans_plus_plus

_VARIANCE_FLOOR = 0.01  # of the variance of all the data
_MIN_COUNT = 3.0  # frames; a mixture with fewer keeps its mean and variance
_SEEDING_FRAMES = 20_000


@dataclass(frozen=True)
class Statistics:
    """Posterior-weighted sums over frames, in float64. They add across shards."""

    counts: Array  # (mixtures,)
    first: Array  # (mixtures, dims)
    second: Array  # (mixtures, dims)

    def __add__(self, other: Statistics) -> Statistics:
        return Statistics(
            self.counts + other.counts, self.first + other.first, self.second + other.second
        )


@dataclass(frozen=True)
class Gmm:
    """Weights need not sum to one: a selection of mixtures keeps the weights it had."""

    weights: Array  # (mixtures,)
    means: Array  # (mixtures, dims)
    variances: Array  # (mixtures, dims)

    @classmethod
    def seeded(cls, frames: Array, mixtures: int, random: np.random.Generator) -> Gmm:
        """A starting point for EM: means by k-means++, each with the variance of all frames."""
        count = min(len(frames), max(_SEEDING_FRAMES, 10 * mixtures))
        sample = frames[random.choice(len(frames), count, replace=False)].astype(np.float64)
        variance = np.maximum(sample.var(axis=0), 1e-8)
        standard = ((sample - sample.mean(axis=0)) / np.sqrt(variance)).astype(np.float32)
        chosen = kmeans_plus_plus(standard, mixtures, int(random.integers(2**31)))
        # Narrower than the data, so that the first posteriors are nearly k-means assignments.
        variances = np.tile(variance / 4, (mixtures, 1))
        return cls(np.full(mixtures, 1 / mixtures), sample[chosen], variances)

    def select(self, mixtures: Array) -> Gmm:
        return Gmm(self.weights[mixtures], self.means[mixtures], self.variances[mixtures])

    def log_likelihoods(self, frames: Array, counts: Sequence[int] | None = None) -> Array:
        """(counts, frames): each frame's log density under the first n mixtures, for each n."""
        counts = counts or [len(self.weights)]
        rising = sorted(set(counts))
        centre, rows = self._kernel_form
        found = gmm_kernel.log_likelihoods(self._checked(frames), centre, rows, np.array(rising))
        return found if len(counts) == 1 else found[[rising.index(count) for count in counts]]

    def statistics(self, frames: Any) -> Statistics:
        """The EM statistics of `frames` (frames, dims): an array, or a float32 PyTorch tensor."""
        centre, rows = self._kernel_form
        if isinstance(frames, np.ndarray):
            sums = gmm_kernel.accumulate(self._checked(frames), centre, rows)
        else:
            from isogloss.stats import gmm_torch

            sums = gmm_torch.accumulate(frames, centre, rows)
        counts, first, second = np.split(sums, [1, 1 + len(centre)], axis=1)
        shifted = first + counts * centre
        return Statistics(counts[:, 0], shifted, second + (first + shifted) * centre)

    def posteriors(self, frames: Any) -> Any:
        """Each mixture's probability given each frame, (mixtures, frames).

        `frames` are an array (frames, dims), or a float32 PyTorch tensor with any leading axes.
        """
        if not isinstance(frames, np.ndarray):
            from isogloss.stats import gmm_torch

            return gmm_torch.posteriors(frames, *self._kernel_form)
        return gmm_kernel.posteriors(self._checked(frames), *self._kernel_form)

    def maximised(self, stats: Statistics) -> Gmm:
        """The maximum-likelihood update: with `statistics`, one step of EM."""
        total = stats.counts.sum()
        overall = stats.second.sum(axis=0) / total - (stats.first.sum(axis=0) / total) ** 2
        counts = np.maximum(stats.counts, 1e-3)[:, None]
        means = stats.first / counts
        floor = np.maximum(_VARIANCE_FLOOR * overall, 1e-8)
        variances = np.maximum(stats.second / counts - means**2, floor)
        seen = counts >= _MIN_COUNT
        return Gmm(
            counts[:, 0] / counts.sum(),
            np.where(seen, means, self.means),
            np.where(seen, variances, self.variances),
        )

    def adapted(self, stats: Statistics, relevance: float) -> Gmm:
        """The means moved towards the data by MAP; weights and variances stay."""
        means = (stats.first + relevance * self.means) / (stats.counts[:, None] + relevance)
        return Gmm(self.weights, means, self.variances)

    def _checked(self, frames: Array) -> Array:
        """The kernel checks no bounds."""
        if frames.ndim != 2 or frames.shape[1] != self.means.shape[1]:
            raise ValueError(f"frames are {frames.shape}, but means are {self.means.shape}")
        return np.ascontiguousarray(frames, np.float32)

    @cached_property
    def _kernel_form(self) -> tuple[Array, Array]:
        """Expanding the square about the model's own centre keeps float32 exact enough."""
        centre = np.average(self.means, axis=0, weights=self.weights).astype(np.float32)
        means = self.means.astype(np.float64) - centre
        precision = 1 / self.variances.astype(np.float64)
        spread = np.log(2 * np.pi / precision) + means**2 * precision
        constant = np.log(self.weights) - spread.sum(axis=1) / 2
        rows = np.column_stack([constant, means * precision, -precision / 2]) / np.log(2)
        return centre, np.ascontiguousarray(rows, np.float32)
