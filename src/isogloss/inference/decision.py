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


class Answer(NamedTuple):
    status: Status
    dialect: str | None
    probabilities: dict[str, float]  # of the candidates, the highest first


@dataclass(frozen=True)
class Decision:
    """The candidates, their priors, and how sure an answer must be."""

    labels: tuple[str, ...]  # the candidates
    columns: tuple[int, ...]  # their places among the model's labels
    priors: tuple[float, ...]
    min_confidence: float

    @classmethod
    def make(
        cls,
        labels: Sequence[str],
        only: Iterable[str] | None = None,
        prior: Mapping[str, float] | None = None,
        min_confidence: float = 0.0,
    ) -> "Decision":
        """Check a request. Candidates without a prior share equally whatever the others leave."""
        if not 0 <= min_confidence <= 1:
            raise OptionError(f"The least confidence must be from 0 to 1, not {min_confidence}.")
        wanted = labels if only is None else [only] if isinstance(only, str) else only
        columns = sorted({_position(labels, name) for name in wanted})
        if len(columns) < 2:
            raise OptionError("At least two dialects must be left to choose between.")
        candidates = tuple(labels[i] for i in columns)
        given = {_position(candidates, name): share for name, share in (prior or {}).items()}
        total, free = sum(given.values()), len(candidates) - len(given)
        if not all(0 <= share < np.inf for share in given.values()) or not (free or total):
            raise OptionError("Priors must not be negative, nor all zero.")
        if free and total > 1 + 1e-9:
            raise OptionError(f"The priors add up to {total:g}, leaving nothing for the others.")
        shares = [given.get(i, max(0, 1 - total) / max(1, free)) for i in range(len(candidates))]
        return cls(candidates, tuple(columns), tuple(shares), min_confidence)

    def decide(self, parameters: Parameters, recordings: Rows) -> Iterator[Answer]:
        """The answer for each recording's row of scores."""
        logs = parameters.log_likelihoods(recordings).take(self.columns, axis=1) + self._log_priors
        posteriors = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
        for row, refused in zip(posteriors.tolist(), parameters.refused(recordings), strict=True):
            ranked = dict(sorted(zip(self.labels, row, strict=True), key=lambda pair: -pair[1]))
            if refused:
                yield Answer("unknown", None, ranked)
            elif max(row) < self.min_confidence:
                yield Answer("uncertain", None, ranked)
            else:
                yield Answer("ok", next(iter(ranked)), ranked)

    @cached_property
    def _log_priors(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.priors)


def _position(labels: Sequence[str], name: str) -> int:
    keys = [label_key(label) for label in labels]
    if label_key(name) not in keys:
        raise OptionError(unknown("dialect", name, labels))
    return keys.index(label_key(name))
