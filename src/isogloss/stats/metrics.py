"""Closed-set identification and detection metrics.

`scores` are (utterances, labels) natural-log likelihoods and `truth` holds column numbers.
`weights` are (replicates, utterances): one row of ones gives the plain figure, and many rows a
bootstrap. Each metric returns one value per replicate. Averages run over the labels that occur
in `truth`; the others still compete for the decision.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
from scipy.special import log_softmax, logsumexp

from isogloss.core.arrays import Array

Metric = Callable[[Array, Array, Array], Array]

RESAMPLES = 1000
_CALIBRATION_BINS = 15


def _class_means(values: Array, truth: Array, weights: Array) -> Array:
    """(replicates, labels that occur, columns): the mean of `values` (utterances, columns)."""
    means = []
    for label in np.unique(truth):
        own = weights[:, truth == label]
        with np.errstate(invalid="ignore"):
            means.append(own @ values[truth == label] / own.sum(axis=1, keepdims=True))
    return np.stack(means, axis=1)


def _balanced_mean(values: Array, truth: Array, weights: Array) -> Array:
    return np.asarray(np.nanmean(_class_means(values[:, None], truth, weights), axis=(1, 2)))


def confusion(scores: Array, truth: Array) -> Array:
    """(labels, labels) counts, with the true label in rows."""
    size = scores.shape[1]
    return np.bincount(truth * size + scores.argmax(axis=1), minlength=size**2).reshape(size, size)


def accuracy(scores: Array, truth: Array, weights: Array) -> Array:
    return np.asarray(weights @ (scores.argmax(axis=1) == truth) / weights.sum(axis=1))


def balanced_accuracy(scores: Array, truth: Array, weights: Array) -> Array:
    """Mean recall."""
    return _balanced_mean(scores.argmax(axis=1) == truth, truth, weights)


def macro_f1(scores: Array, truth: Array, weights: Array) -> Array:
    labels = np.unique(truth)
    actual, chosen = truth[:, None] == labels, scores.argmax(axis=1)[:, None] == labels
    with np.errstate(invalid="ignore"):
        f1 = 2 * (weights @ (actual & chosen)) / (weights @ actual + weights @ chosen)
    return np.asarray(np.nanmean(f1, axis=1))


def cllr(scores: Array, truth: Array, weights: Array) -> Array:
    """The class-balanced mean of -log2 P(true label). Knowing nothing scores log2 K."""
    own = log_softmax(scores, axis=1)[np.arange(len(truth)), truth]
    return _balanced_mean(-own / np.log(2), truth, weights)


def detection_ratios(scores: Array) -> Array:
    """The log of each label's likelihood over the mean of the others'."""
    size = scores.shape[1]
    others = [logsumexp(np.delete(scores, k, axis=1), axis=1) for k in range(size)]
    return np.asarray(scores - np.column_stack(others) + np.log(size - 1))


def cavg(scores: Array, truth: Array, weights: Array) -> Array:
    """The LRE07 closed-set cost at threshold 0. It needs two labels in `truth`."""
    labels = np.unique(truth)
    if len(labels) < 2:
        return np.full(len(weights), np.nan)
    accepted = _class_means(detection_ratios(scores)[:, labels] > 0, truth, weights)
    hits = np.einsum("bkk->bk", accepted)
    false_alarms = (accepted.sum(axis=1) - hits) / (len(labels) - 1)
    return np.asarray((1 - hits + false_alarms).mean(axis=1) / 2)


def error_rates(values: Array, target: Array, weights: Array) -> tuple[Array, Array]:
    """Misses and false alarms, each (replicates, thresholds), as the threshold rises."""
    order = np.argsort(values)
    last_of_ties = np.append(np.diff(values[order]) > 0, True)

    def rejected(members: Array) -> Array:
        counts = np.cumsum(weights[:, order] * members[order], axis=1)[:, last_of_ties]
        return np.pad(counts / counts[:, -1:], ((0, 0), (1, 0)))

    with np.errstate(invalid="ignore"):
        return rejected(target), 1 - rejected(~target)


def equal_error_rate(values: Array, target: Array, weights: Array) -> Array:
    """Where the miss and false-alarm rates cross, on straight lines between ROC points."""
    misses, false_alarms = error_rates(values, target, weights)
    gap = misses - false_alarms
    with np.errstate(invalid="ignore"):
        after = np.maximum((gap >= 0).argmax(axis=1), 1)
        rows = np.arange(len(weights))
        share = gap[rows, after] / (gap[rows, after] - gap[rows, after - 1])
    return np.asarray(share * misses[rows, after - 1] + (1 - share) * misses[rows, after])


def raw_eer(scores: Array, truth: Array, weights: Array) -> Array:
    """The mean over labels of the one-against-rest equal error rate of that label's column."""
    rates = [equal_error_rate(scores[:, k], truth == k, weights) for k in np.unique(truth)]
    return np.asarray(np.mean(rates, axis=0))


def eer(scores: Array, truth: Array, weights: Array) -> Array:
    return raw_eer(detection_ratios(scores), truth, weights)


def ece(scores: Array, truth: Array, weights: Array) -> Array:
    """Expected calibration error: the gap between top probability and accuracy, in 15 bins."""
    confidence = np.exp(log_softmax(scores, axis=1).max(axis=1))
    bins = np.ceil(confidence * _CALIBRATION_BINS)[:, None] == np.arange(1, _CALIBRATION_BINS + 1)
    gaps = (confidence - (scores.argmax(axis=1) == truth))[:, None] * bins
    return np.asarray(np.abs(weights @ gaps).sum(axis=1) / weights.sum(axis=1))


def separations(scores: Array, truth: Array, weights: Array) -> Array:
    """For each two labels that occur: the d' of the difference between their two scores."""
    labels = np.unique(truth)
    margins = [scores[truth == k][:, [k]] - scores[truth == k][:, labels] for k in labels]
    shares = [weights[truth == k] / weights[truth == k].sum() for k in labels]
    means = np.array([w @ x for w, x in zip(shares, margins, strict=True)])
    variances = np.array([w @ x**2 for w, x in zip(shares, margins, strict=True)]) - means**2
    spread = np.sqrt(np.maximum(variances + variances.T, 0) / 2 + 1e-4 * (means**2).mean() + 1e-12)
    return np.asarray(np.maximum(means + means.T, 0) / spread)


METRICS: dict[str, Metric] = {
    "balanced_accuracy": balanced_accuracy,
    "accuracy": accuracy,
    "macro_f1": macro_f1,
    "eer": eer,
    "cavg": cavg,
    "cllr": cllr,
    "ece": ece,
}


def plain(metric: Metric, scores: Array, truth: Array) -> float:
    return float(metric(scores, truth, np.ones((1, len(truth))))[0])


def speaker_resamples(speakers: Array, truth: Array, seed: int = 0) -> Iterator[Array]:
    """Blocks of bootstrap weights. Speakers are drawn with replacement within each label."""
    _, first, speaker = np.unique(speakers, return_index=True, return_inverse=True)
    if len(first) == len(np.unique(truth)):  # every draw would be the same, and claim certainty
        return
    draws = _draws(truth[first].astype(np.int64).tobytes(), seed)
    for block in np.array_split(draws, min(RESAMPLES, 1 + RESAMPLES * len(truth) // 500_000)):
        yield block[:, speaker].astype(np.float64)


@lru_cache(maxsize=1)  # every metric, and every system, resamples the same speakers
def _draws(labels: bytes, seed: int) -> Array:
    truth, random = np.frombuffer(labels, np.int64), np.random.default_rng(seed)
    draws = np.empty((RESAMPLES, len(truth)), np.int16)
    for label in np.unique(truth):
        size = (truth == label).sum()
        draws[:, truth == label] = random.multinomial(size, np.full(size, 1 / size), RESAMPLES)
    return draws


def interval(replicates: Array) -> tuple[float, float]:
    """The central 95%."""
    defined = replicates[~np.isnan(replicates)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)
