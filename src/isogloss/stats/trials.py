"""Scores and the truth to metrics, with intervals over speakers."""

import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from isogloss.core.arrays import Array
from isogloss.core.utterance import SpeakerBasis
from isogloss.stats import intervals, metrics

_DURATION_EDGES = (0.0, 2.0, 5.0, 15.0, 45.0, math.inf)  # seconds of speech


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. They are None where the test cannot define them."""

    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class DurationBand:
    shortest: float  # seconds of speech
    longest: float | None
    recordings: int
    balanced_accuracy: Estimate
    cllr: Estimate


@dataclass(frozen=True)
class Performance:
    """Rates are shares from 0 to 1; Cllr is in bits."""

    labels: list[str]
    recordings: int
    speakers: int
    metrics: dict[str, Estimate]
    recall: dict[str, Estimate]  # of the labels that were tested
    confusion: list[list[int]]  # the true label in rows, the answer in columns
    by_duration: list[DurationBand]
    refused: float  # the share called unknown. They still count, by their probabilities.
    speakers_from: SpeakerBasis = "ids"

    def to_dict(self) -> dict[str, Any]:
        """Each metric's value at the top, and its interval under "intervals"."""
        rest = {key: value for key, value in asdict(self).items() if key != "metrics"}
        intervals = {name: [each.low, each.high] for name, each in self.metrics.items()}
        values = {name: each.value for name, each in self.metrics.items()}
        return values | {"intervals": intervals} | rest


class Trials(NamedTuple):
    """Scored recordings whose dialect is known."""

    likelihoods: Array  # (recordings, labels) natural logs
    truth: Array
    speakers: Array
    seconds: Array
    refused: Array
    weights: Array  # how much each counts

    def select(self, mask: Array) -> Trials:
        return Trials(*(field[mask] for field in self))

    @property
    def by_speaker(self) -> bool:
        """Whether each speaker counts once, and that differs from each recording doing so."""
        return bool((self.weights != 1).any())

    def confusion(self) -> Array:
        """(labels, labels): the weight of each true label, in rows, that got each answer."""
        cells = np.zeros((self.likelihoods.shape[1],) * 2)
        np.add.at(cells, (self.truth, self.likelihoods.argmax(axis=1)), self.weights)
        return cells

    def replicates(self, metric: metrics.Metric) -> intervals.Replicates:
        return intervals.replicates(
            metric, self.likelihoods, self.truth, self.speakers, self.weights
        )

    def estimate(self, metric: metrics.Metric) -> Estimate:
        return _estimate(
            *intervals.interval(metric, self.likelihoods, self.truth, self.speakers, self.weights)
        )


def summarise(replicates: intervals.Replicates) -> Estimate:
    return _estimate(replicates.value, *replicates.interval())


def _estimate(*values: float) -> Estimate:
    return Estimate(*(None if math.isnan(value) else value for value in values))


def measure(
    trials: Trials, labels: tuple[str, ...], speakers_from: SpeakerBasis = "ids"
) -> Performance:
    band = np.digitize(trials.seconds, _DURATION_EDGES)
    bands = []
    for i in np.unique(band[trials.seconds > 0]):
        own = trials.select(band == i)
        longest = _DURATION_EDGES[i] if i < len(_DURATION_EDGES) - 1 else None
        accuracy, cllr = own.estimate(metrics.balanced_accuracy), own.estimate(metrics.cllr)
        bands.append(DurationBand(_DURATION_EDGES[i - 1], longest, len(own.truth), accuracy, cllr))
    return Performance(
        labels=list(labels),
        recordings=len(trials.truth),
        speakers=len(np.unique(trials.speakers)),
        metrics={name: trials.estimate(metric) for name, metric in metrics.METRICS.items()},
        recall={
            labels[k]: trials.select(trials.truth == k).estimate(metrics.accuracy)
            for k in np.unique(trials.truth)
        },
        confusion=metrics.confusion(trials.likelihoods, trials.truth).tolist(),
        by_duration=bands,
        refused=float(np.average(trials.refused, weights=trials.weights)),
        speakers_from=speakers_from,
    )
