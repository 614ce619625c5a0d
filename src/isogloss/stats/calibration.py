"""Calibration and fusion by multiclass logistic regression, aware of the amount of speech."""

from dataclasses import dataclass

import numpy as np

from isogloss.core.arrays import Array

# Prior deviations, for scores standardised to unit spread. They matter only with few speakers.
_WEIGHT_PRIOR = 5.0
_OFFSET_PRIOR = 0.5
_HALF_LIFE_BOUNDS = (0.25, 30.0)  # seconds


@dataclass(frozen=True)
class Calibration:
    """log likelihood = gain * trust * (sum of weight * scores over the systems + offsets).

    The gain rises with the seconds of speech, so duration changes how sure an answer is and
    never which answer it is: a dialect cannot be learned from the length of its recordings.
    Trust, from 0 to 1, is how much a recording resembles the training data.
    """

    weights: Array  # (systems,); negative only for one that serves to measure the channel
    offsets: Array  # (labels,)
    half_life: float  # seconds at which the gain is half of its limit
    longest: float  # seconds; held-out data says nothing beyond, so the gain stops rising

    @classmethod
    def identity(cls, systems: int, labels: int) -> Calibration:
        return cls(np.ones(systems), np.zeros(labels), 0.0, 1.0)

    def fuse(self, scores: Array) -> Array:
        """(rows, systems, labels) to centred (rows, labels), before the gain."""
        fused = self.weights @ scores + self.offsets
        return np.asarray(fused - fused.mean(axis=-1, keepdims=True))

    def gain(self, seconds: Array) -> Array:
        return _gain(seconds, self.half_life, self.longest)

    def __call__(self, scores: Array, seconds: Array, trust: Array | float = 1.0) -> Array:
        return np.asarray(self.fuse(scores) * (self.gain(seconds) * trust)[:, None])


def _gain(seconds: Array, half_life: float, longest: float) -> Array:
    capped = np.minimum(seconds, longest)
    return np.asarray(capped / (capped + half_life) * (longest + half_life) / longest)


def balanced_weights(truth: Array, speakers: Array, amounts: Array | None = None) -> Array:
    """Weights that sum to one, equally for each label.

    A speaker's share grows with the square root of their `amounts` (by default, their rows),
    since more speech from one person is worth less than speech from another.
    """
    amounts = np.ones(len(truth)) if amounts is None else amounts
    weights = amounts / np.sqrt(np.bincount(speakers, amounts)[speakers])
    weights /= np.bincount(truth, weights)[truth]
    return np.asarray(weights / weights.sum())


def fit_calibration(
    scores: Array,
    seconds: Array,
    truth: Array,
    speakers: Array,
    trust: Array | float = 1.0,
    offsets: bool = True,
    shifts: Array | None = None,
) -> Calibration:
    """Learn from held-out `scores` (rows, systems, labels), under equal priors.

    Without `offsets` the scores are only scaled, which needs no example of some labels.

    With `channel_shifts`, it is fitted for speech whose channel says nothing of its dialect.
    Weights may then be negative, so that a system which mostly hears it takes it out of the rest.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    _, systems, labels = scores.shape
    scores = in_every_channel(scores, truth, shifts)
    weight = balanced_weights(truth, speakers)
    centred = scores - scores.mean(axis=2, keepdims=True)
    mean = np.tensordot(weight, centred, 1) if offsets else np.zeros((systems, labels))
    spread = np.sqrt(weight @ ((centred - mean) ** 2).mean(axis=2)) + 1e-12
    standard = (centred - mean) / spread[:, None]
    longest = float(np.quantile(seconds, 0.95))
    capped = np.minimum(seconds, longest)

    # The evidence is counted in speakers. With n of them and no mistake, the rule of
    # succession still expects one in n + 2, which keeps a small corpus from claiming certainty.
    evidence = len(np.unique(speakers))
    doubt = 1 / (evidence + 2)
    target = np.where(truth[:, None] == np.arange(labels), 1 - doubt, doubt / (labels - 1))
    precision = (
        np.repeat([_WEIGHT_PRIOR**-2, _OFFSET_PRIOR**-2, 0], [systems, labels, 1]) / evidence
    )

    def objective(x: Array) -> tuple[float, Array]:
        half_life = np.exp(x[-1])
        gain = (_gain(seconds, half_life, longest) * trust)[:, None]
        logits = (x[:systems] @ standard + x[systems:-1]) * gain
        logs = log_softmax(logits, axis=1)
        error = (np.exp(logs) - target) * weight[:, None]
        slope = half_life * (1 / (longest + half_life) - 1 / (capped + half_life))
        gradient = np.r_[
            np.einsum("nk,nsk->s", error * gain, standard),
            (error * gain).sum(axis=0),
            (error * logits).sum(axis=1) @ slope,
        ]
        loss = -weight @ (target * logs).sum(axis=1) + precision @ x**2 / 2
        return loss, gradient + precision * x

    start = np.r_[np.full(systems, 1 / systems), np.zeros(labels), np.log(2)]
    shift = (None, None) if offsets else (0, 0)
    least = 0 if shifts is None or systems == 1 else None
    bounds = [(least, None)] * systems + [shift] * labels + [np.log(_HALF_LIFE_BOUNDS)]
    x = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    weights = x[:systems] / spread
    return Calibration(weights, x[systems:-1] - weights @ mean, float(np.exp(x[-1])), longest)


def channel_shifts(changes: Array, truth: Array, sites: Array) -> Array:
    """(labels, systems, labels): how far each dialect's channel moves the scores.

    `changes` (rows, systems, labels) came of moving recordings of the dialects `truth` into the
    channels of the dialects `sites`. Any copy loses some of its own dialect's score, so a term for
    that dialect is fitted beside each site's.
    """
    indicators = np.eye(changes.shape[2])
    design = np.hstack([indicators[sites], indicators[truth]])
    effects = np.linalg.lstsq(design, changes.reshape(len(changes), -1))[0]
    return np.asarray(effects[: len(indicators)].reshape(-1, *changes.shape[1:]))


def in_every_channel(scores: Array, truth: Array, shifts: Array | None) -> Array:
    """`scores` (rows, systems, labels), as if each dialect's rows had all the channels in turn."""
    if shifts is None:
        return scores
    turns = np.argsort(np.argsort(truth, kind="stable"))
    return np.asarray(scores + shifts[turns % len(shifts)] - shifts[truth])


def held_out_calibration(
    scores: Array,
    seconds: Array,
    truth: Array,
    speakers: Array,
    trust: Array,
    folds: Array,
    shifts: Array | None = None,
) -> Array:
    """Log-likelihoods (rows, labels), each from a calibration that did not see its fold."""
    likelihoods = np.empty((len(scores), scores.shape[2]))
    for own in (folds == fold for fold in np.unique(folds)):
        rest = scores[~own], seconds[~own], truth[~own], speakers[~own], trust[~own]
        calibration = fit_calibration(*rest, shifts=shifts)
        likelihoods[own] = calibration(scores[own], seconds[own], trust[own])
    return likelihoods
