"""From calibrated likelihoods to an answer, under the user's candidates and priors."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from isogloss.core.arrays import Array
from isogloss.core.errors import OptionError, unknown
from isogloss.core.labels import label_key
from isogloss.core.result import Status
from isogloss.inference.parameters import Parameters
from isogloss.inference.scorer import Rows
from isogloss.stats import open_set

OTHER = "other"


class Answer(NamedTuple):
    status: Status
    dialect: str | None
    probabilities: dict[str, float]  # of the candidates, the highest first
    other: float | None  # the probability of none of the model's dialects


class Posteriors(NamedTuple):
    """What is made of some recordings."""

    dialects: Array  # (recordings, candidates), given that each is in one of them
    other: Array  # (recordings,)
    unknown: Array  # (recordings,): unlike the training speech, or likeliest in another dialect


@dataclass(frozen=True)
class Decision:
    """The candidates, their priors, and how sure an answer must be."""

    labels: tuple[str, ...]  # the candidates
    columns: tuple[int, ...]  # their places among the model's labels
    priors: tuple[float, ...]
    min_confidence: float
    other_prior: float | None = None  # by default the model's

    @classmethod
    def make(
        cls,
        labels: Sequence[str],
        only: Iterable[str] | None = None,
        prior: Mapping[str, float] | None = None,
        min_confidence: float = 0.0,
    ) -> Decision:
        """Check a request. Candidates without a prior share equally whatever the others leave."""
        if not 0 <= min_confidence <= 1:
            raise OptionError(f"The least confidence must be from 0 to 1, not {min_confidence}.")
        columns = list(range(len(labels)))
        if only is not None:
            wanted = [only] if isinstance(only, str) else only
            columns = sorted({_position(labels, name) for name in wanted})
        if len(columns) < 2:
            raise OptionError("At least two dialects must be left to choose between.")
        candidates = tuple(labels[i] for i in columns)
        prior, other = _split_other(prior or {}, labels)
        given = {_position(candidates, name): share for name, share in prior.items()}
        total, free = sum(given.values()), len(candidates) - len(given)
        if not all(0 <= share < np.inf for share in given.values()) or not (free or total):
            raise OptionError("Priors must not be negative, nor all zero.")
        if free and total > 1 + 1e-9:
            raise OptionError(f"The priors add up to {total:g}, leaving nothing for the others.")
        shares = [given.get(i, max(0, 1 - total) / max(1, free)) for i in range(len(candidates))]
        return cls(candidates, tuple(columns), tuple(shares), min_confidence, other)

    def check(self, parameters: Parameters) -> None:
        """Raise OptionError unless the model can use what was asked."""
        if self.other_prior and not parameters.open_set:
            raise OptionError("This model had no example of another dialect: other takes no prior.")

    def decide(self, parameters: Parameters, recordings: Rows) -> Iterator[Answer]:
        """The answer for each recording's row of scores."""
        columns = (column.tolist() for column in self.weigh(parameters, recordings))
        for row, other, is_unknown in zip(*columns, strict=True):
            ranked = dict(sorted(zip(self.labels, row, strict=True), key=lambda pair: -pair[1]))
            told = other if parameters.open_set else None
            if is_unknown:
                yield Answer("unknown", None, ranked, told)
            elif (1 - other) * max(row) < self.min_confidence:
                yield Answer("uncertain", None, ranked, told)
            else:
                yield Answer("ok", next(iter(ranked)), ranked, told)

    def weigh(self, parameters: Parameters, recordings: Rows) -> Posteriors:
        logs = parameters.log_likelihoods(recordings).take(self.columns, axis=1) + self._log_priors
        dialects = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
        prior = self.other_prior
        if prior is None:
            prior = parameters.open_set.prior if parameters.open_set else 0.0
        other = open_set.probability(parameters.other_evidence(recordings), prior)
        refused = parameters.refused(recordings) | open_set.is_likeliest(
            other, dialects.max(axis=1)
        )
        return Posteriors(dialects, other, refused)

    @cached_property
    def _log_priors(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.priors)


def _split_other(
    prior: Mapping[str, float], labels: Sequence[str]
) -> tuple[Mapping[str, float], float | None]:
    """The dialects' priors, and that of `other`, unless a dialect has that name."""
    if OTHER in map(label_key, labels):
        return prior, None
    other = next((share for name, share in prior.items() if label_key(name) == OTHER), None)
    if other is not None and not 0 <= other < 1:
        raise OptionError(f"The prior of other must be from 0 to less than 1, not {other}.")
    return {name: share for name, share in prior.items() if label_key(name) != OTHER}, other


def _position(labels: Sequence[str], name: str) -> int:
    keys = [label_key(label) for label in labels]
    if label_key(name) not in keys:
        raise OptionError(unknown("dialect", name, labels))
    return keys.index(label_key(name))
