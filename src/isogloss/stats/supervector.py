"""GMM mean supervectors. The values measured need not be those that the GMM aligns.

`supervector` uses only operators that NumPy and PyTorch share, and takes a leading axis of windows.
"""

import numpy as np

from isogloss.core.arrays import Array

_VARIANCE_FLOOR = 0.01  # of the variance of all the values


def fit_supervector(posteriors: Array, values: Array) -> tuple[Array, Array]:
    """Each mixture's mean of `values` (frames, dims), and its scale sqrt(weight / variance)."""
    counts = posteriors.sum(axis=1, keepdims=True) + np.float32(1e-3)
    means = posteriors @ values / counts
    floor = np.maximum(_VARIANCE_FLOOR * values.var(axis=0), 1e-8)
    variances = np.maximum(posteriors @ values**2 / counts - means**2, floor)
    return means, np.sqrt(counts / counts.sum() / variances)


def supervector(
    posteriors: Array, values: Array, means: Array, scale: Array, relevance: float
) -> Array:
    """How far MAP adaptation moves each mean, scaled, joined and brought to unit length."""
    vector, length, _ = _offsets(posteriors, values, means, scale, relevance)
    unit: Array = vector / length
    return unit


def _offsets(
    posteriors: Array, values: Array, means: Array, scale: Array, relevance: float
) -> tuple[Array, Array, Array]:
    counts = posteriors.sum(axis=-1, keepdims=True)
    factors = scale / (counts + relevance)
    vector = ((posteriors @ values - counts * means) * factors).reshape(*counts.shape[:-2], -1)
    length = (vector[..., None, :] @ vector[..., None])[..., 0] ** 0.5
    return vector, length.clip(1e-12), factors


def frame_scores(
    posteriors: Array, values: Array, means: Array, scale: Array, relevance: float, weights: Array
) -> Array:
    """(frames, labels), which add up to `weights` (labels, dims) times the supervector."""
    _, length, factors = _offsets(posteriors, values, means, scale, relevance)
    directions = weights.reshape(-1, *means.shape) * (factors / length)
    along = (directions.reshape(-1, means.shape[1]) @ values.T).reshape(-1, *posteriors.shape)
    along -= (directions * means).sum(axis=2, keepdims=True)
    return np.asarray(np.einsum("lmt,mt->tl", along, posteriors))
