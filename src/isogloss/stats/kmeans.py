"""Greedy k-means++ seeding. Importing scikit-learn's takes longer than a small model's training."""

import numpy as np

from isogloss.core.arrays import Array


def kmeans_plus_plus(points: Array, count: int, seed: int) -> Array:
    """(count,): the positions of well-spread centres among `points` (points, dims).

    Each is the best of a few that are drawn by their squared distance from the centres so far.
    """
    random, trials = np.random.RandomState(seed), 2 + int(np.log(count))
    norms, columns = np.einsum("nd,nd->n", points, points), np.ascontiguousarray(-2 * points.T)

    def squared_distances(centres: Array) -> Array:
        return np.asarray((points[centres] @ columns + norms + norms[centres, None]).clip(0))

    chosen = [int(random.uniform() * len(points))]
    (nearest,) = squared_distances(np.array(chosen))
    for _ in range(count - 1):
        sums = np.cumsum(nearest, dtype=np.float64)
        drawn = sums.searchsorted(random.uniform(size=trials) * sums[-1])
        candidates = np.minimum(squared_distances(drawn), nearest)
        best = candidates.sum(axis=1).argmin()
        chosen.append(drawn[best])
        nearest = candidates[best]
    return np.array(chosen)
