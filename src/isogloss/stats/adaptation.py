"""Estimates how new recording conditions have moved a model's scores.

In training conditions, a speaker of dialect k has fused scores around `means[k]`. In the new
ones they lie around `shift + contrast * means[k]`, with `noise` times the covariance. EM finds
these three together with each dialect's share of the speakers, so the new recordings need not be
balanced, and a dialect may be missing. A label simply fixes a speaker's dialect.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from isogloss.core.arrays import Array

_ITERATIONS = 200
_SPEAKER_SHARE = 0.5  # of the variance: the part that more recordings of one voice cannot reduce
# Priors, as numbers of imagined speakers in unchanged conditions.
_SHIFT_PRIOR, _CONTRAST_PRIOR, _NOISE_PRIOR = 3.0, 3.0, 10.0
# With less contrast allowed, one dialect could be explained as several that have merged.
_CONTRAST_BOUNDS = (0.5, 1.0)


class Drift(NamedTuple):
    shift: Array  # (labels,)
    contrast: float
    noise: float
    shares: Array  # (labels,)


def estimate_drift(
    scores: Array, counts: Array, truth: Array, means: Array, covariance: Array
) -> Drift:
    """Fit the drift to speakers' mean `scores` of `counts` recordings. Unknown `truth` is -1."""
    labels = len(means)
    # Scores are centred, so they span one dimension fewer than there are labels.
    variances, axes = np.linalg.eigh(covariance)
    spread = np.sqrt(variances[1:] + 0.01 * variances.mean() + 1e-12)
    whiten = axes[:, 1:] / spread
    middle = means.mean(axis=0)
    points, centres = (scores - middle) @ whiten, (means - middle) @ whiten
    precision = 1 / (_SPEAKER_SHARE + (1 - _SPEAKER_SHARE) / counts)
    allowed = (truth[:, None] < 0) | (truth[:, None] == np.arange(labels))
    size = (centres**2).sum(axis=1).mean() + 1e-12

    shift, contrast, noise, shares = np.zeros(labels - 1), 1.0, 1.0, np.full(labels, 1 / labels)
    for _ in range(_ITERATIONS):
        moved = shift + contrast * centres
        squares = (points**2).sum(axis=1)[:, None] - 2 * points @ moved.T + (moved**2).sum(axis=1)
        logs = np.log(shares) - squares * precision[:, None] / (2 * noise)
        belongs = softmax(np.where(allowed, logs, -np.inf), axis=1)
        shares = (belongs.sum(axis=0) + 0.01) / (len(points) + 0.01 * labels)
        weight = belongs * precision[:, None]
        noise = ((weight * squares).sum() / (labels - 1) + _NOISE_PRIOR) / (
            len(points) + _NOISE_PRIOR
        )
        pull = (weight * ((points - shift) @ centres.T)).sum() + _CONTRAST_PRIOR * size
        mass = weight.sum(axis=0) @ (centres**2).sum(axis=1) + _CONTRAST_PRIOR * size
        contrast = float(np.clip(pull / mass, *_CONTRAST_BOUNDS))
        shift = (
            precision @ (points - contrast * belongs @ centres) / (precision.sum() + _SHIFT_PRIOR)
        )
    return Drift((1 - contrast) * middle + axes[:, 1:] @ (shift * spread), contrast, noise, shares)
