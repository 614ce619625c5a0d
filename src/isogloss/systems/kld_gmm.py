"""Dialect GMMs scored only on the mixtures that differ most from an anti-dialect GMM."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from isogloss.core.arrays import Arrays
from isogloss.core.options import option
from isogloss.stats import kld
from isogloss.stats.gmm import Gmm
from isogloss.systems.data import TrainingData
from isogloss.systems.gmm import EVALUATED, GmmOptions, GmmSystem, Task

_ANTI_FRAMES_PER_MIXTURE = 400


@dataclass(frozen=True)
class KldGmmOptions(GmmOptions):
    nr: float | None = option(
        None,
        "The share of mixtures set aside as general. By default the best of 0 to 0.3 on held-out "
        "speakers.",
        ge=0,
        le=0.99,
    )
    divergence: Literal["weighted", "unweighted"] = option(
        "weighted", "The paper's divergence grows with the mixture weights; unweighted does not."
    )


class KldGmm(GmmSystem):
    """One GMM per dialect, as in gmm, scored on its discriminative mixtures only."""

    name = "kld-gmm"
    options_type = KldGmmOptions
    options: KldGmmOptions
    swept = "nr"
    grid = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)

    def fit(self, data: TrainingData, values: Sequence[float]) -> list[Arrays]:
        mixtures = self.options.mixtures
        evaluated = np.array([mixtures - kld.general_count(nr, mixtures) for nr in values])
        train = self.train_ranked if any(values) else self.train_one
        return [each | {EVALUATED: evaluated} for each in self.fit_models(data, train)]

    def train_ranked(self, task: Task) -> Gmm:
        """The dialect's model, most discriminative mixture first, with its weights as they were."""
        dialect = self.train_one(task)
        # All the other dialects' frames would multiply the work by the number of dialects.
        enough = max(task.own.size, _ANTI_FRAMES_PER_MIXTURE * self.options.mixtures)
        spans = np.random.default_rng(task.seed).permutation(task.others.spans)
        spans = spans[: np.searchsorted(np.cumsum(np.diff(spans)), enough) + 1]
        anti = self.train_one(task._replace(own=task.others._replace(spans=spans)))
        matrix = kld.divergences(dialect, anti, self.options.divergence == "weighted")
        return dialect.select(kld.rank_mixtures(matrix)[::-1])
