"""The values that show drift: a server counts them, and a model records what is usual for them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isogloss.core.arrays import Array
from isogloss.inference.decision import Decision
from isogloss.inference.parameters import Parameters
from isogloss.inference.scorer import Rows

_DIGITS = 4


class Signal(NamedTuple):
    description: str
    edges: tuple[float, ...]  # the upper ends of a histogram's buckets


# By the attribute of a `Result`.
SIGNALS = {
    "confidence": Signal(
        "The best dialect's probability, times one less `other`.",
        (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99),
    ),
    "novelty": Signal(
        "By how many deviations the speech lies further from the training data than usual.",
        (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0, 4.0, 6.0),
    ),
    "other": Signal(
        "The probability that the speech is in none of the model's dialects.",
        (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9),
    ),
}


@dataclass(frozen=True)
class Distribution:
    """A signal's values over some recordings."""

    recordings: int
    mean: float
    median: float
    buckets: dict[str, float]  # the share at or below each edge, spelt as Prometheus's `le` is


def distributions(parameters: Parameters, recordings: Rows) -> dict[str, Distribution]:
    """Each signal that the model has, for these recordings and under its default priors."""
    dialects, other, _ = Decision.make(parameters.labels).weigh(parameters, recordings)
    values = {
        "confidence": dialects.max(axis=1) * (1 - other),
        "novelty": parameters.novelty(recordings),
    }
    if parameters.open_set:
        values["other"] = other
    return {name: _distribution(own, SIGNALS[name].edges) for name, own in values.items()}


def _distribution(values: Array, edges: tuple[float, ...]) -> Distribution:
    mean, median = (round(float(x), _DIGITS) or 0.0 for x in (values.mean(), np.median(values)))
    buckets = {str(edge): round(float((values <= edge).mean()), _DIGITS) for edge in edges}
    return Distribution(len(values), mean, median, buckets)
