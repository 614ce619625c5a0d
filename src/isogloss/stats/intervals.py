"""95% intervals over speakers that keep their coverage with few speakers, and near 0 or 100%.

A plain bootstrap can only redraw the speakers that it has, so nine right answers of nine would give
100 to 100. This is a Bayesian bootstrap with one more, imagined speaker: always wrong for one end
of the interval, and always right for the other. For one label, and one recording of each speaker,
that is nearly the Clopper-Pearson interval.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from isogloss.core.arrays import Array
from isogloss.stats import metrics

RESAMPLES = 1000
_BLOCK_VALUES = 500_000
_LEAST_SHAPE = 0.15
_LEAST_MARGIN = np.log(1000)  # the imagined speaker's answers are at least this sure


class Replicates(NamedTuple):
    """A metric's value, and its values (resamples,) under random weightings of the speakers."""

    value: float
    worse: Array  # with an imagined speaker who is always wrong
    better: Array  # with one who is always right

    def less(self, other: Replicates) -> Replicates:
        """The paired difference from a system that was tested on the same recordings."""
        return Replicates(
            self.value - other.value, self.worse - other.better, self.better - other.worse
        )

    def interval(self) -> tuple[float, float]:
        """The 95% interval, or NaN where the test cannot define one."""
        if not len(self.worse) or np.isnan(self.value):
            return np.nan, np.nan
        ends = np.quantile([self.worse, self.better], [0.025, 0.975], axis=1)
        return min(self.value, float(ends.min())), max(self.value, float(ends.max()))


def replicates(
    metric: metrics.Metric, scores: Array, truth: Array, speakers: Array, weights: Array
) -> Replicates:
    """Resample a metric of `scores` (utterances, labels), if any label has several speakers."""
    value = float(metric(scores, truth, weights[None])[0])
    labels = np.unique(truth)
    if len(np.unique(speakers)) <= len(labels):
        return Replicates(value, np.empty(0), np.empty(0))
    worst_loss = -log_softmax(scores, axis=1)[np.arange(len(truth)), truth].min()
    # A mistake may be made as surely as the system makes its usual answer.
    usual_lead = np.median(scores.max(axis=1) - scores.mean(axis=1)) / (1 - 1 / scores.shape[1])
    margin = max(_LEAST_MARGIN, worst_loss, usual_lead)
    rivals = np.roll(labels, 1) if len(labels) > 1 else (labels + 1) % scores.shape[1]
    truth_with_imagined = np.concatenate([truth, labels])
    either = [
        np.concatenate([scores, margin * (answers[:, None] == np.arange(scores.shape[1]))])
        for answers in (rivals, labels)
    ]
    resampled = [
        [metric(rows, truth_with_imagined, block) for rows in either]
        for block in _random_weights(truth, speakers, weights)
    ]
    return Replicates(value, *np.hstack(resampled))


def interval(
    metric: metrics.Metric, scores: Array, truth: Array, speakers: Array, weights: Array
) -> tuple[float, float, float]:
    """The metric's value, and the ends of its 95% interval."""
    if metric is not metrics.ece:
        found = replicates(metric, scores, truth, speakers, weights)
        return found.value, *found.interval()

    # Noise only ever adds to a sum of absolute gaps, so resamples would all lie above the truth.
    # The truth lies no further from the value than the bins' gaps lie from their own.
    gaps = metrics.calibration_gaps(scores, truth, weights[None])

    def distance(scores: Array, truth: Array, weights: Array) -> Array:
        return np.asarray(
            np.abs(metrics.calibration_gaps(scores, truth, weights) - gaps).sum(axis=1)
        )

    distances = replicates(distance, scores, truth, speakers, weights).worse
    value, reach = np.abs(gaps).sum(), np.quantile(distances, 0.95) if len(distances) else np.nan
    low, high = np.clip([value - reach, value + reach], 0, 1).tolist()
    return float(value), low, high


def _random_weights(truth: Array, speakers: Array, weights: Array) -> Iterator[Array]:
    """Blocks of (resamples, utterances + labels): the last columns are the imagined speaker's.

    They depend only on who was tested, so two systems' resamples pair up.
    """
    _, first_row, speaker = np.unique(speakers, return_index=True, return_inverse=True)
    _, label = np.unique(truth, return_inverse=True)
    _, first, pair = np.unique(
        speaker * (label.max() + 1) + label, return_index=True, return_inverse=True
    )
    totals = np.bincount(pair, weights)
    sums, squares = (np.bincount(label[first], totals**power) for power in (1, 2))
    sizes = sums**2 / squares  # each label's effective number of speakers
    # The imagined speaker is shared out among the labels, and those with fewer speakers get more.
    # In a label of n speakers, the whole of one would take a share of Beta(1, n).
    random, shape = np.random.default_rng(0), (RESAMPLES, len(sizes))
    parts = 1 / sizes / (1 / sizes).sum()
    imagined = sums * random.standard_gamma(parts, shape) / random.standard_gamma(sizes, shape)
    # Exponential weights would understate the variance of n speakers' mean by (n - 1) / (n + 1).
    # Gamma weights of shape (n - 2) / n do not.
    shapes = np.maximum(1 - 2 / sizes, _LEAST_SHAPE)[label[first_row]]
    step = max(1, _BLOCK_VALUES // len(truth))
    for block in np.split(imagined, range(step, RESAMPLES, step)):
        real = random.gamma(shapes, 1 / shapes, (len(block), len(shapes)))[:, speaker] * weights
        real *= (sums / metrics.label_sums(truth, real))[:, label]
        yield np.hstack([real, block])
