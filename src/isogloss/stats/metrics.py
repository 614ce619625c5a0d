"""Identification and detection metrics.

`scores` are (utterances, labels) natural-log likelihoods and `truth` holds column numbers.
`weights` are (replicates, utterances): one row of ones gives the plain figure, and many rows a
bootstrap. Each metric returns one value per replicate. Averages run over the labels that occur
in `truth`; the others still compete for the decision.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_softmax

from isogloss.core.arrays import Array
from isogloss.runtime.jit import kernel

Metric = Callable[[Array, Array, Array], Array]

_CALIBRATION_BINS = 15
_OUT_OF_SET = 0.2  # the prior of speech in none of the labels, in LRE07


def label_sums(truth: Array, weights: Array) -> Array:
    """(replicates, labels that occur): the total weight of each label's utterances."""
    _, label = np.unique(truth, return_inverse=True)
    return _sums(label, int(label.max()) + 1, weights)


def _sums(group: Array, groups: int, weights: Array) -> Array:
    """(replicates, groups): the total weight in each `group` (utterances,); -1 is in none."""
    members = np.flatnonzero(group >= 0)
    indicator = csr_array((np.ones(len(members)), (members, group[members])), (len(group), groups))
    return np.asarray(weights @ indicator)


def _balanced_mean(values: Array, truth: Array, weights: Array) -> Array:
    with np.errstate(invalid="ignore"):
        means = label_sums(truth, weights * values) / label_sums(truth, weights)
    return np.asarray(np.nanmean(means, axis=1))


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
    answers = scores.argmax(axis=1)
    actual, chosen, hits = (
        _sums(group, scores.shape[1], weights)[:, np.unique(truth)]
        for group in (truth, answers, np.where(answers == truth, truth, -1))
    )
    with np.errstate(invalid="ignore"):
        f1 = 2 * hits / (actual + chosen)
    return np.asarray(np.nanmean(f1, axis=1))


def cllr(scores: Array, truth: Array, weights: Array) -> Array:
    """The class-balanced mean of -log2 P(true label). Knowing nothing scores log2 K."""
    own = log_softmax(scores, axis=1)[np.arange(len(truth)), truth]
    return _balanced_mean(-own / np.log(2), truth, weights)


def detection_ratios(scores: Array) -> Array:
    """The log of each label's likelihood over the mean of the others'."""
    none = np.full((len(scores), 1), -np.inf)
    before = np.logaddexp.accumulate(np.hstack([none, scores[:, :-1]]), axis=1)
    after = np.logaddexp.accumulate(np.hstack([none, scores[:, :0:-1]]), axis=1)[:, ::-1]
    return np.asarray(scores - np.logaddexp(before, after) + np.log(scores.shape[1] - 1))


def cavg(scores: Array, truth: Array, weights: Array) -> Array:
    """The LRE07 closed-set cost at threshold 0. It needs two labels in `truth`."""
    labels = np.unique(truth)
    if len(labels) < 2:
        return np.full(len(weights), np.nan)
    accepted = detection_ratios(scores) > 0
    hit = accepted[np.arange(len(truth)), truth]
    false_alarms = (accepted[:, labels].sum(axis=1) - hit) / (len(labels) - 1)
    return _balanced_mean((~hit + false_alarms) / 2, truth, weights)


def open_set_cavg(scores: Array, truth: Array, weights: Array) -> Array:
    """The LRE07 open-set cost. The last column is for speech in none of the labels.

    A target has the prior 0.5 and that column 0.2, and the other labels share the rest.
    """
    known, other = scores[:, :-1], scores[:, -1:]
    targets = np.setdiff1d(truth, [known.shape[1]])
    rivals = known - detection_ratios(known)  # the log of their mean likelihood
    against = np.logaddexp(rivals + np.log(0.5 - _OUT_OF_SET), other + np.log(_OUT_OF_SET))
    accepted = (known + np.log(0.5) > against)[:, targets]
    hit = (accepted & (truth[:, None] == targets)).any(axis=1)
    alarms, inside = accepted.sum(axis=1) - hit, truth < known.shape[1]
    costs = 0.5 * ~hit + (0.5 - _OUT_OF_SET) * alarms / max(1, len(targets) - 1)
    outside = _balanced_mean(alarms[~inside], truth[~inside], weights[:, ~inside])
    own = _balanced_mean(costs[inside], truth[inside], weights[:, inside])
    return np.asarray(own + _OUT_OF_SET * outside / len(targets))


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
    order = np.argsort(-values)
    targets = weights @ target
    return _crossing(values[order], target[order], order, weights, targets, weights @ ~target)


@kernel
def _crossing(
    values: Array, target: Array, order: Array, weights: Array, targets: Array, others: Array
) -> Array:
    """Lowers the threshold through the falling `values` until false alarms overtake misses."""
    rates = np.full(len(weights), np.nan)
    for row in range(len(weights)):
        if not (targets[row] > 0 and others[row] > 0):
            continue
        miss, alarm, last_miss, last_alarm = 1.0, 0.0, 1.0, 0.0
        for i in range(len(order)):
            if target[i]:
                miss -= weights[row, order[i]] / targets[row]
            else:
                alarm += weights[row, order[i]] / others[row]
            if i + 1 < len(order) and values[i + 1] == values[i]:
                continue
            if alarm >= miss:
                share = (last_miss - last_alarm) / (last_miss - last_alarm + alarm - miss)
                rates[row] = last_alarm + share * (alarm - last_alarm)
                break
            last_miss, last_alarm = miss, alarm
    return rates


def raw_eer(scores: Array, truth: Array, weights: Array) -> Array:
    """The mean over labels of the one-against-rest equal error rate of that label's column."""
    rates = [equal_error_rate(scores[:, k], truth == k, weights) for k in np.unique(truth)]
    return np.asarray(np.mean(rates, axis=0))


def eer(scores: Array, truth: Array, weights: Array) -> Array:
    return raw_eer(detection_ratios(scores), truth, weights)


def calibration_gaps(scores: Array, truth: Array, weights: Array) -> Array:
    """(replicates, 15 bins): the top probability less the accuracy, times the bin's share."""
    confidence = np.exp(log_softmax(scores, axis=1).max(axis=1))
    bins = np.ceil(confidence * _CALIBRATION_BINS)[:, None] == np.arange(1, _CALIBRATION_BINS + 1)
    gaps = (confidence - (scores.argmax(axis=1) == truth))[:, None] * bins
    return np.asarray(weights @ gaps / weights.sum(axis=1, keepdims=True))


def ece(scores: Array, truth: Array, weights: Array) -> Array:
    """Expected calibration error: the mean gap between top probability and accuracy."""
    return np.asarray(np.abs(calibration_gaps(scores, truth, weights)).sum(axis=1))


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
