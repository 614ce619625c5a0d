"""How unlike the training data a recording is, and what follows from that."""

from dataclasses import dataclass

import numpy as np

from isogloss.core.arrays import Array

# In deviations of held-out recordings. The threshold rises if it would refuse more of those.
_LEAST_THRESHOLD = 4.0
_MOST_REFUSED = 0.015
_HALF_TRUST = 2.0
_LEAST_SPREAD = 0.1
_WINDOW_MARGIN = 2.0  # a single window strays further than a whole recording


@dataclass(frozen=True)
class Gate:
    """The log distance that held-out speech has, which falls as its windows get longer."""

    intercept: float
    slope: float  # per log second
    longest: float  # seconds; longer windows are expected to lie no closer
    spread: float
    threshold: float

    def novelty(self, distances: Array, seconds: Array) -> Array:
        """Deviations above what is usual for windows with these `seconds` of speech."""
        usual = self.intercept + self.slope * np.log(np.minimum(seconds, self.longest))
        return np.asarray((np.log(distances + 1e-12) - usual) / self.spread)

    def in_domain(self, distances: Array, seconds: Array) -> Array:
        """Which single windows resemble the training speech, unlike music or another language."""
        return self.novelty(distances, seconds) <= self.threshold + _WINDOW_MARGIN


def trust(novelty: Array) -> Array:
    """A factor on the log-likelihoods, which flattens them where the model is out of its depth."""
    return np.asarray(1 / (1 + (np.maximum(novelty, 0) / _HALF_TRUST) ** 2))


def fit_gate(distances: Array, seconds: Array, whole: Array) -> Gate:
    """Fit the gate on held-out recordings (the mask `whole`) and on excerpts of them."""
    longest = float(np.quantile(seconds[whole], 0.75))
    length, logs = np.log(np.minimum(seconds, longest)), np.log(distances + 1e-12)
    centred = length - length.mean()
    slope = min(0.0, float(centred @ logs / (centred @ centred + 0.1)))
    residuals = logs - slope * length
    centre = np.median(residuals[whole])
    spread = max(_LEAST_SPREAD, 1.4826 * float(np.median(np.abs(residuals - centre))))
    novelty = (residuals[whole] - centre) / spread
    threshold = float(np.quantile(novelty, 1 - _MOST_REFUSED, method="lower"))
    return Gate(float(centre), slope, longest, spread, max(_LEAST_THRESHOLD, threshold))
