"""The evidence that speech is in none of a model's dialects.

A dialect that a model knows gives one score a clear lead, and one that it never heard gives a
mixture. A logistic regression turns that into a likelihood ratio. There is one for each kind of
example that training had, and `other` is an even mixture of the kinds.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from isogloss.core.arrays import Array
from isogloss.stats.calibration import Calibration

# The default prior is the highest that costs the model's own dialects no more than this.
_PRIORS = np.geomspace(0.4, 0.004, 101)
_MOST_LOST = 0.07  # of their recordings, called unknown for any reason
_MOST_USUAL = 0.03  # their median probability of `other`: with more, streams would rarely commit
_WEIGHT_PRIOR = 5.0  # a deviation, for cues of unit spread. It matters only with few speakers.

Weights = tuple[float, float, float, float]  # of the `cues`


def cues(
    calibration: Calibration, scores: Array, seconds: Array, absent: Array | None = None
) -> Array:
    """(rows, 4), from `scores` (rows, systems, labels), less those that `absent` masks.

    They are the best dialect's lead over the mean of the rest, the level (the sum of all the
    scores), the gain for the `seconds` of speech, and one. Each is multiplied by that gain.
    """
    fused = calibration.fuse(scores)
    known = np.broadcast_to(True if absent is None else ~absent, fused.shape)
    count, best = known.sum(axis=1), np.where(known, fused, -np.inf).max(axis=1)
    lead = (best - fused.mean(axis=1, where=known)) * count / (count - 1)
    level, gain = scores.sum(axis=2) @ calibration.weights, calibration.gain(seconds)
    return np.asarray(np.column_stack([lead, level, gain, np.ones(len(gain))]) * gain[:, None])


class Examples(NamedTuple):
    """Held-out recordings of one kind."""

    cues: Array  # (rows, 4)
    weights: Array  # (rows,) that sum to one
    speakers: int


@dataclass(frozen=True)
class OpenSet:
    """The detector of `other`, and how likely that is beforehand unless a user says."""

    kinds: tuple[Weights, ...]
    prior: float = float(_PRIORS[0])

    def evidence(self, cues: Array) -> Array:
        """(rows,): the log-likelihood ratio of another dialect to the model's own."""
        ratios = cues @ np.transpose(self.kinds)
        return np.asarray(np.logaddexp.reduce(ratios, axis=1) - np.log(len(self.kinds)))

    def scaled(self, factor: float) -> Self:
        """The same detector, for a calibration whose weights and offsets grew by `factor`."""
        kinds = tuple((lead / factor, level / factor, *rest) for lead, level, *rest in self.kinds)
        return replace(self, kinds=kinds)  # type: ignore[arg-type]

    def sparing(self, cues: Array, best: Array, refused: Array, weights: Array) -> Self:
        """With its prior lowered until it spares recordings of the model's own dialects.

        For each of them, `best` is its highest probability, `refused` whether it is unknown
        anyway, and `weights` its share.
        """
        other = probability(self.evidence(cues), _PRIORS[:, None])
        lost = (is_likeliest(other, best) | refused) @ weights
        fine = (lost <= _MOST_LOST) & ((other > _MOST_USUAL) @ weights <= 0.5)
        return replace(self, prior=min(self.prior, float(_PRIORS[fine].max(initial=_PRIORS[-1]))))


def probability(evidence: Array, prior: Array | float) -> Array:
    """The probability of `other`, from its log-likelihood ratio and its prior."""
    with np.errstate(divide="ignore"):
        odds = evidence + np.log(prior) - np.log1p(-prior)
    return np.asarray(np.exp(-np.logaddexp(0, -odds)))


def is_likeliest(other: Array, best: Array) -> Array:
    """Whether `other` beats a dialect whose probability is `best`, given that it is one of them."""
    return np.asarray(other > (1 - other) * best)


def fit_kind(known: Examples, others: Examples, with_level: bool) -> Weights:
    """The weights of the cues that tell `others` from `known`, under equal priors."""
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit

    rows = np.concatenate([known.cues, others.cues])
    weight = np.r_[known.weights, others.weights] / 2
    # The last cue is the gain, which stands in for the constant of a plain regression.
    gain = rows[:, -1]
    mean = np.r_[(weight * gain) @ rows[:, :-1] / (weight @ gain**2), 0]
    centred = rows - np.outer(gain, mean)
    scale = np.array([1, with_level, 1, 1]) / (np.sqrt(weight @ centred**2) + 1e-6)
    standard, speakers = centred * scale, min(known.speakers, others.speakers)
    # As in the calibration, few speakers cannot show certainty.
    doubt = 1 / (known.speakers + others.speakers + 2)
    target = np.repeat([doubt, 1 - doubt], [len(known.cues), len(others.cues)])
    precision = _WEIGHT_PRIOR**-2 / speakers

    def objective(x: Array) -> tuple[float, Array]:
        logits = standard @ x
        loss = -weight @ (log_expit(logits) - (1 - target) * logits) + precision * x @ x / 2
        return loss, (weight * (expit(logits) - target)) @ standard + precision * x

    # A clearer lead must never speak for `other`.
    bounds = [(None, 0), *[(None, None)] * 3]
    x = minimize(objective, np.zeros(4), jac=True, method="L-BFGS-B", bounds=bounds).x * scale
    lead, level, by_gain, constant = x.tolist()
    return lead, level, by_gain, constant - float(x @ mean)
